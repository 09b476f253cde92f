"""Log densities of many rows at once.

Rows are copied a tile at a time into (columns, rows) order, which lets the loop over rows use the
processor's vector instructions.
"""

import math

import numpy as np

from stickbreak.numerics.arrays import Array, Integers
from stickbreak.numerics.jit import kernel

TILE = 128  # rows a tile: with 30 columns it fits the first-level cache


@kernel
def load_tile(rows: Array, chosen: Integers, tile: Array) -> None:
    """Copy up to TILE chosen rows into the columns of `tile` (d, TILE)."""
    for r in range(len(chosen)):
        row = rows[chosen[r]]
        for j in range(len(row)):
            tile[j, r] = row[j]


@kernel
def add_squares(tile: Array, count: int, mean: Array, whitener: Array, work: Array) -> None:
    """Add |W (x − mean)|² to work[4], for a full lower triangle W. The rest of `work` is scratch.

    W is taken in 4 × 4 pieces, which stay in registers: twice as fast as a line at a time, and
    three times as fast as BLAS on 30 columns. Its first d % 4 lines are left over, and go singly.
    """
    d = len(mean)
    odd = d % 4
    for i in range(d):
        shift, line = 0.0, (i - odd) % 4
        for j in range(i + 1):
            shift -= whitener[i, j] * mean[j]
        for r in range(count):
            work[line, r] = shift
        for j in range(min(odd, i + 1)):
            weight = whitener[i, j]
            for r in range(count):
                work[line, r] += weight * tile[j, r]
        if i < odd:
            for r in range(count):
                work[4, r] += work[line, r] ** 2
        elif line == 3:
            for j in range(odd, i, 4):
                a, b = four(whitener, i - 3, j), four(whitener, i - 2, j)
                c, e = four(whitener, i - 1, j), four(whitener, i, j)
                for r in range(count):
                    u, v, w, x = tile[j, r], tile[j + 1, r], tile[j + 2, r], tile[j + 3, r]
                    work[0, r] += a[0] * u + a[1] * v + a[2] * w + a[3] * x
                    work[1, r] += b[0] * u + b[1] * v + b[2] * w + b[3] * x
                    work[2, r] += c[0] * u + c[1] * v + c[2] * w + c[3] * x
                    work[3, r] += e[0] * u + e[1] * v + e[2] * w + e[3] * x
            for r in range(count):
                work[4, r] += work[0, r] ** 2 + work[1, r] ** 2 + work[2, r] ** 2 + work[3, r] ** 2


@kernel
def four(matrix: Array, i: int, j: int) -> tuple[float, float, float, float]:
    return matrix[i, j], matrix[i, j + 1], matrix[i, j + 2], matrix[i, j + 3]


@kernel
def tile_logpdf(
    tile: Array,
    count: int,
    mean: Array,
    whitener: Array,
    block: int,
    log_peak: float,
    power: float,
    logs: Array,
) -> None:
    """Fill `logs` with the log density of a tile's first `count` rows.

    With q = |W (x − mean)|² it is log_peak − q / 2 if `power` is 0 (a normal), and otherwise
    log_peak − power · Σ_blocks log(1 + q) (Student).
    """
    d = len(mean)
    work = np.empty((5, TILE))
    squares, product = work[4], work[0]
    for r in range(count):
        logs[r], squares[r], product[r] = log_peak, 0.0, 1.0
    if block > 1:
        add_squares(tile, count, mean, whitener, work)
        if power > 0:
            for r in range(count):
                logs[r] -= power * math.log(1 + squares[r])
    else:
        for i in range(d):
            weight, centre = whitener[i, i], mean[i]
            for r in range(count):
                square = (weight * (tile[i, r] - centre)) ** 2
                squares[r] += square
                product[r] *= 1 + square
            if power > 0 and (i % 8 == 7 or i == d - 1):  # one logarithm for eight: no overflow
                for r in range(count):
                    logs[r] -= power * math.log(product[r])
                    product[r] = 1.0
    if power == 0:
        for r in range(count):
            logs[r] -= squares[r] / 2


@kernel
def normal_logpdfs(
    rows: Array, means: Array, whiteners: Array, log_peaks: Array, block: int
) -> Array:
    """log_peak − |W (x − mean)|² / 2 for each normal and each row: (normals, rows)."""
    logs = np.empty((len(means), len(rows)))
    tile = np.empty((rows.shape[1], TILE))
    order = np.arange(len(rows))
    for start in range(0, len(rows), TILE):
        chosen = order[start : start + TILE]
        load_tile(rows, chosen, tile)
        for k in range(len(means)):
            into = logs[k, start:]
            tile_logpdf(tile, len(chosen), means[k], whiteners[k], block, log_peaks[k], 0.0, into)
    return logs
