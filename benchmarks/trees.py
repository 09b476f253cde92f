"""What the tree priors cost as n grows and on each kind of data, and how their intervals hold.

`cost` gives the CPU seconds of `fit` and the median's interval, on ready-made Observations of a
gamma sample. With "two visits", a value is known only to lie before, between or after two times.
`coverage` gives the share of 95% intervals that hold the truth, averaged over a normal, a gamma and
a lognormal, and the squared Hellinger error × 1000.

    python benchmarks/trees.py cost --sizes 10000 1000000
    python benchmarks/trees.py coverage --sizes 100 1000 --runs 100
"""

import argparse
import time

import numpy as np
from scipy import stats

import stickbreak as sb

PRIORS = [sb.PolyaTree(), sb.AdaptivePolyaTree(), sb.TailFree(), sb.DirichletProcess()]
TRUTHS = [stats.norm(), stats.gamma(2), stats.lognorm(1)]
LEVELS = [0.5, 0.9, 0.99]


def kinds(n):
    rng = np.random.default_rng(0)
    x, end = rng.gamma(3, 10, n), rng.exponential(54, n)
    first, gap = rng.uniform(0, 40, n), rng.uniform(5, 30, n)
    ends = np.array([np.full(n, -np.inf), first, first + gap, np.full(n, np.inf)])
    passed, rows = (ends < x).sum(axis=0), np.arange(n)
    return {
        "exact": sb.Observations.exact(x),
        "rounded": sb.Observations.exact(np.round(x)),
        "40% censored": sb.Observations.censored(np.minimum(x, end), right=x > end),
        "two visits": sb.Observations.intervals(ends[passed - 1, rows], ends[passed, rows]),
    }


def seconds(data, prior):
    start = time.process_time()
    sb.fit(data, prior, rng=0).quantile(0.5).interval()
    return time.process_time() - start


def cost(sizes, _):
    samples = {n: kinds(n) for n in sizes}
    print(f"{'':18}{'n':>10}" + "".join(f"{kind:>14}" for kind in samples[sizes[0]]))
    for prior in PRIORS:
        for data in kinds(30).values():  # load the compiled code
            seconds(data, prior)
        for n, sample in samples.items():
            times = [seconds(data, prior) for data in sample.values()]
            print(f"{type(prior).__name__:18}{n:10,}" + "".join(f"{t:14.3f}" for t in times))


def one_run(prior, truth, n, seed):
    post = sb.fit(truth.rvs(n, random_state=seed), prior, draws=400, rng=seed)
    low, high = np.column_stack([post.quantile(LEVELS).interval(), post.expect().interval()])
    values, nodes = [*truth.ppf(LEVELS), truth.mean()], truth.ppf((np.arange(2000) + 0.5) / 2000)
    affinity = np.sqrt(post.predictive.pdf(nodes) / truth.pdf(nodes)).mean()
    return [*(100 * ((low <= values) & (values <= high))), 2000 * (1 - affinity)]


def coverage(sizes, runs):
    print(f"{'':18}{'n':>8}" + "".join(f"{name:>8}" for name in [*LEVELS, "mean", "error"]))
    for prior in PRIORS[:2]:
        for n in sizes:
            rows = [one_run(prior, truth, n, seed) for truth in TRUTHS for seed in range(runs)]
            figures = "".join(f"{value:8.1f}" for value in np.mean(rows, axis=0))
            print(f"{type(prior).__name__:18}{n:8,}{figures}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["cost", "coverage"])
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 1_000_000])
    parser.add_argument("--runs", type=int, default=100)
    arguments = parser.parse_args()
    {"cost": cost, "coverage": coverage}[arguments.job](arguments.sizes, arguments.runs)
