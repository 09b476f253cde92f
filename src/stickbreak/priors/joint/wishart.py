"""The algebra of a multivariate normal under its conjugate prior.

A cluster is known by its *moments*, the (d + 1, d + 1) lower triangle of Σ (x, 1)(x, 1)ᵀ: products,
then the sums in the last row, and the size in the corner. A covariance is known by its *whitener*,
the lower triangular W with Σ⁻¹ = WᵀW. Covariances are block diagonal, with blocks of `block`
columns: one block of d is a full covariance, and d blocks of one a diagonal one.
"""

import math
from typing import NamedTuple

import numpy as np

from stickbreak.numerics.arrays import Array
from stickbreak.numerics.jit import kernel


class Base(NamedTuple):
    """Each block of Σ ~ InverseWishart(df, scale), and μ | Σ ~ N(mean, Σ / kappa).

    `blur` (d,) is the variance of a value about its record. A row's log-likelihood is averaged over
    that spread, which adds `blur` to the row's scatter, so ties cannot make a covariance singular.
    """

    mean: Array
    kappa: float
    df: float
    scale: Array
    blur: Array
    block: int


@kernel
def add_row(moments: Array, row: Array, sign: float, block: int) -> None:
    """Add a row to a cluster (sign 1) or take it out (sign −1)."""
    d = len(row)
    for i in range(d):
        value = sign * row[i]
        moments[d, i] += value
        if block == 1:
            moments[i, i] += value * row[i]
        else:
            for j in range(i + 1):
                moments[i, j] += value * row[j]
    moments[d, d] += sign


@kernel
def cholesky(matrix: Array, block: int) -> float:
    """Replace a lower triangle by its Cholesky factor, and return the matrix's log determinant."""
    d = len(matrix)
    log_determinant, diagonal, column = 0.0, np.diag(matrix), np.empty(d)
    for j in range(d):  # by outer products, whose inner loop vectorises; a dot product's doesn't
        pivot = max(matrix[j, j], 1e-14 * diagonal[j])  # anything less is rounding error
        log_determinant += math.log(pivot)
        matrix[j, j] = root = math.sqrt(pivot)
        for i in range(j + 1, d if block > 1 else 0):
            matrix[i, j] = column[i] = value = matrix[i, j] / root
            line, above = matrix[i, j + 1 :], column[j + 1 :]
            for k in range(i - j):
                line[k] -= value * above[k]
    return log_determinant


@kernel
def divide(matrix: Array, factor: Array, block: int) -> None:
    """Replace a lower triangular matrix by matrix · factor⁻¹."""
    d = len(matrix)
    for j in range(d - 1, -1, -1):
        for i in range(j, d if block > 1 else j + 1):
            matrix[i, j] = value = matrix[i, j] / factor[j, j]
            for k in range(j if block > 1 else 0):
                matrix[i, k] -= value * factor[j, k]


@kernel
def log_multigamma(df: float, d: int, block: int) -> float:
    """log Γ_block(df / 2) summed over the blocks, up to a constant."""
    total = 0.0
    for i in range(block):
        total += math.lgamma((df - i) / 2)
    return total * d / block


@kernel
def posterior_mean(moments: Array, base: Base, column: int) -> float:
    d = len(base.mean)
    return float(
        (moments[d, column] + base.kappa * base.mean[column]) / (moments[d, d] + base.kappa)
    )


@kernel
def log_normaliser(moments: Array, base: Base, factor: Array) -> float:
    """Log of a cluster's evidence, plus its value for an empty cluster.

    Leaves in `factor` (d, d) the Cholesky factor of the posterior's scale matrix.
    """
    d = len(factor)
    size = moments[d, d]
    kappa, df = base.kappa + size, base.df + size
    for i in range(d):
        mean, prior = posterior_mean(moments, base, i), base.kappa * base.mean[i]
        for j in range(i - i % base.block, i + 1):
            sums = moments[d, j] + base.kappa * base.mean[j]
            factor[i, j] = base.scale[i, j] + (moments[i, j] + prior * base.mean[j] - mean * sums)
        factor[i, i] += size * base.blur[i]
    return float(
        log_multigamma(df, d, base.block)
        - df / 2 * cholesky(factor, base.block)
        - d / 2 * (size * math.log(math.pi) + math.log(kappa))
    )


@kernel
def draw_whitener(
    factor: Array, df: float, block: int, whitener: Array, rng: np.random.Generator
) -> None:
    """Draw W such that WᵀW ~ Wishart(df, (factor · factorᵀ)⁻¹), by Bartlett's decomposition."""
    for i in range(len(factor)):
        for j in range(i - i % block, i):
            whitener[i, j] = rng.standard_normal()
        whitener[i, i] = math.sqrt(2 * rng.standard_gamma((df - block + 1 + i % block) / 2))
    divide(whitener, factor, block)


@kernel
def draw_component(
    moments: Array, base: Base, mean: Array, whitener: Array, rng: np.random.Generator
) -> float:
    """Draw a cluster's mean and whitener, and return the log-likelihood of a row at that mean."""
    d = len(mean)
    size = moments[d, d]
    kappa = base.kappa + size
    factor = np.empty((d, d))
    log_normaliser(moments, base, factor)
    draw_whitener(factor, base.df + size, base.block, whitener, rng)
    peak = -d / 2 * math.log(2 * math.pi)
    for i in range(d):
        noise = rng.standard_normal() / math.sqrt(kappa)
        for j in range(i - i % base.block, i):
            noise -= whitener[i, j] * mean[j]
            peak -= whitener[i, j] ** 2 * base.blur[j] / 2
        mean[i] = noise / whitener[i, i]
        peak += math.log(whitener[i, i]) - whitener[i, i] ** 2 * base.blur[i] / 2
    for i in range(d):
        mean[i] += posterior_mean(moments, base, i)
    return peak


@kernel
def predict(
    moments: Array, base: Base, sign: float, mean: Array, whitener: Array
) -> tuple[float, float]:
    """A cluster's Student predictive: fill its mean and whitener, and return (peak, power).

    log p(x) = peak − power · Σ_blocks log(1 + sign · |W (x − mean)|²). With sign 1, x is a
    newcomer; with sign −1 it is one of the cluster's rows, predicted from the others.
    """
    d = len(mean)
    size = moments[d, d]
    kappa = base.kappa + size
    whitener.fill(0.0)
    for i in range(d):
        mean[i] = posterior_mean(moments, base, i)
        whitener[i, i] = math.sqrt(kappa / (kappa + sign))
    factor = np.empty((d, d))
    peak = -log_normaliser(moments, base, factor)
    changed = moments.copy()
    add_row(changed, mean, sign, base.block)
    peak += log_normaliser(changed, base, factor)
    divide(whitener, factor, base.block)
    return sign * peak, sign * (base.df + size + sign) / 2
