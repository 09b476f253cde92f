"""An interval by the Dirichlet process, beside scipy.stats.bootstrap (percentile, 1,000 resamples).

Times are CPU seconds on lognormal data, and ours include the fit.

    python -m benchmarks.dirichlet_process --sizes 100000 1000000
"""

import argparse
import time

import numpy as np
from scipy import stats

import stickbreak as sb

QUESTIONS = {
    "0.9 quantile": (lambda post: post.quantile(0.9), lambda x, axis: np.quantile(x, 0.9, axis)),
    "mean": (lambda post: post.expect(), np.mean),
}


def ours(x, ask):
    return ask(sb.fit(x, sb.DirichletProcess(), rng=0)).interval()


def resampled(x, statistic):
    options = {"n_resamples": 1000, "method": "percentile", "batch": max(1, 4_000_000 // len(x))}
    return stats.bootstrap((x,), statistic, rng=0, **options).confidence_interval


def timed(method, *arguments):
    start = time.process_time()
    low, high = method(*arguments)
    return time.process_time() - start, f"{low:.4f} to {high:.4f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100_000, 1_000_000])
    ours(np.arange(5000), QUESTIONS["mean"][0])  # compiles
    print(f"{'n':>10} {'':13}{'ours':>7} {'SciPy':>7} {'ratio':>6}  intervals")
    for n in parser.parse_args().sizes:
        x = np.random.default_rng(0).lognormal(size=n)
        for name, (ask, statistic) in QUESTIONS.items():
            (own, first), (peer, second) = timed(ours, x, ask), timed(resampled, x, statistic)
            print(f"{n:10,} {name:13}{own:7.3f} {peer:7.2f} {peer / own:6.0f}  {first}, {second}")


if __name__ == "__main__":
    main()
