"""Accuracy, coverage and speed, each with its standard error, in about three CPU minutes.

    python -m benchmarks.scorecard --compare benchmarks/scorecard_baseline.json
    python -m benchmarks.scorecard truths --sizes 1000 --replicates 5 --by-case --save run.json

truths    30 known densities: leads over the peers, and how often 95% intervals hold the truth
columns   10 real columns: leads over the peers on the rows that were held out
tails     levels that a new value exceeds with chance 3/n, 1/n and 0.1/n; new records; moments
kinds     rounded, zero-inflated, censored and weighted samples of one gamma law
samplers  effective draws per CPU second of each Markov chain sampler
unseen    as truths, on 20 densities that played no part in tuning; run only when named

A lead is a peer's squared Hellinger error over ours, and the oracle is each case's best peer. The
peers' errors in peers.csv are means over five samples, so quote leads from `--replicates 5`.
A change from an earlier run has a star if it exceeds three standard errors. Times compare only
between runs on one machine. The baseline is version 0.1.0.
"""

from __future__ import annotations

import argparse
import csv
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

import stickbreak as sb
from benchmarks import figures, unseen
from benchmarks.columns import COLUMNS, Column
from benchmarks.figures import Average, Figure
from benchmarks.truths import TAILS, TRUTHS, Array, Truth
from tests.recording import kinds

Scores = Iterator[tuple[str, Average, float]]  # a figure's name, its kind, and one fit's value

PEER_REPLICATES = 5
DENSITY_LEVELS = np.arange(1, 20) / 20
BAND_LEVELS = np.linspace(0.005, 0.995, 100)
EXCEEDANCES = np.array([3, 1, 0.1])  # expected in n new values
MODERATE_KURTOSIS = 120  # a lognormal with σ = 1 has 111


def timed(job, *arguments, **options):
    start = time.process_time()
    return job(*arguments, **options), time.process_time() - start


def holds(limits, value):
    return (limits[0] <= value) & (value <= limits[1])


@cache
def peer_errors(case: str, n: int) -> dict[str, float]:
    """A peer counts only where all of its fits were scored."""
    with Path(__file__).with_name("peers.csv").open() as file:
        errors = {
            row["peer"]: float(row["hellinger2"])
            for row in csv.DictReader(file)
            if (row["case"], int(row["n"]), int(row["fits"])) == (case, n, PEER_REPLICATES)
        }
    return errors | {"the oracle": min(errors.values())} if errors else {}


def accuracy(case: str, n: int, error: float) -> Scores:
    yield "squared Hellinger error", "ratio", error
    for peer, theirs in peer_errors(case, n).items():
        yield f"lead over {peer}", "lead", error / theirs


def check_mass(predictive, sample: Array) -> None:
    """Too much mass would flatter the score: the cdf spans one, and the pdf is its slope."""
    grid = np.linspace(*np.quantile(sample, [0.3, 0.45]), 1001)
    lowest, start, stop, highest = predictive.cdf(np.array([-np.inf, grid[0], grid[-1], np.inf]))
    np.testing.assert_allclose([lowest, highest], [0, 1], atol=1e-9)
    np.testing.assert_allclose(np.trapezoid(predictive.pdf(grid), grid), stop - start, rtol=5e-3)


def score_truth(truth: Truth, n: int, replicate: int, prior: sb.Prior) -> Scores:
    sample = truth.sample(n, replicate)
    post, seconds = timed(sb.fit, sample, prior, rng=replicate)
    check_mass(post.predictive, sample)
    yield from accuracy(truth.name, n, truth.hellinger2(post.predictive.pdf))
    points, grid = truth.ppf(DENSITY_LEVELS), truth.ppf(BAND_LEVELS)
    yield "holds the density", "share", holds(post.pdf(points).interval(), truth.pdf(points)).mean()
    for name, level in ("median", 0.5), ("95th percentile", 0.95):
        true = truth.ppf(np.array([level]))[0]
        yield f"holds the {name}", "share", holds(post.quantile(level).interval(), true)
    yield "band holds the cdf", "share", holds(post.cdf(grid).band(), BAND_LEVELS).all()
    low, high = post.expect().interval()
    if all(np.isfinite(part.var()) for _, part in truth.parts):
        yield "holds the mean", "share", holds((low, high), truth.mean())
    if all(abs(part.stats("k")) < MODERATE_KURTOSIS for _, part in truth.parts):
        # The bootstrap's interval is as wide as the normal one, up to Monte Carlo error.
        width = (high - low) / (2 * stats.norm.isf(0.025) * stats.sem(sample))
        yield "mean's width over the bootstrap's, at most 10", "ratio", min(width, 10)
        yield "bounds a finite mean", "share", np.isfinite(width)
    yield "converged", "share", post.diagnostics.converged
    yield "CPU seconds a fit", "ratio", seconds


