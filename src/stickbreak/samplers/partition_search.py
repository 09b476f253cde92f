"""Local search for the partition with the least expected loss.

Variation of information and Binder's loss between partitions with cluster sizes a and b, and
overlaps n, are both Σ f(a) + Σ f(b) − 2 Σ f(n): f(n) = n log n for the first, n² for the second.
"""

import math

import numpy as np

from stickbreak.arrays import Array, Integers
from stickbreak.jit import kernel


@kernel
def growth(size: float, weight: float, binder: bool) -> float:
    """f(size + weight) − f(size), for a size that may be 0 up to rounding error."""
    if binder:
        return weight * (2 * size + weight)
    before = size * math.log(size) if size > 1e-9 else 0.0
    return (size + weight) * math.log(size + weight) - before


@kernel
def move_rows(
    labels: Integers, components: Integers, weights: Array, overlaps: Array, binder: bool
) -> None:
    """Move rows one at a time to their best cluster, until none moves.

    `components` (rows, draws) numbers each row's component in each draw, and no two draws share a
    number. `overlaps` (components, clusters) is kept up to date with `labels`.
    """
    (rows, draws), clusters = components.shape, overlaps.shape[1]
    sizes, costs = np.zeros(clusters), np.empty(clusters)
    for i in range(rows):
        sizes[labels[i]] += weights[i]
    for _ in range(30):
        moved = False
        for i in range(rows):
            old, weight = labels[i], weights[i]
            alone = growth(0.0, weight, binder)
            sizes[old] -= weight
            for c in range(clusters):
                costs[c] = draws * growth(sizes[c], weight, binder)
            for q in components[i]:
                overlaps[q, old] -= weight
                for c in range(clusters):
                    shared = overlaps[q, c]
                    costs[c] -= 2 * (growth(shared, weight, binder) if shared > 1e-9 else alone)
            best = old
            for c in range(clusters):
                if costs[c] < costs[best] - 1e-9 * abs(costs[best]):
                    best = c
            moved |= best != old
            labels[i] = best
            sizes[best] += weight
            for q in components[i]:
                overlaps[q, best] += weight
        if not moved:
            break
