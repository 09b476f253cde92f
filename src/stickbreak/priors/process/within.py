"""Share each block's mass between its exact values and new atoms from the base."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from stickbreak.arrays import Array
from stickbreak.data.validation import Support
from stickbreak.distributions.discrete import Discrete
from stickbreak.distributions.lazy_tree import LazyTree
from stickbreak.distributions.partition import Partition
from stickbreak.distributions.piecewise import Piecewise
from stickbreak.distributions.urn import Urn
from stickbreak.priors.process.blocks import Blocks
from stickbreak.priors.process.masses import Masses
from stickbreak.samplers.sticks import break_sticks, by_owner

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
    held = np.bincount(np.searchsorted(blocks.cuts, blocks.upper), blocks.weights, blocks.size)
    fresh = np.divide(prior, prior + held, np.ones(prior.shape), where=held > 0).mean(axis=0)
    bounds = _bounds(blocks, partition, bool(prior.any() or masses.mean @ fresh > 0))
    mean = _mean(blocks, masses.mean, partition, held, fresh, bounds)

    if size * concentration.mean() * np.log(1 / REMAINDER) > MAX_STICKS and len(prior) == 1:
        assert partition is not None
        blocks, prior = _with_base_quantiles(blocks, partition, concentration.item()), 0 * prior
    home = np.searchsorted(blocks.cuts, blocks.upper)
    held = np.bincount(home, blocks.weights, blocks.size)
    # Unequal weights leave a block fewer effective rows; the prior shrinks alike, to keep its mean.
    squares = np.bincount(home, blocks.squares, blocks.size)
    effect = np.divide(held, squares, np.ones(blocks.size), where=held > 0)
    new, mixed = np.tile(1.0 * (held == 0), (size, 1)), (held > 0) & (prior > 0).all(axis=0)
    new[:, mixed] = rng.beta(
        (prior * effect)[:, mixed], (held * effect)[mixed], (size, mixed.sum())
    )
    tolerance = REMAINDER / blocks.size
    new[masses.draws * new <= tolerance] = 0
    atoms, weights = _atoms(masses.draws * new, prior, partition, tolerance, rng)

    occupied = np.flatnonzero(held)
    lower, upper, shapes = blocks.lower, blocks.upper, blocks.weights * effect[home]
    on_rows = (masses.draws * (1 - new))[:, occupied]
    starts = np.append(np.searchsorted(home, occupied), len(home))
    if len(home) == 0:  # one row with no mass stands in
        lower = upper = np.array([np.nanmax(atoms)])
        shapes, on_rows, starts = np.ones(1), np.zeros((size, 1)), np.arange(2)
    atoms = np.where(np.isnan(atoms), upper[-1], atoms)
    order = np.argsort(atoms, axis=1)
    atoms, weights = (np.take_along_axis(table, order, axis=1) for table in (atoms, weights))
    tree = LazyTree(starts, on_rows, shapes, LazyTree.new_seeds(size, rng))
    return Discrete(lower, upper, tree, atoms, weights, bounds), mean


def _bounds(blocks: Blocks, partition: Partition | None, uses_base: bool) -> Support:
    ends = [*blocks.lower[:1], *blocks.upper[-1:]]
    ends += partition.support if partition is not None and uses_base else []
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
    on_rows = blocks.weights * per_weight[np.searchsorted(blocks.cuts, blocks.upper)]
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
