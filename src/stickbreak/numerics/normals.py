"""Random variables as functions of standard normals, far into both tails.

Code that draws from `Variates` states a law once and serves two uses. With a generator it gives
exact draws. With `Normals` it is a smooth map from standard normals to those draws.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import special

from stickbreak.numerics.arrays import Array

# The gamma and beta quantiles are slow, so they are read from tables, good to 0.005 in z.
REACH = 30.0
GAMMA_STEP, BETA_STEP, SHAPE_STEP = 0.1, 0.02, 0.05
SCORES = np.linspace(-REACH, REACH, 601)
LOG_SHAPES = np.linspace(-12, 12, 481)


@dataclass
class Normals:
    """Stands in for a generator, and makes each variate from the next column of `z`.

    `z` has a row for each draw. What is asked for must hold as many values for each, draw by draw.
    """

    z: Array
    used: int = 0

    def standard_normal(self, size: int | tuple[int, ...]) -> Array:
        start = self.used
        self.used += int(np.prod(size)) // len(self.z)
        return self.z[:, start : self.used].reshape(size)

    def normal(self, mean: Array, sd: Array) -> Array:
        return np.asarray(mean + sd * self.standard_normal(mean.shape))

    def uniform(self, low: float, high: float, size: int) -> Array:
        return np.asarray(low + (high - low) * special.ndtr(self.standard_normal(size)))

    def standard_exponential(self, size: int | tuple[int, ...]) -> Array:
        return np.asarray(-special.log_ndtr(self.standard_normal(size)))

    def standard_gamma(self, shape: Array) -> Array:
        return np.exp(log_gammas(shape, self))

    def beta(self, a: Array, b: Array) -> Array:
        a, b = np.broadcast_arrays(a, b)
        return np.asarray(special.expit(log_gammas(a, self) - log_gammas(b, self)))


Variates: TypeAlias = "np.random.Generator | Normals"


def log_gammas(shape: Array, rng: Variates) -> Array:
    """The logs of gamma variates, which underflow for small shapes. Shape 0 gives −∞."""
    with np.errstate(divide="ignore"):
        if isinstance(rng, Normals):
            logs = log_gamma_quantile(shape, rng.standard_normal(shape.shape))
            return np.where(shape > 0, logs, -np.inf)
        logs = np.log(rng.standard_gamma(shape + 1))
        return logs - rng.standard_exponential(shape.shape) / shape


def log_gamma_quantile(shape: Array | float, z: Array) -> Array:
    """The log of a Gamma(shape) quantile, at the normal score z."""
    from scipy import ndimage  # slow to import

    log_shape = np.clip(np.log(shape), LOG_SHAPES[0], LOG_SHAPES[-1])
    row, column = np.broadcast_arrays(
        (log_shape - LOG_SHAPES[0]) / SHAPE_STEP, (z + REACH) / GAMMA_STEP
    )
    read = ndimage.map_coordinates(_gamma_table(), [row, column], order=1, mode="nearest")
    return np.asarray(np.log1p(shape) + np.sinh(read) / np.sqrt(1 + shape))


@functools.cache
def _gamma_table() -> Array:
    """Standardised and squashed, so that it is nearly linear between entries."""
    shape = np.exp(LOG_SHAPES)[:, None]
    lower, upper = np.split(special.ndtr(-abs(SCORES)), [len(SCORES) // 2])
    x = np.hstack([special.gammaincinv(shape, lower), special.gammainccinv(shape, upper)])
    near_zero = (special.log_ndtr(SCORES) + special.gammaln(shape + 1)) / shape
    logs = np.where(x > 1e-20, np.log(np.maximum(x, 1e-20)), near_zero)
    return np.asarray(np.arcsinh((logs - np.log1p(shape)) * np.sqrt(1 + shape)))


def logit_beta_quantile(a: float, z: Array) -> Array:
    """The logit of a Beta(a, a) quantile, at the normal score z."""
    if a > 1e7:
        return np.asarray(z * np.sqrt(2 / a))
    position = np.minimum(abs(z), REACH - 1e-9) / BETA_STEP
    index, table = position.astype(np.intp), _beta_table(a)
    return np.asarray(np.copysign(table[index] + (position - index) * np.diff(table)[index], z))


@functools.lru_cache(64)
def _beta_table(a: float) -> Array:
    scores = -np.arange(0, REACH + 1.5 * BETA_STEP, BETA_STEP)
    y = special.betaincinv(a, a, special.ndtr(scores))
    near_zero = (special.log_ndtr(scores) + np.log(a) + special.betaln(a, a)) / a
    return np.asarray(np.where(y > 1e-20, -special.logit(y), -near_zero))
