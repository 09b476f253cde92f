"""The posterior of the splits that censored rows bear on, with those rows' values summed out."""

from typing import NamedTuple

import numpy as np

from stickbreak.numerics.arrays import Array
from stickbreak.numerics.jit import kernel
from stickbreak.priors.trees.laws import Laws
from stickbreak.priors.trees.pieces import Pieces, expected_counts, log_likelihood, piece_masses


class Target(NamedTuple):
    pieces: Pieces
    laws: Laws
    seen: Array  # (splits, 2): the rows that are known to go left, and right


@kernel
def _logistic(z: float) -> tuple[float, float]:
    small = np.exp(-min(abs(z), 600.0))
    large = 1 / (1 + small)
    return (large, small * large) if z > 0 else (small * large, large)


@kernel
def sides_at(bounds: Array, logits: Array) -> tuple[Array, Array]:
    """(y, 1 − y) and (σ(z), σ(−z)) for each split."""
    sides, unit = np.empty(bounds.shape), np.empty(bounds.shape)
    for i in range(len(logits)):
        low, high = bounds[i, 0], bounds[i, 1]
        unit[i, 0], unit[i, 1] = _logistic(logits[i])
        sides[i, 0] = low + (high - low) * unit[i, 0]
        sides[i, 1] = 1 - high + (high - low) * unit[i, 1]
    return sides, unit


@kernel
def _excess(excess: Array, table: int, z: float) -> tuple[float, float]:
    """Its value and slope, on straight lines between the knots and beyond them."""
    low, high = 0, excess.shape[2] - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if excess[table, 0, middle] < z else (low, middle)
    knot, value = excess[table, 0, low], excess[table, 1, low]
    slope = (excess[table, 1, high] - value) / (excess[table, 0, high] - knot)
    return value + slope * (z - knot), slope


@kernel
def log_tabulated(laws: Laws, i: int, z: float, left: float, right: float) -> float:
    """The log density of a split that has a table, given its counts."""
    (up, down), low, high = _logistic(z), laws.bounds[i, 0], laws.bounds[i, 1]
    prior = (laws.shapes[i, 0, 0] + laws.shapes[i, 0, 1]) * np.log(max(up, down))
    prior += laws.shapes[i, 0, 0] * min(z, 0) - laws.shapes[i, 0, 1] * max(z, 0)
    rows = left * np.log(low + (high - low) * up) + right * np.log(1 - high + (high - low) * down)
    return float(prior + rows + _excess(laws.excess, laws.tables[i], z)[0])


@kernel
def log_density(target: Target, shapes: Array, logits: Array) -> float:
    """`shapes` (splits, 2) are those of the current states."""
    pieces, laws, seen = target
    sides, tables = sides_at(laws.bounds, logits)[0], laws.tables
    total = log_likelihood(pieces, piece_masses(pieces, sides))
    for i in range(len(logits)):
        z, a, b = logits[i], shapes[i, 0] + seen[i, 0], shapes[i, 1] + seen[i, 1]
        if tables[i] < 0:
            total += (a + b) * np.log(max(sides[i, 0], sides[i, 1])) + a * min(z, 0) - b * max(z, 0)
        else:
            total += log_tabulated(laws, i, z, seen[i, 0], seen[i, 1])
    return total


@kernel
def gradient(target: Target, shapes: Array, logits: Array) -> tuple[Array, Array]:
    """The log density's gradient, and the curvature that the rows would give it if exact."""
    pieces, laws, seen = target
    bounds, tables, excess = laws.bounds, laws.tables, laws.excess
    sides, unit = sides_at(bounds, logits)
    counts = expected_counts(pieces, sides, piece_masses(pieces, sides))
    slopes, curvatures = np.empty(len(logits)), np.empty(len(logits))
    for i in range(len(logits)):
        left, right = seen[i, 0] + counts[i, 0], seen[i, 1] + counts[i, 1]
        spread = unit[i, 0] * unit[i, 1]
        rate = (bounds[i, 1] - bounds[i, 0]) * spread / (sides[i, 0] * sides[i, 1])
        slopes[i] = shapes[i, 0] * unit[i, 1] - shapes[i, 1] * unit[i, 0]
        slopes[i] += (left * sides[i, 1] - right * sides[i, 0]) * rate
        curvatures[i] = (left + right) * spread
        if tables[i] >= 0:
            slopes[i] += _excess(excess, tables[i], logits[i])[1]
    return slopes, curvatures
