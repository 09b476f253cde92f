"""Log densities of many rows at once.

Rows are copied a tile at a time into (columns, rows) order, which lets the loop over rows use the
processor's vector instructions.
"""

import math

import numpy as np

from stickbreak.arrays import Array, Integers
from stickbreak.jit import kernel

TILE = 128  # rows a tile: with 30 columns it fits the first-level cache


@kernel
def load_tile(rows: Array, chosen: Integers, tile: Array) -> None:
    """Copy up to TILE chosen rows into the columns of `tile` (d, TILE)."""
    for r in range(len(chosen)):
        row = rows[chosen[r]]
        for j in range(len(row)):
            tile[j, r] = row[j]


@kernel
def score_tile(
    tile: Array,
    count: int,
    mean: Array,
    whitener: Array,
    block: int,
    peak: float,
    power: float,
    scores: Array,
) -> None:
    """Fill `scores` with the log density of a tile's first `count` rows.

    With q = |W (x − mean)|² it is peak − q / 2 if `power` is 0 (a normal), and otherwise
    peak − power · Σ_blocks log(1 + q) (Student).
    """
    d = len(mean)
    work = np.empty((3, count))
    residual, squares, product = work[0], work[1], work[2]
    for r in range(count):
        scores[r], squares[r], product[r] = peak, 0.0, 1.0
    for i in range(d):
        weights = whitener[i]
        first = i - i % block
        shift = 0.0
        for j in range(first, i + 1):
            shift -= weights[j] * mean[j]
        for r in range(count):
            residual[r] = shift
        rest = i + 1 - (i + 1 - first) % 4
        for j in range(first, rest, 4):  # four at a time, to store the residual less often
            a, b, c, e = weights[j], weights[j + 1], weights[j + 2], weights[j + 3]
            u, v, w, x = tile[j], tile[j + 1], tile[j + 2], tile[j + 3]
            for r in range(count):
                residual[r] += (a * u[r] + b * v[r]) + (c * w[r] + e * x[r])
        for j in range(rest, i + 1):
            a, u = weights[j], tile[j]
            for r in range(count):
                residual[r] += a * u[r]
        for r in range(count):
            squares[r] += residual[r] * residual[r]
        if power > 0 and (i + 1) % block == 0:
            for r in range(count):
                product[r] *= 1 + squares[r]
                squares[r] = 0.0
            if i % 8 == 7 or i == d - 1:  # one logarithm for eight blocks, short of overflow
                for r in range(count):
                    scores[r] -= power * math.log(product[r])
                    product[r] = 1.0
    for r in range(count):
        scores[r] -= squares[r] / 2


@kernel
def score_normals(rows: Array, means: Array, whiteners: Array, peaks: Array, block: int) -> Array:
    """peak − |W (x − mean)|² / 2 for each normal and each row: (normals, rows)."""
    scores = np.empty((len(means), len(rows)))
    tile = np.empty((rows.shape[1], TILE))
    order = np.arange(len(rows))
    for start in range(0, len(rows), TILE):
        chosen = order[start : start + TILE]
        load_tile(rows, chosen, tile)
        for k in range(len(means)):
            into = scores[k, start:]
            score_tile(tile, len(chosen), means[k], whiteners[k], block, peaks[k], 0.0, into)
    return scores
