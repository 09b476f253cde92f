"""What commands print. Users' text never acts on the terminal, and JSON is always valid."""

import json
import math
import re
import sys
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TextIO


def say(text: str = "", file: TextIO | None = None) -> None:
    """Print `text`, with control characters and what the terminal can't encode as escapes."""
    file = file or sys.stdout
    lines = "\n".join(map(_inert, text.split("\n")))
    encoding = file.encoding or "utf-8"
    print(lines.encode(encoding, "backslashreplace").decode(encoding), file=file)


def in_flags(message: str) -> str:
    """A message of the library, with its remedies as the command spells them."""
    message = re.sub(r"\bsb\.(\w+)\(\)", r"--prior \1", message)
    message = re.sub(
        r"(?<= )(draws|chains|support|resolution|counts|weights)=(?=[\s.,]|$)", r"--\1", message
    )
    return message.replace(" resolution=0", " --resolution 0")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns: the first to the left, the others to the right."""
    from rich.cells import cell_len

    table = [[_inert(_cell(value)) for value in row] for row in [header, *rows]]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    for first, *rest in table:
        cells = [first + " " * (widths[0] - cell_len(first))]
        cells += [
            " " * (w - cell_len(cell)) + cell for cell, w in zip(rest, widths[1:], strict=True)
        ]
        say("  ".join(cells).rstrip())


def print_json(result: object) -> None:
    """Print `result`, with infinities as the strings "Infinity" and "-Infinity", NaN as null."""
    print(json.dumps(_plain(result), indent=2, allow_nan=False))


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else json.dumps(value)
    return value


def _cell(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _inert(text: str) -> str:
    return "".join(
        repr(each)[1:-1] if unicodedata.category(each) == "Cc" else each for each in text
    )
