"""The posterior of a tree, or the average of several, whatever the law of their splits."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import special

from stickbreak.arrays import Array
from stickbreak.data.extrapolation import beyond_the_data
from stickbreak.diagnostics import Diagnostics, rhat
from stickbreak.distributions.base import Densities
from stickbreak.distributions.blend import Blend
from stickbreak.distributions.piecewise import Piecewise
from stickbreak.model import Fit, Prior
from stickbreak.priors.trees.layout import Layout
from stickbreak.priors.trees.rows import Rows, Tally
from stickbreak.samplers import heaps
from stickbreak.sampling import Sampling, Trace, run_chains

WATCHED = np.linspace(0.05, 0.95, 7)  # levels of the CDF by which chains are judged
HELD_SWEEPS = 5  # between moves of the hidden states

Step: TypeAlias = Callable[[Array, Array, Array, np.random.Generator], tuple[Array, "Step"]]


class Exact(NamedTuple):
    """A posterior's closed forms."""

    log_ratio: float  # the evidence over the base's likelihood
    mean: Array  # each node's mass
    held_out: Array  # the same, with one of the node's own observations left out


class SplitLaw(ABC):
    """The law of a tree's splits. `counts` and `shares` have one value a node, as in `heaps`."""

    @abstractmethod
    def given(self, counts: Array, shares: Array) -> Exact: ...

    @abstractmethod
    def draw(self, counts: Array, shares: Array, size: int, rng: np.random.Generator) -> Array:
        """Posterior splits, of shape (size, leaves)."""

    def step(
        self, splits: Array, counts: Array, shares: Array, rng: np.random.Generator
    ) -> tuple[Array, Step]:
        """A move that keeps that posterior, and a move that may follow it.

        That one may save time by holding the law's hidden states still.
        """
        return self.draw(counts, shares, 1, rng)[0], self.step


