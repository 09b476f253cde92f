"""The default mixture's time, convergence and error as the sample grows.

The time is the CPU time of the whole fit. R-hat and the effective size are the worst for the
density at the nine deciles. For a truth with K normal components, the error is the predictive's
squared Hellinger error over (3K − 1)/(4n), which knowing K would give. The last column is the time
that scikit-learn takes to converge on 10,000 values of the same truth.

    python -m benchmarks.mixture_large --sizes 100000 1000000 10000000
"""

import argparse
import time

import numpy as np

import stickbreak as sb
from benchmarks.mixture_speed import scikit_learn
from benchmarks.truths import MARRON_WAND, TRUTHS
from stickbreak.numerics.text import text_table

# Each of these is given its support.
OTHERS = ["student-3", "cauchy", "gamma-2", "lognormal", "lognormal-wide", "beta-2-5"]
GRID = np.linspace(-7, 7, 14_001)  # holds Marron and Wand's mixtures, and resolves their spikes


def measure(truth, size):
    rng = np.random.default_rng([size, *truth.name.encode()])
    counts = rng.multinomial(size, [weight for weight, _ in truth.parts])
    blocks = [
        part.rvs(k, random_state=rng) for k, (_, part) in zip(counts, truth.parts, strict=True)
    ]
    x = rng.permutation(np.concatenate(blocks))
    start = time.process_time()
    post = sb.fit(x, sb.DPMixture(), support=truth.parts[0][1].support(), rng=rng)
    seconds = time.process_time() - start
    error = ""
    if truth in MARRON_WAND:
        gaps = np.sqrt(post.predictive.pdf(GRID)) - np.sqrt(truth.pdf(GRID))
        error = f"{np.trapezoid(gaps**2, GRID) * 4 * size / (3 * len(truth.parts) - 1):.1f}"
    return [
        f"{post.diagnostics.rhat:.3f}",
        f"{post.diagnostics.ess:.0f}",
        f"{post.parameters['clusters'].mean:.1f}",
        error,
        f"{seconds:.2f}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10**5, 10**6, 10**7])
    names = [truth.name for truth in MARRON_WAND]
    parser.add_argument("--truths", nargs="+", choices=TRUTHS, default=[*names, *OTHERS])
    options = parser.parse_args()
    sb.fit(np.arange(9.0), sb.DPMixture(), rng=0)
    rows = [["truth", "n", "R-hat", "ESS", "clusters", "error", "seconds", "scikit-learn"]]
    for name in options.truths:
        peer = f"{scikit_learn(TRUTHS[name].sample(10_000, 0)):.1f}"
        rows += [[name, f"{n:,}", *measure(TRUTHS[name], n), peer] for n in options.sizes]
    print(text_table(rows))


if __name__ == "__main__":
    main()
