"""A tree of frozen dataclasses as JSON plus arrays, and back. docs/format.md has the grammar."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from stickbreak.numerics.arrays import Array
from stickbreak.storage import schema


class Encoder:
    """Collects `objects` and `arrays`. Whatever is used in several places is stored once."""

    def __init__(self) -> None:
        self.objects: list[dict[str, Any]] = []
        self.arrays: list[Array] = []
        self._seen: dict[int, tuple[object, Any]] = {}  # holds each object, so no id is reused

    def encode(self, value: Any, where: str) -> Any:
        """The JSON for `value`; `where` is its attribute path, for error messages."""
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if type(value) in (tuple, list):
            items = [self.encode(item, f"{where}[{i}]") for i, item in enumerate(value)]
            return {"list": items} if isinstance(value, list) else items
        if type(value) is dict:
            pairs = [
                [self.encode(key, where), self.encode(item, f"{where}[{key!r}]")]
                for key, item in value.items()
            ]
            return {"dict": pairs}
        if id(value) not in self._seen:
            self._seen[id(value)] = value, self._store(value, where)
        return self._seen[id(value)][1]

    def _store(self, value: Any, where: str) -> dict[str, int]:
        if type(value) is np.ndarray and not value.dtype.hasobject:
            self.arrays.append(value)
            return {"array": len(self.arrays) - 1}
        self.objects.append(self._record(value, where))
        return {"object": len(self.objects) - 1}

    def _record(self, value: Any, where: str) -> dict[str, Any]:
        if name := schema.stored_name(type(value)):
            fields = {
                field: self.encode(getattr(value, field), f"{where}.{field}")
                for field in stored_fields(type(value))
            }
            return {"class": name, "fields": fields}
        if type(value).__module__.startswith("scipy.stats."):
            from stickbreak.storage.scipy_recipes import recipe

            if parts := recipe(value):
                return {"scipy": self.encode(parts, where)}
        culprit = getattr(value, "__name__", type(value).__name__)
        raise TypeError(
            f"Can't save {where}: {culprit} is code, and a saved file holds only data. Use a "
            "built-in kernel, one of SciPy's named distributions, or a sequence of numbers in "
            "place of a function; or keep this posterior with pickle."
        )


def stored_fields(cls: Any) -> list[str]:
    """The constructor's arguments; whatever a class derives from them is derived again."""
    return [field.name for field in dataclasses.fields(cls) if field.init]


def decode(document: Mapping[str, Any], arrays: Sequence[Array]) -> Any:
    """The root of a document. An object can refer only to earlier ones, so there are no cycles."""
    objects: list[Any] = []

    def value(node: Any) -> Any:
        match node:
            case list():
                return tuple(value(item) for item in node)
            case {"list": items}:
                return [value(item) for item in items]
            case {"dict": pairs}:
                return {value(key): value(item) for key, item in pairs}
            case {"float": text}:
                return float(text)
            case {"array": index}:
                return arrays[index]
            case {"object": index}:
                return objects[index]
            case dict():
                raise ValueError(f"unknown kind of value {list(node)}")
        return node

    for record in document["objects"]:
        if "scipy" in record:
            from stickbreak.storage.scipy_recipes import build

            objects.append(build(*value(record["scipy"])))
        elif record["class"] in schema.CLASSES:
            fields = {name: value(node) for name, node in record["fields"].items()}
            objects.append(schema.stored_class(record["class"])(**fields))
        else:
            raise ValueError(f"unknown class {record['class']!r}")
    return value(document["root"])