@dataclass
class _Chain:
    law: SplitLaw
    tally: Tally
    shares: Array
    rng: np.random.Generator

    def __post_init__(self) -> None:
        self.splits = self.shares[::2].copy()

    def advance(self, draws: int, thin: int, tune: bool) -> Trace:
        from stickbreak.samplers.tree_imputation import completed_counts

        kept = np.empty((draws, len(self.splits)))
        for k in range(draws * thin):
            counts = completed_counts(self.splits, self.tally.settled, self.tally.spans, self.rng)
            if k % HELD_SWEEPS == 0:
                step: Step = self.law.step
            self.splits, step = step(self.splits, counts, self.shares, self.rng)
            kept[k // thin] = self.splits
        return {"masses": heaps.leaf_masses(kept)}


def _watched(trace: Trace) -> Array:
    below = np.cumsum(trace["masses"], axis=1)
    leaves = np.searchsorted(below.mean(axis=0), WATCHED)
    return np.round(below[:, np.unique(np.minimum(leaves, below.shape[1] - 2))], 12)


def _sizes(total: int, trees: int) -> list[int]:
    return [len(range(k, total, trees)) for k in range(min(trees, total))]


def _together(parts: Sequence[Piecewise]) -> Densities:
    sources = np.arange(sum(map(len, parts))) % len(parts)
    return parts[0] if len(parts) == 1 else Blend(tuple(parts), sources)


def prior_draws(
    law: SplitLaw, layouts: Sequence[Layout], size: int, rng: np.random.Generator
) -> Densities:
    sources = rng.integers(len(layouts), size=size)
    used, sources, sizes = np.unique(sources, return_inverse=True, return_counts=True)
    parts = [
        _drawn(law, layouts[k], np.zeros(len(layouts[k].shares)), int(count), rng)
        for k, count in zip(used, sizes, strict=True)
    ]
    return parts[0] if len(layouts) == 1 else Blend(tuple(parts), sources)


def _drawn(
    law: SplitLaw, layout: Layout, counts: Array, size: int, rng: np.random.Generator
) -> Piecewise:
    return Piecewise(
        layout.partition, heaps.leaf_masses(law.draw(counts, layout.shares, size, rng))
    )


def fit_trees(
    prior: Prior, law: SplitLaw, layouts: Sequence[Layout], rows: Rows, sampling: Sampling
) -> Fit:
    """Each tree's own posterior, mixed with equal weights."""
    tallies = [rows.tally(layout) for layout in layouts]
    if any(len(tally.spans) for tally in tallies):
        return _sampled(prior, law, layouts, tallies, rows, sampling)
    counts = [heaps.totals(tally.settled) for tally in tallies]
    parts = [
        _drawn(law, layouts[k], counts[k], size, sampling.rng)
        for k, size in enumerate(_sizes(sampling.draws, len(layouts)))
    ]
    exact = [law.given(count, layout.shares) for count, layout in zip(counts, layouts, strict=True)]
    predictive = _mean(layouts, [each.mean for each in exact])
    result = Fit(_together(parts), prior, predictive=predictive, notes=_notes(rows, predictive))
    if rows.coarse or len(rows.values) + len(rows.intervals.counts) < len(rows.data.counts):
        return result
    base, ratios = rows.log_base(), np.empty(len(rows.data.counts))
    in_cells = _ratios(layouts, [each.held_out for each in exact], predictive.partition.edges)
    ratios[rows.data.points] = np.repeat(in_cells, np.diff(rows.before(predictive.partition)))
    ratios[~rows.data.points] = np.mean(
        [
            each.held_out[tally.nodes] / layout.masses[tally.nodes]
            for each, tally, layout in zip(exact, tallies, layouts, strict=True)
        ],
        axis=0,
    )
    log_ratio = special.logsumexp([each.log_ratio for each in exact]) - np.log(len(exact))
    evidence = float(log_ratio + rows.data.counts @ base)
    return replace(result, log_evidence=evidence, loo=base + np.log(ratios))


def _sampled(
    prior: Prior,
    law: SplitLaw,
    layouts: Sequence[Layout],
    tallies: Sequence[Tally],
    rows: Rows,
    sampling: Sampling,
) -> Fit:
    parts, verdicts = [], []
    # Each tree has its own chains, which must be long enough to be judged.
    trees = min(len(layouts), max(1, sampling.draws // (50 * sampling.chains)))
    chosen = [(2 * k + 1) * len(layouts) // (2 * trees) for k in range(trees)]
    for k, size in zip(chosen, _sizes(sampling.draws, trees), strict=True):
        trace, verdict = run_chains(
            lambda rng, k=k: _Chain(law, tallies[k], layouts[k].shares, rng),  # type: ignore[misc]
            _watched,
            replace(sampling.spawn(), draws=size),
            warmup=50,
            sweeps_per_call=200,
        )
        parts.append(Piecewise(layouts[k].partition, trace["masses"]))
        verdicts.append(verdict)
    means = [np.tile(part.masses.mean(axis=0), 2) for part in parts]
    draws, predictive = _together(parts), _mean([layouts[k] for k in chosen], means)
    if trees > 1:
        verdict = Diagnostics(
            float(rhat(draws.cdf(predictive.ppf(WATCHED)), sampling.chains).max()),
            sum(each.ess for each in verdicts),
            sum(each.sweeps for each in verdicts),
            all(each.converged for each in verdicts),
        )
    return Fit(draws, prior, {}, predictive, diagnostics=verdict, notes=_notes(rows, predictive))


def _notes(rows: Rows, predictive: Piecewise) -> tuple[str, ...]:
    return rows.notes + beyond_the_data(rows.data, predictive.sf)


def _ratios(layouts: Sequence[Layout], masses: Sequence[Array], edges: Array) -> Array:
    """The trees' mean density over the base's, in the cells between `edges`."""
    total = np.zeros(len(edges) - 1)
    for layout, mass in zip(layouts, masses, strict=True):
        firsts = np.searchsorted(edges[1:-1], layout.partition.edges[1:-1], side="right")
        cells = np.diff(firsts, prepend=0, append=len(total))
        total += np.repeat(mass[len(layout.widths) :] / layout.widths, cells)
    return total / len(layouts)


def _mean(layouts: Sequence[Layout], masses: Sequence[Array]) -> Piecewise:
    """The mean of the trees with these node masses, on all their cuts."""
    first = layouts[0]
    if len(layouts) == 1:
        return Piecewise(first.partition, masses[0][None, len(first.widths) :])
    partition = first.partition.cut(np.unique([each.partition.edges[1:-1] for each in layouts]))
    mean = _ratios(layouts, masses, partition.edges) * partition.masses
    return Piecewise(partition, mean[None] / mean.sum())
