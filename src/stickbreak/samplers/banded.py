"""Cholesky algebra that skips the zeros with which each row of a matrix starts.

LAPACK's band routines need one width for all rows, and can't be called from a kernel.
"""

import numpy as np

from stickbreak.arrays import Array, Integers
from stickbreak.jit import kernel
from stickbreak.samplers.mixture.elementary import routine


@kernel
def factorize(matrix: Array) -> tuple[Array, Integers, Array]:
    """The lower Cholesky factor, where each of its rows starts, and the matrix's inverse."""
    size = len(matrix)
    factor, starts = np.zeros((size, size)), np.zeros(size, np.int64)
    inverse = np.zeros((size, size))
    _decompose(matrix, factor, starts)
    _invert(factor, inverse)
    return factor, starts, inverse


@routine
def _decompose(matrix: Array, factor: Array, starts: Integers) -> None:
    for i in range(len(matrix)):
        while starts[i] < i and matrix[i, starts[i]] == 0:
            starts[i] += 1
        for j in range(starts[i], i + 1):
            start = max(starts[i], starts[j])
            rest = matrix[i, j] - dot(factor[i, start:j], factor[j, start:j])
            factor[i, j] = rest / factor[j, j] if j < i else np.sqrt(rest)


@routine
def _invert(factor: Array, inverse: Array) -> None:
    """From the last row up, since factorᵀ·inverse is lower triangular (Takahashi's equations)."""
    for j in range(len(factor) - 1, -1, -1):
        for i in range(j + 1, len(factor)):
            if factor[i, j] != 0:
                add(inverse[j, j + 1 :], -factor[i, j] / factor[j, j], inverse[i, j + 1 :])
        rest = 1 / factor[j, j]
        for i in range(j + 1, len(factor)):
            inverse[i, j] = inverse[j, i]
            rest -= factor[i, j] * inverse[j, i]
        inverse[j, j] = rest / factor[j, j]


@routine
def solve(factor: Array, starts: Integers, vector: Array) -> None:
    """Divide by factor·factorᵀ, in place."""
    for j in range(len(vector)):
        known = dot(factor[j, starts[j] : j], vector[starts[j] : j])
        vector[j] = (vector[j] - known) * (1 / factor[j, j])
    for j in range(len(vector) - 1, -1, -1):
        vector[j] *= 1 / factor[j, j]
        add(vector[starts[j] : j], -vector[j], factor[j, starts[j] : j])


@routine
def dot(a: Array, b: Array) -> float:
    total = 0.0
    for j in range(len(a)):
        total += a[j] * b[j]
    return total


@routine
def add(total: Array, factor: float, terms: Array) -> None:
    for j in range(len(total)):
        total[j] += factor * terms[j]
