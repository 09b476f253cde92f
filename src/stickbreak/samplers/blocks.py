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
