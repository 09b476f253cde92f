"""How often the default's 95% intervals hold the truth, and how wide the mean's is.

usage: python benchmarks/intervals.py N [REPLICATES] [--unseen]
"""

import sys
import time
import warnings

import numpy as np
import truths
import unseen
from scipy import optimize, stats

import stickbreak as sb

COLUMNS = [
    "density",
    "median",
    "95%",
    "mean",
    "cdf band",
    "width",
    "infinite",
    "converged",
    "cpu s",
]


def quantiles(truth, levels):
    nodes = truth.quadrature[0]
    return np.array(
        [optimize.brentq(lambda x, p=p: truth.cdf(x) - p, *nodes[[0, -1]]) for p in levels]
    )


def holds(limits, value):
    return (limits[0] <= value) & (value <= limits[1])


def measure(truth, n, replicate):
    sample, levels = truth.sample(n, replicate), np.arange(1, 20) / 20
    start = time.process_time()
    post = sb.fit(sample, rng=replicate)
    seconds = time.process_time() - start
    points, grid = quantiles(truth, levels), quantiles(truth, np.linspace(0.005, 0.995, 100))
    mean = sum(weight * part.mean() for weight, part in truth.parts)
    finite_variance = all(np.isfinite(part.var()) for _, part in truth.parts)
    light = all(abs(part.stats("k")) < 120 for _, part in truth.parts)
    interval = post.expect().interval()
    # The bootstrap's interval for a mean is as wide as the normal one, up to Monte Carlo error.
    width = (interval[1] - interval[0]) / (2 * stats.norm.isf(0.025) * sample.std() / np.sqrt(n))
    return [
        holds(post.pdf(points).interval(), truth.pdf(points)).mean(),
        holds(post.quantile(0.5).interval(), points[9]),
        holds(post.quantile(0.95).interval(), points[18]),
        holds(interval, mean) if finite_variance else np.nan,
        holds(post.cdf(grid).band(), truth.cdf(grid)).all(),
        width if light else np.nan,
        np.isinf(interval).any(),
        post.diagnostics.converged,
        seconds,
    ]


def show(name, values):
    print(f"{name:24}", *(f"{value:9.3f}" for value in values), flush=True)


def main(n, replicates=10):
    print(f"{'':24}", *(f"{name:>9}" for name in COLUMNS))
    table = []
    for name, truth in (unseen if "--unseen" in sys.argv else truths).TRUTHS.items():
        runs = np.array([measure(truth, n, replicate) for replicate in range(replicates)], float)
        table.append(runs.mean(axis=0))
        show(name, table[-1])
    show("average", np.nanmean(table, axis=0))


if __name__ == "__main__":
    warnings.simplefilter("ignore", sb.ConvergenceWarning)
    main(*(int(word) for word in sys.argv[1:] if word.isdigit()))
