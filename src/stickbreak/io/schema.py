"""What a saved file may hold, and how files of earlier versions are brought up to date.

docs/format.md says what to do here when a stored class moves or its fields change.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

# Stored name: "module.Class" under stickbreak. A name stays for ever; the class may move.
CLASSES = {
    "Observations": "data.observations.Observations",
}

# UPGRADES[i] rewrites, in place, the JSON document of a version i + 1 file as version i + 2.
UPGRADES: list[Callable[[dict[str, Any]], None]] = []


def version() -> int:
    """The format version that this release writes."""
    return 1 + len(UPGRADES)


def stored_class(name: str) -> Any:
    """The class behind a stored name, imported only now that a file needs it."""
    module, _, attribute = CLASSES[name].rpartition(".")
    return getattr(import_module(f"stickbreak.{module}"), attribute)


def stored_name(cls: type) -> str | None:
    """The name under which a class is stored, or None if it isn't one of the listed classes."""
    place = f"{cls.__module__}.{cls.__qualname__}"
    return next((name for name, own in CLASSES.items() if f"stickbreak.{own}" == place), None)
