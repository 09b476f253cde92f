"""Elementary functions without branches or library calls, so that loops over them use SIMD."""

import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from scipy import special

Function = TypeVar("Function", bound=Callable[..., Any])

LOG_2 = math.log(2)
LOG_ROOT_2PI = math.log(2 * math.pi) / 2


def routine(function: Function) -> Function:
    """Compile a part of the sampler that only compiled code calls and that allocates nothing."""
    compiler = numba.njit(
        error_model="numpy",
        fastmath={"contract", "reassoc"},  # sums may be reordered; infinities and NaN are kept
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
        _nrt=False,
    )
    return cast(Function, compiler(function))


def _scaled_tail(t: Any) -> Any:
    return special.erfcx((4 / t - 4) / math.sqrt(2)) / (2 * t)


# Coefficients, highest power first. Each series is good to about 12 digits where it is used.
_EXP = np.array([1 / math.factorial(k) for k in range(11, -1, -1)])
_ATANH = 2 / np.arange(17.0, 0.0, -2.0)
_TAIL = np.polynomial.Chebyshev.interpolate(_scaled_tail, 16, domain=(0.095, 1.0))
_TAIL_POWERS = _TAIL.convert(kind=np.polynomial.Polynomial).coef[::-1].copy()
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


@routine
def exp(x: float, floor: float) -> float:
    """exp(max(x, floor)), within ±708."""
    x = x if x > floor else floor
    power = math.floor(x * (1 / LOG_2) + 0.5)
    rest = x - power * LOG_2
    total = 0.0
    for i in range(len(_EXP)):
        total = total * rest + _EXP[i]
    return total * float(np.int64((power + 1023) << 52).view(np.float64))


@routine
def log(x: float) -> float:
    """log(x) for positive, finite x."""
    bits = np.float64(x).view(np.int64)
    power = (bits - _ROOT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (power << 52)).view(np.float64)
    ratio = (mantissa - 1) / (mantissa + 1)
    total = 0.0
    for i in range(len(_ATANH)):
        total = total * (ratio * ratio) + _ATANH[i]
    return float(power * LOG_2 + ratio * total)


@routine
def normal_tail(z: float, floor: float) -> float:
    """Φ(−|z|), to full relative precision until −z²/2 meets the floor."""
    t = 4 / (4 + abs(z))
    total = 0.0
    for i in range(len(_TAIL_POWERS)):
        total = total * t + _TAIL_POWERS[i]
    return exp(-z * z / 2, floor) * (t * total)
