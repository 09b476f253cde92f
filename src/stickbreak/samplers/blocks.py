"""Masses of ordered blocks under a Dirichlet prior, from rows that are censored or entered late.

A row says that X lies in blocks first…last, and was seen only because X lies in block `entry` or
beyond. A block's *hazard* is its share of the mass that is left when it is reached.
"""

import numpy as np

from stickbreak.arrays import Array, Integers
from stickbreak.jit import kernel

EM_STEPS = 5000


def hazard_shapes(prior: Array, events: Array, flow: Array) -> tuple[Array, Array]:
    """The Beta parameters of the hazards, which are independent under right censoring.

    `flow[j]` counts the rows known only to reach block j, less those that entered there.
    """

    def later(terms: Array) -> Array:
        return np.cumsum(np.append(terms[1:], 0)[::-1])[::-1]

    return prior + events, later(prior) + later(events + flow)


def from_hazards(hazards: Array) -> Array:
    """Masses, along the last axis. The last block takes what is left."""
    masses = np.ones(hazards.shape)
    masses[..., 1:] = np.cumprod(1 - hazards[..., :-1], axis=-1)
    masses[..., :-1] *= hazards[..., :-1]
    return masses


@kernel
def self_consistent(
    weights: Array, first: Integers, last: Integers, entry: Integers, size: int, tolerance: float
) -> Array:
    """The masses that maximise the weighted likelihood: Turnbull's EM on product-limit hazards."""
    settled, flow = np.zeros(size), np.zeros(size)
    is_open = (first < last) & (last < size - 1)
    for row in range(len(weights)):
        flow[entry[row]] -= weights[row]
        if first[row] == last[row]:
            settled[first[row]] += weights[row]
        elif not is_open[row]:
            flow[first[row]] += weights[row]
    rows, noise = np.flatnonzero(is_open), 1e-13 * weights.sum()
    masses, below = np.full(size, 1 / size), np.arange(size + 1) / size
    load, hazards = np.empty(size + 1), np.empty(size)
    for _ in range(EM_STEPS):
        load[:] = 0
        for k in range(len(rows)):
            row = int(rows[k])
            rate = weights[row] / max(below[last[row] + 1] - below[first[row]], 1e-14)
            load[first[row]] += rate
            load[last[row] + 1] -= rate
        rate, survivors = 0.0, 0.0
        for j in range(size - 1, -1, -1):
            rate -= load[j + 1]
            events = settled[j] + masses[j] * max(rate, 0)
            at_risk = events + (survivors if survivors > noise else 0)
            hazards[j] = events / at_risk if events > 0 else 0
            survivors += events + flow[j]
        hazards[-1], left, moved = 1, 1.0, 0.0
        for j in range(size):
            masses[j] = left * hazards[j]
            left -= masses[j]
            moved = max(moved, abs(1 - left - below[j + 1]))
            below[j + 1] = 1 - left
        if moved < tolerance or len(rows) == 0:
            break
    return masses


@kernel
def _log_gamma(shape: float, rng: np.random.Generator) -> float:
    shape = max(shape, 1e-200)
    return float(np.log(rng.standard_gamma(shape + 1)) + np.log(1 - rng.random()) / shape)


@kernel
def _log_sum(logs: Array, start: int, stop: int) -> float:
    top = logs[start:stop].max()
    total = 0.0
    for j in range(start, stop):
        total += np.exp(logs[j] - top) if logs[j] > top - 40 else 0.0
    return float(top + np.log(total))


@kernel
def impute_and_draw(
    logs: Array,
    shapes: Array,
    first: Integers,
    last: Integers,
    counts: Array,
    rng: np.random.Generator,
) -> None:
    """A Gibbs step on the log masses: share out the open rows, then draw the hazards.

    `shapes` holds the prior and the rows within one block. An entry is a row that reaches the last
    block, with a negative count.
    """
    size = len(logs)
    masses, events, flow = np.exp(logs), np.zeros(size), np.zeros(size)
    for row in range(len(counts)):
        if last[row] == size - 1:
            flow[first[row]] += counts[row]
            continue
        left, mass = int(counts[row]), masses[first[row] : last[row] + 1].sum()
        for j in range(first[row], last[row] + 1):
            if left and masses[j] > 1e-14 * mass:
                whole = masses[j] >= mass * (1 - 1e-12)
                taken = left if whole else rng.binomial(left, masses[j] / mass)
                events[j] += taken
                left -= taken
            mass -= masses[j]
    later_shapes, later_rows = np.zeros(size), np.zeros(size)
    for j in range(size - 1, 0, -1):
        later_shapes[j - 1] = later_shapes[j] + shapes[j]
        later_rows[j - 1] = later_rows[j] + events[j] + flow[j]
    rest = 0.0
    for j in range(size - 1):
        here = _log_gamma(shapes[j] + events[j], rng)
        beyond = _log_gamma(later_shapes[j] + later_rows[j], rng)
        both = np.logaddexp(here, beyond)
        logs[j] = rest + (here - both)
        rest += beyond - both
    logs[-1] = rest


@kernel
def shift_between_runs(
    logs: Array,
    shapes: Array,
    first: Integers,
    last: Integers,
    counts: Array,
    moves: int,
    rng: np.random.Generator,
) -> None:
    """Metropolis moves on how two neighbouring runs of blocks share their mass.

    Gibbs steps hardly ever give mass to a block that has none, so they can't move an atom. Under
    the prior the left run's share is Beta, whatever the rest, and is proposed from it or walks.
    """
    size = len(logs)
    below, trial = np.zeros(size + 1), np.zeros(size + 1)
    below[1:] = np.cumsum(np.exp(logs))
    for _ in range(moves):
        middle = 1 + int(rng.random() * (size - 1))
        reach = size ** rng.random()
        start = max(0, middle - 1 - int(rng.random() * reach))
        stop = min(size, middle + 1 + int(rng.random() * reach))
        walks, step = rng.random() < 0.4, rng.standard_normal() * 10 ** (0.5 - 2 * rng.random())
        left, right = _log_sum(logs, start, middle), _log_sum(logs, middle, stop)
        both = np.logaddexp(left, right)
        a, b = shapes[start:middle].sum(), shapes[middle:stop].sum()
        odds = left - right + step if walks else _log_gamma(a, rng) - _log_gamma(b, rng)
        new_left, new_right = both - np.logaddexp(0, -odds), both - np.logaddexp(0, odds)
        gain = a * (new_left - left) + b * (new_right - right) if walks else 0.0
        trial[:] = below
        for j in range(start, stop - 1):
            log = logs[j] - left + new_left if j < middle else logs[j] - right + new_right
            trial[j + 1] = trial[j] + (np.exp(log) if log > -40 else 0.0)
        for row in range(len(counts) if both > -35 else 0):
            low, high = first[row], last[row] + 1
            if start < low < stop or start < high < stop:
                new, old = trial[high] - trial[low], below[high] - below[low]
                if new < 1e-13 and new < old:
                    gain = -np.inf
                    break
                gain += counts[row] * np.log(new / old)
        if np.log(rng.random()) < gain:
            below, trial = trial, below
            for j in range(start, stop):
                logs[j] = logs[j] - left + new_left if j < middle else logs[j] - right + new_right
