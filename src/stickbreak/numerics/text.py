"""Numbers, notes and small tables as text and HTML. The first row of a table is its header."""

import html
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

Rows = Sequence[Sequence[str]]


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
    notes: Mapping[Any, Sequence[str]], named: Callable[[list[str]], str] = ", ".join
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
