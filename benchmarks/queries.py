"""CPU seconds of each prior's fit and of each query, and the memory of a million new points.

usage: python -m benchmarks.queries [N ...]
"""

import sys
import time
import tracemalloc

import numpy as np

import stickbreak as sb
from benchmarks.unseen import TRUTHS

TRUTH = TRUTHS["two-gammas"]
GRID, MILLION = np.linspace(0.1, 45, 512), TRUTH.sample(1_000_000, 1)
PRIORS = [
    sb.Auto(),
    sb.DirichletProcess(),
    sb.PolyaTree(),
    sb.AdaptivePolyaTree(),
    sb.DPMixture(),
    sb.ExponentialFamily(),
    sb.Bernstein(),
]
QUERIES = {
    "quantile": lambda post: post.quantile(0.99).interval(),
    "512 quantiles": lambda post: post.quantile(np.linspace(0.01, 0.99, 512)).band(),
    "cdf band": lambda post: post.cdf(GRID).band(),
    "pdf band": lambda post: post.pdf(GRID).band(),
    "expect(f)": lambda post: post.expect(lambda x: np.maximum(x - 20, 0)),
    "summary": lambda post: str(post.summary()),
    "tail_mean": lambda post: post.tail_mean(0.9),
    "entropy": lambda post: post.entropy(),
    "modes": lambda post: post.modes(),
    "functional": lambda post: post.functional(lambda d: d.ppf(0.9) / d.ppf(0.1)),
    "loo": lambda post: post.loo(),
    "1e6 rvs": lambda post: post.predictive.rvs(1_000_000, rng=0),
    "1e6 logpdf": lambda post: post.predictive.logpdf(MILLION),
}


def timed(job, *arguments, **options):
    start = time.process_time()
    try:
        result = job(*arguments, **options)
    except (TypeError, ValueError):  # discrete draws have no density
        return None, np.nan
    return result, time.process_time() - start


def peak_megabytes(job, post):
    tracemalloc.start()
    timed(job, post)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main(sizes):
    for prior in PRIORS:
        sb.fit(TRUTH.sample(300, 0), prior, rng=0).summary()  # compiles
    for size in sizes:
        sample = TRUTH.sample(size, 0)
        posts, seconds = zip(*(timed(sb.fit, sample, p, rng=0) for p in PRIORS), strict=True)
        print(f"\nn = {size:<10,}", *(f"{type(prior).__name__[:9]:>9}" for prior in PRIORS))
        print(f"{'fit':14}", *(f"{value:9.2f}" for value in seconds))
        for name, query in QUERIES.items():
            print(f"{name:14}", *(f"{timed(query, post)[1]:9.2f}" for post in posts), flush=True)
        print(f"{'its peak MB':14}", *(f"{peak_megabytes(query, post):9.0f}" for post in posts))


if __name__ == "__main__":
    main([int(word) for word in sys.argv[1:]] or [1000, 1_000_000])
