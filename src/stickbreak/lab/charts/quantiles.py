"""Quantiles at normal scores, far into both tails. The slow ones are read from tables."""

import functools
from typing import Any

import numpy as np
from scipy import ndimage, special

from stickbreak.distributions.fixed import Fixed, is_scipy
from stickbreak.numerics.arrays import Array

REACH, STEP = 30.0, 0.1
SCORES = np.linspace(-REACH, REACH, 601)
LOG_SHAPES = np.linspace(-12, 12, 481)


def at_scores(value: Any, z: Array) -> Array:
    """A SciPy distribution's quantiles; a number at every score."""
    if not is_scipy(value):
        return np.full(z.shape, float(value))
    law, tail = Fixed(value), special.ndtr(-abs(z))
    return np.where(z < 0, law.ppf(tail)[0], law.isf(tail))


def log_gamma(shape: Array | float, z: Array) -> Array:
    """The log of a Gamma(shape) quantile."""
    log_shape = np.clip(np.log(shape), LOG_SHAPES[0], LOG_SHAPES[-1])
    row, column = np.broadcast_arrays((log_shape - LOG_SHAPES[0]) / 0.05, (z + REACH) / STEP)
    read = ndimage.map_coordinates(_gamma_table(), [row, column], order=1, mode="nearest")
    return np.asarray(np.log1p(shape) + np.sinh(read) / np.sqrt(1 + shape))


@functools.cache
def _gamma_table() -> Array:
    """Standardised and squashed, so that it is nearly linear between entries."""
    shape = np.exp(LOG_SHAPES)[:, None]
    lower, upper = np.split(special.ndtr(-abs(SCORES)), 2 * [len(SCORES) // 2])[::2]
    x = np.hstack([special.gammaincinv(shape, lower), special.gammainccinv(shape, upper)])
    near_zero = (special.log_ndtr(SCORES) + special.gammaln(shape + 1)) / shape
    logs = np.where(x > 1e-20, np.log(np.maximum(x, 1e-20)), near_zero)
    return np.asarray(np.arcsinh((logs - np.log1p(shape)) * np.sqrt(1 + shape)))


def logit_beta(a: float, z: Array) -> Array:
    """The logit of a Beta(a, a) quantile."""
    if a > 1e7:
        return np.asarray(z * np.sqrt(2 / a))
    position = np.minimum(abs(z), REACH - 1e-9) / 0.02
    index, table = position.astype(np.intp), _beta_table(a)
    return np.asarray(np.copysign(table[index] + (position - index) * np.diff(table)[index], z))


@functools.lru_cache(64)
def _beta_table(a: float) -> Array:
    scores = -np.arange(0, REACH + 0.03, 0.02)
    y = special.betaincinv(a, a, special.ndtr(scores))
    near_zero = (special.log_ndtr(scores) + np.log(a) + special.betaln(a, a)) / a
    return np.asarray(np.where(y > 1e-20, -special.logit(y), -near_zero))
