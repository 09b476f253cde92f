"""The built-in kernels other than the normal, as the C functions that `callbacks` describes."""

import ctypes
import functools
import math
from typing import Any

import numba
import numpy as np
from numba.extending import get_cython_function_address

from stickbreak.numerics.jit import routine
from stickbreak.priors.mixture.callbacks import SIGNATURE

# The last argument is one that Cython adds.
_SPECIAL = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double, ctypes.c_double, ctypes.c_int)
_gammainc, _gammaincc = (
    _SPECIAL(get_cython_function_address("scipy.special.cython_special", name))
    for name in ("gammainc", "gammaincc")
)
MOST_STEPS = 60  # Poisson chances that cost as much as one incomplete gamma function
MOST_TERMS = 100_000  # enough for shapes up to about 1e13


def weibull(
    location: float,
    scale: float,
    t: Any,
    exact: int,
    size: int,
    out: Any,
    origin: float,
    unit: float,
) -> None:
    slope = math.pi / math.sqrt(6) / scale
    for i in range(size):
        hazard = math.exp(min((t[i] - location) * slope - np.euler_gamma, 300.0))
        if i < exact:
            out[i] = slope * hazard * math.exp(-hazard)
        else:
            out[i] = -math.expm1(-hazard) if t[i] < location else -math.exp(-hazard)


def gamma(
    location: float,
    scale: float,
    t: Any,
    exact: int,
    size: int,
    out: Any,
    origin: float,
    unit: float,
) -> None:
    shape = 1 / (scale * unit) ** 2
    peak = shape * math.log(shape) - shape - math.lgamma(shape)
    for i in range(exact):
        gap = (t[i] - location) * unit
        out[i] = unit * math.exp(peak + shape * (gap - math.expm1(gap)))
    for i in range(exact, size):
        x = shape * math.exp((t[i] - location) * unit)
        out[i] = _gammainc(shape, x, 0) if t[i] < location else -_gammaincc(shape, x, 0)


def poisson(
    location: float,
    scale: float,
    t: Any,
    exact: int,
    size: int,
    out: Any,
    origin: float,
    unit: float,
) -> None:
    """Counts always come as intervals. Each tail is added up from its far end, where it can be."""
    rate, middle = (origin + location * unit) ** 2 / 4, 0
    while middle < size and t[middle] < location:
        middle += 1
    for lower in (True, False):
        tail, chance, last = 0.0, 0.0, 0.0  # `chance` is that of `last`, the first count to add
        for step in range(middle if lower else size - middle):
            i = step if lower else size - 1 - step
            end = origin + t[i] * unit
            passed = max(np.floor(end * abs(end) / 4 + 0.25), 0.0)  # whole numbers below the end
            count = passed if lower else passed - 1
            if chance > 1e-280 and abs(count - last) <= MOST_STEPS:
                for _ in range(int(abs(count - last))):
                    tail += chance
                    chance *= rate / (last + 1) if lower else last / rate
                    last += 1 if lower else -1
            elif passed < 1:
                tail, chance = 0.0 if lower else 1.0, 0.0
            else:
                tail = _gammaincc(passed, rate, 0) if lower else _gammainc(passed, rate, 0)
                chance = math.exp(count * math.log(rate) - rate - math.lgamma(count + 1))
                last, chance = count, chance if count < 1e5 else 0.0  # or it has too few digits
            out[i] = tail if lower else -tail


@routine
def _beta_fraction(a: float, b: float, x: float) -> float:
    """I_x(a, b) over x^a (1 − x)^b / B(a, b), for x below about the mean (DLMF 8.17.22)."""
    top, bottom, value = 0.0, 1.0, 1.0  # the last convergent but one, and the last
    for m in range(MOST_TERMS):
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        even = (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2))
        top, bottom = value + odd * top, 1 + odd * bottom
        factor, previous = 1 / (bottom + even), value
        top, bottom, value = top * factor, bottom * factor, (top + even * value) * factor
        if not abs(value - previous) > 1e-13 * value:
            return value / a
    return math.nan


def beta(
    location: float,
    scale: float,
    t: Any,
    exact: int,
    size: int,
    out: Any,
    origin: float,
    unit: float,
) -> None:
    odds, variance = math.exp(origin + location * unit), (scale * unit) ** 2
    a, b = (1 + odds) / variance, (1 + 1 / odds) / variance
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    for i in range(size):
        logit = origin + t[i] * unit
        small = math.exp(-abs(logit))
        logs = a * min(logit, 0.0) - b * max(logit, 0.0) - (a + b) * math.log1p(small)
        density = math.exp(logs - log_beta)
        if i < exact:
            out[i] = unit * density
            continue
        # Each tail is worked out from its own side, and turned over if the other one is wanted.
        lower = logit < math.log((a + 1) / (b + 1))
        x = (small if (logit < 0) == lower else 1.0) / (1 + small)
        tail = density and density * _beta_fraction(a if lower else b, b if lower else a, x)
        tail = tail if lower == (t[i] < location) else 1 - tail
        out[i] = tail if t[i] < location else -tail


@functools.cache
def compiled(name: str) -> Any:
    """The function of that name, whose `address` stays valid for as long as the process runs."""
    functions = {each.__name__: each for each in (weibull, gamma, poisson, beta)}
    return numba.cfunc(SIGNATURE, error_model="numpy")(functions[name])
