"""Share each block's mass between its exact values and new atoms from the base."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from stickbreak.data.validation import Support
from stickbreak.distributions.discrete import Discrete
from stickbreak.distributions.lazy_tree import LazyTree
from stickbreak.distributions.partition import Partition
from stickbreak.distributions.piecewise import Piecewise
from stickbreak.numerics.arrays import Array
from stickbreak.numerics.sticks import break_sticks, by_owner
from stickbreak.priors.dirichlet_process.blocks import Blocks
from stickbreak.priors.dirichlet_process.masses import Masses
from stickbreak.priors.dirichlet_process.urn import Urn

REMAINDER = 1e-9  # the most that a draw is off in total variation
MAX_STICKS = 20_000_000  # over all draws
BASE_QUANTILES = 2**18  # stand in for the base where its sticks would be more than that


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