def score_column(column: Column, n: int, replicate: int, prior: sb.Prior) -> Scores:
    rows, rest = column.split(n, replicate)
    post, seconds = timed(sb.fit, rows, prior, rng=replicate)
    yield from accuracy(column.name, n, column.hellinger2(post.predictive.cdf, rest))
    yield "CPU seconds a fit", "ratio", seconds


def score_tail(truth: Truth, n: int, replicate: int, prior: sb.Prior) -> Scores:
    """The reach is how far above the median the interval ends, over how far the truth lies."""
    levels = 1 - EXCEEDANCES / n
    true, median = truth.ppf(levels), truth.ppf(np.array([0.5]))
    sample = truth.sample(n, replicate)
    post = sb.fit(sample, prior, rng=replicate)
    low, high = post.quantile(levels).interval()
    reaches = np.maximum((high - median) / (true - median), 1)
    for count, held, reach in zip(EXCEEDANCES, holds((low, high), true), reaches, strict=True):
        yield f"holds the {count:g}-in-n level", "share", held
        yield f"reach at the {count:g}-in-n level", "ratio", reach
    record = post.sf(sample.max())
    yield (
        "holds a new record's chance",
        "share",
        holds(record.interval(), 1 - truth.cdf(sample.max())),
    )
    yield "a new record's chance, times n + 1", "ratio", record.mean * (n + 1)
    sd = np.sqrt(sum(weight * part.moment(2) for weight, part in truth.parts) - truth.mean() ** 2)
    for name, estimate, value in ("mean", post.expect(), truth.mean()), ("sd", post.std(), sd):
        yield f"holds the {name}", "share", holds(estimate.interval(), value)
        yield f"bounds the {name}", "share", np.isfinite(estimate.interval()).all()


def score_kind(kind: str, n: int, replicate: int, prior: sb.Prior) -> Scores:
    data, options = kinds.sample(kind, n, replicate)
    post, seconds = timed(sb.fit, data, prior, rng=replicate, **options)
    for name, level in ("median", 0.5), ("90th percentile", 0.9):
        low, high = post.latent.quantile(level).interval()
        yield f"holds the {name}", "share", holds((low, high), kinds.true_quantile(kind, level))
        yield f"width for the {name}", "ratio", high - low
    yield "CPU seconds a fit", "ratio", seconds


def sampler_data(kind: str, n: int, replicate: int) -> tuple[Any, Array]:
    """A sample, and nine points at which to watch the chains."""
    rng, deciles = np.random.default_rng(replicate), np.arange(1, 10) / 10
    if kind in TRUTHS:
        return TRUTHS[kind].sample(n, replicate), TRUTHS[kind].ppf(deciles)
    if kind == "four columns":
        rows = rng.normal(size=(n, 4)) + 4 * np.eye(4)[rng.integers(3, size=n)]
        return rows, rows[:9]
    if kind == "interval-censored":
        x, first = kinds.LAW.rvs(n, random_state=rng), rng.uniform(0, 8, n)
        visits = np.array([np.zeros(n), first, first + rng.uniform(1, 6, n), np.full(n, np.inf)])
        passed, rows = np.sum(visits < x, axis=0), np.arange(n)
        data = sb.Observations.intervals(visits[passed - 1, rows], visits[passed, rows])
    else:
        data = kinds.sample(kind, n, replicate)[0]
    return data, kinds.LAW.ppf(deciles)


