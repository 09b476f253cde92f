"""What each kind of data costs a prior, and how the trees' intervals hold.

`cost` gives the CPU seconds of `fit` and the median's interval, on ready-made Observations of an
exact gamma sample, and the other kinds' times over that. Each is the median over three samples. A
star marks a sampler that didn't converge.
`coverage` gives the share of 95% intervals that hold the truth, averaged over a normal, a gamma and
a lognormal, and the squared Hellinger error × 1000.
`intervals` gives that share for the median and the 0.9 quantile of the gamma, on each kind of data.

    python -m benchmarks.trees cost --sizes 200 10000 1000000 --priors PolyaTree DPMixture
    python -m benchmarks.trees coverage --sizes 100 1000 --runs 100
    python -m benchmarks.trees intervals --sizes 500 --runs 100
"""

import argparse
import time
import warnings

import numpy as np
from scipy import stats

import stickbreak as sb

PRIORS = ["PolyaTree", "AdaptivePolyaTree", "TailFree", "DirichletProcess"]
LAW = stats.gamma(3, scale=10)
TRUTHS = [stats.norm(), stats.gamma(2), stats.lognorm(1)]
LEVELS = [0.5, 0.9, 0.99]


def visits(x, times):
    """The ends of rows that are known only to lie before, between or after their times."""
    ends = np.vstack([np.full(len(x), -np.inf), times, np.full(len(x), np.inf)])
    passed, rows = (ends < x).sum(axis=0), np.arange(len(x))
    return ends[passed - 1, rows], ends[passed, rows]


def kinds(n, seed):
    rng, rows = np.random.default_rng(seed), sb.Observations
    x, end = LAW.rvs(n, random_state=rng), rng.exponential(54, n)
    two = visits(x, np.cumsum([rng.uniform(0, 40, n), rng.uniform(5, 30, n)], axis=0))
    yearly = 12 * np.arange(1, 7)[:, None] + rng.uniform(-3, 3, (6, n))
    width = rng.uniform(1, 4, n)
    start = x - width * rng.random(n)
    y, entry = LAW.rvs(3 * n, random_state=rng), np.maximum(rng.uniform(-8, 30, 3 * n), 0)
    y, entry = y[y > entry][:n], entry[y > entry][:n]
    return {
        "exact": rows.exact(x),
        "rounded": rows.exact(np.round(x)),
        "right": rows.censored(np.minimum(x, end), right=x > end),
        "late": rows.censored(np.minimum(y, entry + end), right=y > entry + end, entry=entry),
        "one visit": rows.intervals(*visits(x, [rng.uniform(0, 80, n)])),
        "two": rows.intervals(*two),
        "yearly": rows.intervals(*visits(x, yearly)),
        "narrow": rows.intervals(start, start + width),
        "mixed": rows.intervals(*np.where(rng.random(n) < 0.3, x, two)),
    }


def timed(data, prior):
    start = time.process_time()
    post = sb.fit(data, prior, rng=0)
    post.quantile(0.5).interval()
    return time.process_time() - start, post.diagnostics.converged


def cost(priors, sizes, _):
    print(f"{'':18}{'n':>10}" + "".join(f"{kind:>10}" for kind in kinds(9, 0)))
    for prior in priors:
        for data in kinds(600, 0).values():  # load the compiled code
            timed(data, prior)
        for n in sizes:
            runs = np.array(
                [[timed(data, prior) for data in kinds(n, k).values()] for k in range(3)]
            )
            times, converged = np.median(runs[..., 0], axis=0), runs[..., 1].all(axis=0)
            pairs = zip(times[1:] / times[0], converged[1:], strict=True)
            ratios = "".join(f"{ratio:9.1f}{'×' if good else '*'}" for ratio, good in pairs)
            print(f"{type(prior).__name__:18}{n:10,}{times[0]:10.3f}{ratios}", flush=True)


def holds(data, prior, seed):
    low, high = sb.fit(data, prior, draws=400, rng=seed).latent.quantile(LEVELS[:2]).interval()
    return 100 * ((low <= LAW.ppf(LEVELS[:2])) & (LAW.ppf(LEVELS[:2]) <= high))


def intervals(priors, sizes, runs):
    print(f"{'':18}{'n':>8}" + "".join(f"{kind:>10}" for kind in kinds(9, 0)))
    for prior in priors:
        for n in sizes:
            rows = [[holds(data, prior, k) for data in kinds(n, k).values()] for k in range(runs)]
            figures = "".join(f"{a:6.0f}{b:4.0f}" for a, b in np.mean(rows, axis=0))
            print(f"{type(prior).__name__:18}{n:8,}{figures}", flush=True)


def one_run(prior, truth, n, seed):
    post = sb.fit(truth.rvs(n, random_state=seed), prior, draws=400, rng=seed)
    low, high = np.column_stack([post.quantile(LEVELS).interval(), post.expect().interval()])
    values, nodes = [*truth.ppf(LEVELS), truth.mean()], truth.ppf((np.arange(2000) + 0.5) / 2000)
    affinity = np.sqrt(post.predictive.pdf(nodes) / truth.pdf(nodes)).mean()
    return [*(100 * ((low <= values) & (values <= high))), 2000 * (1 - affinity)]


def coverage(priors, sizes, runs):
    print(f"{'':18}{'n':>8}" + "".join(f"{name:>8}" for name in [*LEVELS, "mean", "error"]))
    for prior in filter(lambda prior: prior.capabilities.density, priors):
        for n in sizes:
            rows = [one_run(prior, truth, n, seed) for truth in TRUTHS for seed in range(runs)]
            figures = "".join(f"{value:8.1f}" for value in np.mean(rows, axis=0))
            print(f"{type(prior).__name__:18}{n:8,}{figures}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    jobs = {job.__name__: job for job in (cost, coverage, intervals)}
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--priors", nargs="+", default=PRIORS)
    parser.add_argument("--sizes", type=int, nargs="+", default=[200, 10_000, 1_000_000])
    parser.add_argument("--runs", type=int, default=100)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", sb.ConvergenceWarning)
    priors = [getattr(sb, name)() for name in arguments.priors]
    jobs[arguments.job](priors, arguments.sizes, arguments.runs)
