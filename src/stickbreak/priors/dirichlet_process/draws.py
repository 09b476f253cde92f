"""The draws and the predictive: each block's mass, shared between its values and the base."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from stickbreak.data.validation import Support
from stickbreak.distributions.base import Distributions, Function
from stickbreak.distributions.discrete import ROUNDING, Discrete, exact_row, latest_row
from stickbreak.distributions.lazy_tree import LazyTree
from stickbreak.distributions.piecewise import Partition, Piecewise
from stickbreak.numerics.arrays import Array, Integers
from stickbreak.numerics.sticks import break_sticks, by_owner
from stickbreak.priors.dirichlet_process.blocks import Blocks
from stickbreak.priors.dirichlet_process.masses import Masses

REMAINDER = 1e-9  # the most that a draw is off in total variation
MAX_STICKS = 20_000_000  # over all draws
BASE_QUANTILES = 2**18  # stand in for the base where its sticks would be more than that


@dataclass(frozen=True, eq=False)
class Urn(Distributions):
    """A batch of one: `masses` on rows as in `Discrete`, and what they leave following `fresh`."""

    lower: Array
    upper: Array
    masses: Array
    fresh: Piecewise | None
    fresh_mass: float
    bounds: Support

    def __len__(self) -> int:
        return 1

    @property
    def support(self) -> Support:
        return self.bounds

    def take(self, indices: Integers) -> Self:
        return self

    def breaks(self) -> Array:
        return self.upper

    @cached_property
    def _before(self) -> Array:
        running = np.append(0.0, np.cumsum(self.masses))
        return np.asarray(running / (running[-1] or 1) * (1 - self.fresh_mass))

    def _on_rows(self, x: Array) -> Array:
        row, share = latest_row(self.lower, self.upper, x)
        return np.asarray((1 - share) * self._before[row] + share * self._before[row + 1])

    def _cdf(self, x: Array) -> Array:
        new = 0 if self.fresh is None else self.fresh_mass * self.fresh.cdf(x)
        return np.minimum(self._on_rows(x) + new, 1)

    def _sf(self, x: Array) -> Array:
        new = 0 if self.fresh is None else self.fresh_mass * self.fresh.sf(x)
        return np.asarray(np.clip(self._before[-1] - self._on_rows(x) + new, 0, 1))

    def _pmf(self, x: Array) -> Array:
        row, on_row = exact_row(self.lower, self.upper, x)
        new = 0 if self.fresh is None else self.fresh_mass * self.fresh.pmf(x)
        return np.where(on_row, self.masses[row], 0) + new

    @cached_property
    def _reached(self) -> Array:
        return np.asarray(self.cdf(self.upper)[0])

    def _ppf(self, p: Array) -> Array:
        row = np.searchsorted(self._reached, p * ROUNDING)
        near = np.minimum(row, len(self.masses) - 1)
        low, high = self.lower[near], self.upper[near]
        start = self.cdf(low)
        share = np.clip((p - start) / np.maximum(self._reached[near] - start, 1e-300), 0, 1)
        on_row = low + share * (high - low)
        if self.fresh is None:
            return np.asarray(on_row)
        new = self.fresh.ppf((p * ROUNDING - self._before[row]) / self.fresh_mass)
        return np.where((row > near) | (new < low), new, on_row)

    def quadrature(self, f: Function | None = None) -> tuple[Array, Array]:
        nodes, weights = (self.lower + (self.upper - self.lower) / 2)[None], self.masses[None]
        if self.fresh is None:
            return nodes, weights
        new_nodes, new_weights = self.fresh.quadrature(f)
        return np.hstack([nodes, new_nodes]), np.hstack([weights, self.fresh_mass * new_weights])

    def tail_indices(self) -> Array:
        return super().tail_indices() if self.fresh is None else self.fresh.tail_indices()


def fill(
    blocks: Blocks,
    masses: Masses,
    partition: Partition | None,
    concentration: Array,
    rng: np.random.Generator,
) -> tuple[Discrete, Urn]:
    """The draws and their mean. `concentration` has shape (1 or draws, 1)."""
    size = len(masses.draws)
    base = np.zeros(blocks.size) if partition is None else partition.masses / partition.masses.sum()
    prior = concentration * base
    held = blocks.sums(blocks.weights)
    fresh = np.divide(prior, prior + held, np.ones(prior.shape), where=held > 0).mean(axis=0)
    bounds = _bounds(blocks, partition, bool(prior.any() or masses.mean @ fresh > 0))
    mean = _mean(blocks, masses.mean, partition, held, fresh, bounds)
    if masses.runs is not None:
        assert partition is not None
        blocks, partition = _in_runs(blocks, partition, masses, prior[0], held)
        prior = np.add.reduceat(prior, masses.runs, axis=1)

    if size * concentration.mean() * np.log(1 / REMAINDER) > MAX_STICKS and len(prior) == 1:
        assert partition is not None
        blocks, prior = _with_base_quantiles(blocks, partition, concentration.item()), 0 * prior
    # Unequal weights leave a block fewer effective rows; the prior shrinks alike, to keep its mean.
    held, squares = blocks.sums(blocks.weights), blocks.sums(blocks.squares)
    effect = np.divide(held, squares, np.ones(blocks.size), where=held > 0)
    new = np.tile(np.where(held == 0, 1.0, 0.0), (size, 1))
    mixed = (held > 0) & (prior > 0).all(axis=0)
    new[:, mixed] = rng.beta(
        (prior * effect)[:, mixed], (held * effect)[mixed], (size, mixed.sum())
    )
    tolerance = REMAINDER / blocks.size
    new[masses.draws * new <= tolerance] = 0
    atoms, weights = _atoms(masses.draws * new, prior, partition, tolerance, rng)

    occupied = np.flatnonzero(held)
    lower, upper, shapes = blocks.lower, blocks.upper, blocks.weights * blocks.spread(effect)
    on_rows = (masses.draws * (1 - new))[:, occupied]
    starts = np.append(blocks.starts[occupied], len(upper))
    if len(upper) == 0:  # one row with no mass stands in
        lower = upper = np.array([np.nanmax(atoms)])
        shapes, on_rows, starts = np.ones(1), np.zeros((size, 1)), np.arange(2)
    atoms = np.where(np.isnan(atoms), upper[-1], atoms)
    order = np.argsort(atoms, axis=1)
    atoms, weights = (np.take_along_axis(table, order, axis=1) for table in (atoms, weights))
    tree = LazyTree(starts, on_rows, shapes, LazyTree.new_seeds(size, rng))
    return Discrete(lower, upper, tree, atoms, weights, bounds), mean


def _in_runs(
    blocks: Blocks, partition: Partition, masses: Masses, prior: Array, held: Array
) -> tuple[Blocks, Partition]:
    """Runs of blocks as blocks, with their rows weighted so that each keeps its mean mass."""
    assert masses.runs is not None
    runs, shapes = masses.runs, prior + held
    rates = np.divide(masses.mean, shapes, np.zeros(blocks.size), where=shapes > 0)
    # The base isn't weighted, so its mean rate in each run is the unit.
    guide = prior + 1e-200 * held + 1e-300
    units = np.add.reduceat(rates * guide, runs) / np.add.reduceat(guide, runs)
    units = np.repeat(units, np.diff(runs, append=blocks.size))
    scales = blocks.spread(np.divide(rates, units, np.ones(blocks.size), where=units > 0))
    weights, squares = blocks.weights * scales, blocks.squares * scales**2
    joined = replace(blocks, cuts=blocks.cuts[runs[1:] - 1], weights=weights, squares=squares)
    return joined, partition.cut(partition.edges[runs[1:]])


def _bounds(blocks: Blocks, partition: Partition | None, uses_base: bool) -> Support:
    ends = [*blocks.lower[:1], *blocks.upper[-1:]]
    if partition is not None and uses_base:
        ends += partition.support
    return float(min(ends)), float(max(ends))


def _mean(
    blocks: Blocks,
    masses: Array,
    partition: Partition | None,
    held: Array,
    fresh: Array,
    bounds: Support,
) -> Urn:
    per_weight = np.divide(masses * (1 - fresh), held, np.zeros(blocks.size), where=held > 0)
    on_rows = blocks.weights * blocks.spread(per_weight)
    lower, upper, total = blocks.lower, blocks.upper, float(masses @ fresh)
    if partition is None or total == 0:
        return Urn(lower, upper, on_rows, None, 0.0, bounds)
    if len(lower) == 0:
        lower = upper = partition.point(np.array([0.5]), int(masses.argmax()))
        on_rows = np.zeros(1)
    base = Piecewise(partition, (masses * fresh / total)[None])
    return Urn(lower, upper, on_rows, base, min(total, 1.0), bounds)


def _atoms(
    masses: Array,
    prior: Array,
    partition: Partition | None,
    tolerance: float,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """Each draw's atoms, padded with NaN, and their weights."""
    size, count = masses.shape
    if partition is None:
        return np.full((size, 1), np.nan), np.zeros((size, 1))
    concentrations = np.broadcast_to(prior, masses.shape).ravel()
    if (sticks := concentrations.sum() * np.log(1 / REMAINDER)) > MAX_STICKS:
        raise ValueError(
            f"The concentration is about {prior.sum(axis=1).mean():.3g}, so the draws need "
            f"{sticks:,.0f} atoms, more than {MAX_STICKS:,}; fix it at a number, or lower draws=."
        )
    owners, weights = break_sticks(masses.ravel(), concentrations, tolerance, rng)
    draw, block = np.divmod(owners, count)
    atoms = partition.point(rng.random(len(owners)), block)
    return by_owner(draw, atoms, size, np.nan), by_owner(draw, weights, size)


def _with_base_quantiles(blocks: Blocks, partition: Partition, concentration: float) -> Blocks:
    """The base as equally weighted rows, which is within 2e-6 of it in Kolmogorov distance."""
    levels = (np.arange(BASE_QUANTILES) + 0.5) / BASE_QUANTILES
    quantiles = partition.cut(np.empty(0)).point(levels, 0)
    values, row = np.unique(np.append(blocks.upper, quantiles), return_inverse=True)
    each = np.full(BASE_QUANTILES, concentration / BASE_QUANTILES)
    weights, squares = (
        np.bincount(row, np.append(w, each)) for w in (blocks.weights, blocks.squares)
    )
    return replace(blocks, lower=values, upper=values, weights=weights, squares=squares)