def score_sampler(case: tuple[str, str], n: int, replicate: int, _: sb.Prior) -> Scores:
    """The least effective size at nine points, over the time to fit and to answer there."""
    name, kind = case
    data, points = sampler_data(kind, n, replicate)

    def answer():
        post = sb.fit(data, getattr(sb, name)(), rng=replicate)
        return post.cdf(points) if name == "DirichletProcess" else post.pdf(points)

    if replicate == 0:
        answer()  # compiles
    estimate, seconds = timed(answer)
    yield f"ESS/s, {name}, {kind}", "ratio", np.min(estimate.ess) / seconds


SAMPLERS = [
    ("DPMixture", "bimodal"),
    ("DPMixture", "claw"),
    ("DPMixture", "40% censored"),
    ("DPMixture", "four columns"),
    ("ExponentialFamily", "bimodal"),
    ("ExponentialFamily", "40% censored"),
    ("Bernstein", "bimodal"),
    ("Bernstein", "40% censored"),
    ("PolyaTree", "40% censored"),
    ("PolyaTree", "interval-censored"),
    ("AdaptivePolyaTree", "40% censored"),
    ("AdaptivePolyaTree", "interval-censored"),
    ("DirichletProcess", "40% censored"),
    ("DirichletProcess", "interval-censored"),
]


@dataclass(frozen=True)
class Section:
    score: Callable[[Any, int, int, sb.Prior], Scores]
    cases: Mapping[str, Any]
    sizes: list[int]
    replicates: int

    def measure(self, title: str, n: int, replicates: int, prior: sb.Prior) -> dict[str, Figure]:
        found: dict[str, Figure] = {}
        for label, case in self.cases.items():
            for replicate in range(replicates):
                for name, average, value in self.score(case, n, replicate, prior):
                    figure = found.setdefault(f"{title} {n}: {name}", Figure(average))
                    figure.cases.setdefault(label, []).append(float(f"{float(value):.4g}"))
        return found


SECTIONS = {
    "truths": Section(score_truth, TRUTHS, [100, 1000, 10_000], 2),
    "columns": Section(score_column, COLUMNS, [200, 1000], 2),
    "tails": Section(score_tail, TAILS, [30, 300], 8),
    "kinds": Section(score_kind, {kind: kind for kind in kinds.KINDS}, [500], 10),
    "samplers": Section(score_sampler, {", ".join(case): case for case in SAMPLERS}, [1000], 8),
    "unseen": Section(score_truth, unseen.TRUTHS, [1000], 2),
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    usual = [title for title in SECTIONS if title != "unseen"]
    parser.add_argument("sections", nargs="*", default=usual)
    parser.add_argument("--sizes", type=int, nargs="+", help="in place of each section's own")
    parser.add_argument("--replicates", type=int, help="samples of each case; at least 2")
    parser.add_argument("--prior", default="Auto", help="the name of a prior to score instead")
    parser.add_argument("--by-case", action="store_true", help="show each case's figure too")
    parser.add_argument("--save", type=Path, help="write every fit's scores to this JSON file")
    parser.add_argument("--compare", type=Path, help="show the changes from this saved run")
    options = parser.parse_args()
    if not set(options.sections) <= set(SECTIONS):
        parser.error(f"the sections are {', '.join(SECTIONS)}")
    if options.replicates is not None and options.replicates < 2:
        parser.error("a standard error needs at least 2 replicates")
    return options


def main() -> None:
    options = parse_options()
    warnings.simplefilter("ignore", sb.ConvergenceWarning)  # it is counted instead
    prior = getattr(sb, options.prior)()
    earlier = figures.load(options.compare) if options.compare else {}
    sb.fit(TRUTHS["claw"].sample(300, 0), prior, rng=0)  # compiles
    everything: dict[str, Figure] = {}
    for title in options.sections:
        section = SECTIONS[title]
        for n in options.sizes or section.sizes:
            found = section.measure(title, n, options.replicates or section.replicates, prior)
            figures.show(found, earlier, options.by_case)
            everything |= found
            if options.save:
                figures.save(everything, options.save)
    print(f"{time.process_time():.0f} CPU seconds in all")


if __name__ == "__main__":
    main()
