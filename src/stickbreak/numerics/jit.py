"""How numerical code is compiled. This is the only module that sets Numba's options."""

import contextlib
import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first call, release the GIL, and keep the machine code on disk if possible."""
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    if not numba.config.DISABLE_JIT:
        with contextlib.suppress(RuntimeError):  # nothing is writable: compile in each process
            compiled.enable_caching()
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


class _Announcer(event.Listener):  # type: ignore[misc]
    """Logs, once, that kernels are being compiled. The command shows it, as the wait is long."""

    said = False

    def on_start(self, started: Any) -> None:
        ours = started.data["dispatcher"].py_func.__module__.startswith("stickbreak.")
        if ours and not self.said:
            self.said = True
            logging.getLogger("stickbreak").info(
                "Compiling the sampler for this machine. Later runs start at once."
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())  # it isn't raised for code from the disk cache
