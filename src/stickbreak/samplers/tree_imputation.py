"""Share censored rows, and those that late entry hid, among a tree's nodes. See `heaps`."""

import numpy as np

from stickbreak.arrays import Array
from stickbreak.jit import kernel

MOST_UNSEEN = 1e15


@kernel
def _cover(start: float, stop: float, masses: Array, nodes: Array, weights: Array) -> int:
    """Fill in the fewest nodes that make up an interval, with their masses within it.

    The ends are measured in leaves. A row goes no deeper than these nodes: the splits below them
    don't affect its likelihood, and imputing it there would only slow the chain.
    """
    leaves, found = len(masses) // 2, 0
    low, high = int(np.ceil(start)), int(np.floor(stop))
    if start < low:
        nodes[0], found = leaves + low - 1, 1
        weights[0] = masses[leaves + low - 1] * (min(low, stop) - start)
    if low <= high < stop:
        nodes[found], weights[found] = leaves + high, masses[leaves + high] * (stop - high)
        found += 1
    low, high = low + leaves, high + leaves
    while low < high:
        if low % 2:
            nodes[found], weights[found] = low, masses[low]
            found, low = found + 1, low + 1
        if high % 2:
            nodes[found], weights[found] = high - 1, masses[high - 1]
            found += 1
        low, high = low // 2, high // 2
    return found


@kernel
def completed_counts(
    splits: Array, settled: Array, spans: Array, rng: np.random.Generator
) -> Array:
    """Each node's count, given the splits.

    `settled` holds each node's own rows. `spans` has rows (start, stop, count), and (0, entry,
    −count) for rows that entered late, for each of which a geometric number went unseen.
    """
    leaves = len(splits)
    masses, counts = np.ones(2 * leaves), settled.copy()
    for node in range(1, leaves):
        share = min(max(splits[node], 1e-30), 1 - 2.0**-53)
        masses[2 * node], masses[2 * node + 1] = masses[node] * share, masses[node] * (1 - share)
    nodes, weights, rests = np.empty(128, np.int64), np.empty(128), np.zeros(129)
    for row in range(len(spans)):
        found = _cover(spans[row, 0], spans[row, 1], masses, nodes, weights)
        rests[found] = 0
        for k in range(found - 1, -1, -1):
            rests[k] = rests[k + 1] + weights[k]
        left = int(spans[row, 2])
        if left < 0:
            odds = rests[0] / max(1 - rests[0], 1e-15)
            left = rng.poisson(min(rng.standard_gamma(float(-left)) * odds, MOST_UNSEEN))
        for k in range(found - 1):
            if left == 0:
                break
            chance = weights[k] / rests[k] if rests[k] > 0 else 1.0
            taken = int(rng.random() < chance) if left == 1 else rng.binomial(left, chance)
            counts[nodes[k]] += taken
            left -= taken
        counts[nodes[found - 1]] += left
    for node in range(leaves - 1, 0, -1):
        counts[node] += counts[2 * node] + counts[2 * node + 1]
    return counts
