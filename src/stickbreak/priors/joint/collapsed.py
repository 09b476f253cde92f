"""Gibbs sweeps with the normals integrated out (Neal's third algorithm).

When a cluster has few rows for its columns, its drawn normal fits those rows so well that they
seldom leave. Here a row is weighed against its cluster *without* it. That costs a factorisation
for each row that moves, so it pays only on short, wide tables.
"""

import math

import numpy as np

from stickbreak.numerics.arrays import Array
from stickbreak.numerics.jit import kernel
from stickbreak.priors.joint.gibbs import Seating, free_slot, move_row
from stickbreak.priors.joint.wishart import Base, predict


@kernel
def log_blocks(row: Array, mean: Array, whitener: Array, block: int, sign: float) -> float:
    """Σ_blocks log(1 + sign · |W (x − mean)|²)."""
    total = squares = 0.0
    for i in range(len(row)):
        residual = 0.0
        for j in range(i - i % block, i + 1):
            residual += whitener[i, j] * (row[j] - mean[j])
        squares += residual * residual
        if (i + 1) % block == 0:
            total += math.log(max(1 + sign * squares, 1e-16))
            squares = 0.0
    return total


@kernel
def collapsed_sweep(
    seating: Seating, base: Base, concentration: float, discount: float, rng: np.random.Generator
) -> None:
    """Reseat every row given the others. The seating's normals must be drawn anew afterwards."""
    rows, labels, sizes, moments = seating.rows, seating.labels, seating.sizes, seating.moments
    d, slots = rows.shape[1], len(sizes)
    # Each slot's predictive for a newcomer (0) and for a member (1), worked out when first needed.
    means, whiteners = np.empty((slots, d)), np.empty((slots, 2, d, d))
    peaks, powers = np.empty((slots, 2)), np.zeros((slots, 2))
    scores = np.empty(slots)
    for i in range(len(rows)):
        old = labels[i]
        sizes[old] -= 1
        clusters, opened = np.count_nonzero(sizes), old if sizes[old] == 0 else free_slot(sizes)
        best = -np.inf
        for k in range(slots):
            if sizes[k] > 0 or k == opened:
                member = int(k == old)
                sign, whitener = 1.0 - 2 * member, whiteners[k, member]
                if powers[k, member] == 0:
                    peak, power = predict(moments[k], base, sign, means[k], whitener)
                    peaks[k, member], powers[k, member] = peak, power
                weight = sizes[k] - discount if sizes[k] else concentration + discount * clusters
                logs = log_blocks(rows[i], means[k], whitener, base.block, sign)
                scores[k] = math.log(weight) + peaks[k, member] - powers[k, member] * logs
                best = max(best, scores[k])
        total, slot = 0.0, old
        for k in range(slots):
            if sizes[k] > 0 or k == opened:
                weight = math.exp(scores[k] - best)
                total += weight
                if weight > 1e-20 and rng.random() * total < weight:
                    slot = k
        if slot != old:
            move_row(seating, i, slot, base.block)
            powers[old].fill(0.0)
            powers[slot].fill(0.0)
        sizes[slot] += 1
