"""A chain on `tree_target`: Hamiltonian moves, and now and then a Gibbs step on imputed rows.

The Gibbs step moves the hidden states, and the splits with few rows, whose logits have long tails.
"""

import math

import numpy as np

from stickbreak.numerics.arrays import Array, Integers
from stickbreak.numerics.elementary import draw_log_gamma
from stickbreak.numerics.jit import kernel
from stickbreak.priors.trees.hamiltonian import Information, metric_root, trajectory
from stickbreak.priors.trees.laws import Laws
from stickbreak.priors.trees.pieces import imputed_counts, piece_masses
from stickbreak.priors.trees.target import Target, log_density, log_tabulated, sides_at

ACCEPTED = 0.75  # the share of Hamiltonian moves that tuning aims at
SLICE = 8.0  # logits


@kernel
def _draw_states(
    laws: Laws, parents: Integers, counts: Array, states: Integers, rng: np.random.Generator
) -> None:
    """Given the counts, with the splits summed out: one pass up the tree and one down."""
    moves, shapes, own = laws.moves, laws.shapes, laws.log_weights.copy()
    size, kinds = own.shape
    below = np.ones((size, kinds))
    for i in range(size - 1, -1, -1):
        top, scale = -np.inf, 0.0
        for j in range(kinds):
            a, b = shapes[i, j, 0] + counts[i, 0], shapes[i, j, 1] + counts[i, 1]
            own[i, j] += math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
            top = max(top, own[i, j])
        for j in range(kinds):
            own[i, j] = np.exp(own[i, j] - top) * below[i, j]
            scale = max(scale, own[i, j])
        for state in range(kinds if i else 0):
            total = 0.0
            for j in range(kinds):
                total += moves[state, j] * own[i, j]
            below[parents[i], state] *= total / scale
    for i in range(size):
        above, total = states[parents[i]] if i else kinds, 0.0
        for j in range(kinds):
            total = own[i, j] = total + moves[above, j] * own[i, j]
        goal, states[i] = rng.random() * total, 0
        while states[i] < kinds - 1 and own[i, states[i]] <= goal:
            states[i] += 1


@kernel
def _slice(
    laws: Laws, i: int, z: float, left: float, right: float, rng: np.random.Generator
) -> float:
    level = log_tabulated(laws, i, z, left, right) - rng.standard_exponential()
    low = z - SLICE * rng.random()
    high = low + SLICE
    while high - low > 1e-12 * (1 + abs(z)):
        trial = low + (high - low) * rng.random()
        if log_tabulated(laws, i, trial, left, right) >= level:
            return trial
        low, high = (trial, high) if trial < z else (low, trial)
    return z


@kernel
def _gibbs(
    target: Target, parents: Integers, logits: Array, states: Integers, rng: np.random.Generator
) -> None:
    pieces, laws, seen = target
    sides, shapes, tables = sides_at(laws.bounds, logits)[0], laws.shapes, laws.tables
    counts = imputed_counts(pieces, sides, piece_masses(pieces, sides), rng)
    for i in range(len(logits)):
        counts[i, 0], counts[i, 1] = counts[i, 0] + seen[i, 0], counts[i, 1] + seen[i, 1]
    if shapes.shape[1] > 1:
        _draw_states(laws, parents, counts, states, rng)
    for i in range(len(logits)):
        if tables[i] < 0:
            a, b = shapes[i, states[i], 0] + counts[i, 0], shapes[i, states[i], 1] + counts[i, 1]
            logits[i] = draw_log_gamma(a, rng) - draw_log_gamma(b, rng)
        else:
            logits[i] = _slice(laws, i, logits[i], counts[i, 0], counts[i, 1], rng)


@kernel
def advance(
    target: Target,
    information: Information,
    parents: Integers,
    logits: Array,
    step: float,
    gibbs_every: int,
    draws: int,
    thin: int,
    tune: bool,
    rng: np.random.Generator,
) -> tuple[Array, Array, float]:
    """Every thin-th sweep's splits and states, and the step. Moves `logits`."""
    size, laws, height = len(logits), target.laws, 0.0
    splits = np.empty((draws, size))
    kept, shapes = np.empty(splits.shape, np.int8), np.empty((size, 2))
    states, metric = np.zeros(size, np.int64), (information.coupled, information.single)
    for sweep in range(draws * thin):
        if sweep % gibbs_every == 0:
            _gibbs(target, parents, logits, states, rng)
            for i in range(size):
                shapes[i, 0], shapes[i, 1] = laws.shapes[i, states[i]]
            if sweep == 0 or laws.shapes.shape[1] > 1:
                metric = metric_root(information, shapes)
            height = log_density(target, shapes, logits)
        height, chance = trajectory(target, shapes, logits, height, metric, step, rng)
        if tune:
            step = min(max(step * np.exp(0.4 * (chance - ACCEPTED)), 0.01), 1.2)
        sides = sides_at(laws.bounds, logits)[0]
        for i in range(size):
            splits[sweep // thin, i], kept[sweep // thin, i] = sides[i, 0], states[i]
    return splits, kept, step
