"""Numbers, notes and small tables as text and HTML. The first row of a table is its header."""

import html
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import numpy as np

from stickbreak.numerics.arrays import Array

Rows = Sequence[Sequence[str]]
Name = TypeVar("Name")

POWERS_OF_TEN = np.array([float(10**k) for k in range(23)])  # all that a float64 holds exactly
CHUNK = 2**15  # values whose temporary arrays stay in the processor's cache


def as_printed(values: Array) -> Array:
    """A column of float32 or float16 as the float64s that it prints as: float32(0.3) is 0.3."""
    if values.dtype.itemsize == 2:
        bits = values.astype(np.float16).view(np.uint16)
        seen, table = np.flatnonzero(np.bincount(bits)).astype(np.uint16), np.zeros(2**16)
        table[seen] = seen.view(np.float16).astype(str).astype(float)
        return table[bits]
    result = values.astype(float)
    for start in range(0, len(values), CHUNK):
        _shorten(result[start : start + CHUNK])
    return result


def _shorten(values: Array) -> None:
    """Round float32s in place to the fewest digits that identify them; text is 20 times slower."""
    rows = np.flatnonzero(np.isfinite(values) & (values != 0))
    exponents = np.floor(np.log10(abs(values[rows]))).astype(np.intp)
    # Beyond these sizes, the powers of ten that rounding needs aren't exact.
    if (extreme := (exponents < -14) | (exponents > 8)).any():
        values[rows[extreme]] = values[rows[extreme]].astype(np.float32).astype(str).astype(float)
        rows, exponents = rows[~extreme], exponents[~extreme]
    for digits in (6, 7, 8, 9):  # a float32 keeps any six digits, and nine identify it
        x, decimals = values[rows], digits - 1 - exponents
        up, down = POWERS_OF_TEN[np.maximum(decimals, 0)], POWERS_OF_TEN[np.maximum(-decimals, 0)]
        rounded = np.rint(x * up / down) * down / up
        found = rounded.astype(np.float32) == x
        values[rows] = np.where(found, rounded, x)
        rest = np.flatnonzero(~found)
        rows, exponents = rows[rest], exponents[rest]


def percent(level: float) -> str:
    return f"{100 * level:g}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def interval_text(value: float, low: float, high: float) -> tuple[str, str]:
    """A value and its interval, with as many digits as the interval's width justifies."""
    numbers = np.array([value, low, high], float)
    finite = numbers[np.isfinite(numbers)]
    width = np.ptp(finite) if len(finite) else 0.0
    if len(finite) and (finite == np.rint(finite)).all() and abs(finite).max() < 1e12:
        width = max(width, 10) if width else 0.0
    shown, start, stop = (_number(number, width) for number in numbers)
    return shown, f"{start} to {stop}"


def _number(number: float, width: float) -> str:
    if not np.isfinite(number) or number == 0 or width == 0:
        return f"{number + 0:.6g}"
    magnitude = int(np.floor(np.log10(abs(number))))
    digits = int(np.clip(magnitude - np.floor(np.log10(width)) + 2, 2 if number % 1 else 1, 12))
    if not -5 < magnitude < 12:
        return f"{number:.{digits - 1}e}"
    return f"{number:,.{max(0, digits - 1 - magnitude)}f}"


def text_table(rows: Rows) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
    )


def html_table(rows: Rows) -> str:
    def line(row: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row) + "</tr>"

    body = "".join(line(row, "td") for row in rows[1:])
    return f"<table><thead>{line(rows[0], 'th')}</thead><tbody>{body}</tbody></table>"


def text_notes(notes: Sequence[str]) -> list[str]:
    return [textwrap.fill(note, 96, subsequent_indent="  ") for note in notes]


def html_notes(notes: Sequence[str]) -> str:
    return "<ul>" + "".join(f"<li>{html.escape(note)}</li>" for note in notes) + "</ul>"


def shared_notes(
    notes: Mapping[Name, Sequence[str]], named: Callable[[list[str]], str] = ", ".join
) -> list[str]:
    """Several fits' notes: once if all of them have it, and otherwise with the fits' names."""
    owners: dict[str, list[str]] = {}
    for name, own in notes.items():
        for note in own:
            owners.setdefault(note, []).append(str(name))
    return [
        note if len(names) == len(notes) else f"{named(names)}: {note}"
        for note, names in owners.items()
    ]
