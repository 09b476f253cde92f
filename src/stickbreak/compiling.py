"""Log, once, that kernels are being compiled. The command shows it, as the wait is seconds long."""

import logging
from typing import Any

from numba.core import event


class _Announcer(event.Listener):  # type: ignore[misc]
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


def announce() -> None:
    event.register("numba:compile", _Announcer())  # it isn't raised for code from the disk cache
