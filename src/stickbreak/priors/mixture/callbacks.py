"""How compiled code calls a kernel that isn't normal: through a pointer to a C function.

The function takes a location, a scale, the points, how many of them are exact values, how many
there are in all, an output as long as the points, and the origin and unit of their axis. It writes
the density at each exact value. At each interval's end, and those are sorted, it writes the CDF, or
minus the survival function above the location.

A pointer is just an integer to Numba, so one cached sampler serves all kernels. This is the only
file of the family that uses Numba's low-level interfaces.
"""

import ctypes
import functools
from collections.abc import Callable
from ctypes import c_double, c_int64, c_void_p
from typing import Any, TypeAlias

import numba
import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.extending import get_cython_function_address, intrinsic

from stickbreak.numerics.arrays import Array

Curves: TypeAlias = Callable[[float, float], Array]  # that output, from a location and a scale
Callback: TypeAlias = Callable[[float, float, Array, int, int, Array, float, float], None]

_POINTER = types.CPointer(types.float64)
_PAIR = (types.float64, types.float64)
_SIGNATURE = types.void(*_PAIR, _POINTER, types.int64, types.int64, _POINTER, *_PAIR)
PROTOTYPE = ctypes.CFUNCTYPE(
    None, c_double, c_double, c_void_p, c_int64, c_int64, c_void_p, c_double, c_double
)


@intrinsic  # type: ignore[untyped-decorator]
def call(
    _: object,
    address: types.Type,
    location: types.Type,
    scale: types.Type,
    points: types.Type,
    exact: types.Type,
    out: types.Type,
    origin: types.Type,
    unit: types.Type,
) -> object:
    """Call the function at an address, from compiled code."""

    def generate(context: Any, builder: ir.IRBuilder, _: object, given: list[ir.Value]) -> None:
        source = context.make_array(points)(context, builder, given[3])
        target = context.make_array(out)(context, builder, given[5])
        arguments = [*given[1:3], source.data, given[4], source.nitems, target.data, *given[6:]]
        function = ir.FunctionType(ir.VoidType(), [value.type for value in arguments])
        builder.call(builder.inttoptr(given[0], function.as_pointer()), arguments)

    return types.void(types.int64, *_PAIR, points, types.int64, out, *_PAIR), generate


def compiled_address(callback: Callback) -> int:
    """Compile a callback. Its address stays valid for as long as the process runs."""
    return int(_compiled(callback).address)


@functools.cache
def _compiled(callback: Callback) -> Any:
    return numba.cfunc(_SIGNATURE, error_model="numpy")(callback)


def special_function(name: str) -> Callable[[float, float, int], float]:
    """One of SciPy's, for a compiled callback. Cython adds the last argument, which is to be 0."""
    prototype = ctypes.CFUNCTYPE(c_double, c_double, c_double, ctypes.c_int)
    return prototype(get_cython_function_address("scipy.special.cython_special", name))


class PythonCallback:
    """Writes `curves(location, scale)` to `out`, the one output that its chain ever passes."""

    def __init__(self, curves: Curves, out: Array) -> None:
        self.curves, self.out = curves, out
        self.failure: Exception | None = None  # compiled code can't pass one on, so it waits here
        self._pointer = PROTOTYPE(self._write)
        self.address = ctypes.cast(self._pointer, c_void_p).value or 0

    def _write(self, location: float, scale: float, *_: object) -> None:
        try:
            self.out[:] = np.nan if self.failure else self.curves(location, scale)
        except Exception as error:
            self.failure = error
