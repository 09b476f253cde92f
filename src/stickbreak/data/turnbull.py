"""The nonparametric maximum likelihood masses of ordered cells, from censored rows."""

import numpy as np

from stickbreak.numerics.arrays import Array, Integers
from stickbreak.numerics.jit import kernel


@kernel
def turnbull(
    weights: Array,
    first: Integers,
    last: Integers,
    entry: Integers,
    start: Array,
    tolerance: float,
    steps: int,
) -> Array:
    """Turnbull's EM on product-limit hazards, until the CDF moves by less than `tolerance`.

    A row lies in cells first…last, and was seen only because it lies in cell `entry` or beyond.
    Right censoring alone takes one step, to Kaplan and Meier's estimate. Where the rows can't tell
    cells apart, the masses keep the proportions of `start`.
    """
    size = len(start)
    settled, flow, below = np.zeros(size), np.zeros(size), np.zeros(size + 1)
    rows, count, noise = np.empty(len(weights), np.int64), 0, 0.0
    for row in range(len(weights)):
        flow[entry[row]] -= weights[row]
        noise += 1e-13 * weights[row]
        if first[row] == last[row]:
            settled[first[row]] += weights[row]
        elif last[row] == size - 1:
            flow[first[row]] += weights[row]
        else:
            rows[count], count = row, count + 1
    masses, load, hazards = start.copy(), np.empty(size + 1), np.empty(size)
    for j in range(size):
        below[j + 1] = below[j] + masses[j]
    for _ in range(steps):
        load[:] = 0
        for row in rows[:count]:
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
        if moved < tolerance or count == 0:
            break
    return masses
