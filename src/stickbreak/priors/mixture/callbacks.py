"""How the sampler reaches a kernel that isn't normal: through a pointer to a C function.

The function takes a location, a scale, the points, how many of them are exact values, how many
there are in all, an output as long as the points, and the origin and unit of their axis. It writes
the density at each exact value. At each interval's end, and those are sorted, it writes the CDF, or
minus the survival function above the location.
"""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.extending import intrinsic

from stickbreak.numerics.arrays import Array

_POINTER = types.CPointer(types.float64)
_PAIR = (types.float64, types.float64)
SIGNATURE = types.void(*_PAIR, _POINTER, types.int64, types.int64, _POINTER, *_PAIR)
_PROTOTYPE = ctypes.CFUNCTYPE(
    None,
    *[ctypes.c_double] * 2,
    ctypes.c_void_p,
    *[ctypes.c_int64] * 2,
    ctypes.c_void_p,
    *[ctypes.c_double] * 2,
)


@intrinsic  # type: ignore[untyped-decorator]
def call(
    _: Any,
    address: Any,
    location: Any,
    scale: Any,
    points: Any,
    exact: Any,
    out: Any,
    origin: Any,
    unit: Any,
) -> Any:
    """Call the function at an address, from compiled code."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> None:
        source = context.make_array(points)(context, builder, given[3])
        target = context.make_array(out)(context, builder, given[5])
        arguments = [
            given[1],
            given[2],
            source.data,
            given[4],
            source.nitems,
            target.data,
            *given[6:],
        ]
        function = ir.FunctionType(ir.VoidType(), [value.type for value in arguments])
        builder.call(builder.inttoptr(given[0], function.as_pointer()), arguments)

    return types.void(types.int64, *_PAIR, points, types.int64, out, *_PAIR), generate


class PythonCallback:
    """Writes `curves(location, scale)` to `out`, the one output that its chain ever passes."""

    def __init__(self, curves: Callable[[float, float], Array], out: Array) -> None:
        self.curves, self.out = curves, out
        self.failure: Exception | None = None  # compiled code can't pass one on, so it waits here
        self._pointer = _PROTOTYPE(self._write)
        self.address = ctypes.cast(self._pointer, ctypes.c_void_p).value

    def _write(self, location: float, scale: float, *_: Any) -> None:
        try:
            self.out[:] = np.nan if self.failure else self.curves(location, scale)
        except Exception as error:
            self.failure = error
