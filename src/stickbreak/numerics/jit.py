"""How numerical code is compiled. Only this module sets Numba's options or uses its internals."""

import contextlib
import functools
import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache, NullCache

Function = TypeVar("Function", bound=Callable[..., Any])

_NOT_KEPT = (
    "The compiled sampler can't be kept on disk, so each run compiles it. "
    "Set NUMBA_CACHE_DIR to a folder that can be written."
)


def kernel(function: Function) -> Function:
    """Compile on first call, release the GIL, and keep the machine code on disk if possible."""
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    if not numba.config.DISABLE_JIT:
        try:
            compiled._cache = _DiskCache(function)  # as `cache=True` does with Numba's own class
        except RuntimeError:  # no folder is writable
            compiled._cache = _NoCache()
    return cast(Function, compiled)


def routine(function: Function) -> Function:
    """Compile a function that only compiled code calls and that allocates nothing."""
    compiler = numba.njit(
        error_model="numpy",
        fastmath={"contract", "reassoc"},  # sums may be reordered; infinities and NaN are kept
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
        _nrt=False,
    )
    return cast(Function, compiler(function))


def inlined(function: Function) -> Function:
    """A part of one routine. Compiled apart, all that it calls would be optimised once more."""
    return cast(Function, numba.njit(inline="always")(function))


class _DiskCache(FunctionCache):  # type: ignore[misc]
    """Numba's cache as a mere speed-up: if it is damaged or the disk is full, compile and go on."""

    def load_overload(self, sig: object, target_context: object) -> object:
        try:
            code = super().load_overload(sig, target_context)
        except Exception:  # a damaged pickle can raise anything
            code = None
            with contextlib.suppress(OSError):
                self.flush()  # a new index, so that the code can be saved again
        if code is None:
            _say_once("Compiling the sampler for this machine. Later runs start at once.")
        return code

    def save_overload(self, sig: object, data: object) -> None:
        try:
            super().save_overload(sig, data)
        except Exception:  # saving reads the index too, which may be damaged and read-only
            _say_once(_NOT_KEPT)


class _NoCache(NullCache):  # type: ignore[misc]
    def load_overload(self, sig: object, target_context: object) -> None:
        _say_once(_NOT_KEPT)


@functools.cache
def _say_once(message: str) -> None:
    """Log why a run is slow. The command shows it; the library is silent by default."""
    logging.getLogger("stickbreak").info(message)
