"""The one way that numerical kernels are compiled."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from stickbreak import compiling

compiling.announce()

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first call, release the GIL, and keep the machine code on disk if possible."""
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    if not numba.config.DISABLE_JIT:
        with contextlib.suppress(RuntimeError):  # nothing is writable: compile in each process
            compiled.enable_caching()
    return cast(Function, compiled)
