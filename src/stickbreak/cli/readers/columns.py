"""The columns that a command asks for, and the SQL that reads them from files of one shape."""

import difflib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

from duckdb import DuckDBPyConnection

from stickbreak.cli.readers import notation
from stickbreak.cli.readers.database import listed, quoted
from stickbreak.cli.readers.layout import folded
from stickbreak.cli.readers.notation import among, trimmed
from stickbreak.cli.readers.reading import Reading
from stickbreak.cli.readers.sources import Source

_SAMPLE_ROWS, _SAMPLE_CELLS = 1000, 30_000
_TOTALS = ("total", "totals", "subtotal", "sub-total", "grand total")
_SUMMARIES = ("sum", "mean", "average", "avg", "median", "summe", "gesamt", "totale", "totaal")


class Fate(IntEnum):
    """What becomes of a row."""

    KEPT = 0
    BLANK = 1
    OMITTED = 2
    TOTAL = 3
    MISSING = 4
    UNREADABLE = 5


@dataclass(frozen=True)
class Column:
    """A column by name, and how to read it.

    An "end" is a number that may be infinite, or missing if another end is not.
    A "side" is -1, 0 or 1 for cells such as
    <5, 5 and >5, and a "limit" is the number in such a cell. A "label" is text, and so is a "mark",
    which is put in lower case. A "cell" is text, left as it is.
    """

    name: str
    kind: Literal["number", "end", "limit", "side", "label", "mark", "cell"] = "number"


class Projection:
    """Files of one shape, and SQL for their columns. Number formats come from their first rows."""

    def __init__(
        self, connection: DuckDBPyConnection, sources: Sequence[Source], reading: Reading
    ) -> None:
        self.sources, self.reading, self.shape = sources, reading, sources[0].shape
        self.table = self.shape.sql([source.path for source in sources])
        places = range(len(self.shape.columns))
        cells = ", ".join("'0'" if i in self.shape.typed else _text(i) for i in places)
        limit = max(20, min(_SAMPLE_ROWS, _SAMPLE_CELLS // len(places)))
        rows = connection.sql(f"SELECT {cells} FROM {self.table} LIMIT {limit}").fetchall()
        self.sample = [[row[place] for row in rows] for place in places]
        self.numeric = [place for place in places if notation.mostly_numeric(self.sample[place])]
        self._lean = notation.lean([cell for place in self.numeric for cell in self.sample[place]])

    def place(self, name: str) -> int:
        """The position of the column `name`, which may be in another case or spacing."""
        columns, file = self.shape.columns, self.sources[0].name
        places = [i for i, column in enumerate(columns) if column == name]
        places = places or [i for i, column in enumerate(columns) if folded(column) == folded(name)]
        if len(places) > 1:
            raise ValueError(f"{file} has {len(places)} columns named {name!r}. Rename one.")
        if not places:
            near = difflib.get_close_matches(name, columns, 1)
            remedy = (
                f"Did you mean {near[0]!r}?" if near else "If those aren't names, give --header."
            )
            raise ValueError(f"{file} has no column {name!r}, only {shown(columns)}. {remedy}")
        return places[0]

    def notation(self, place: int) -> notation.Notation:
        semicolons = self.shape.delimiter == ";"
        return notation.choose_notation(self.sample[place], self._lean, semicolons, self.reading)

    def select(self, columns: Sequence[Column], table: str | None = None) -> str:
        """A query for v0, v1, ... (the `columns`), `fate`, and `culprit`, the column to blame."""
        places = [self.place(column.name) for column in columns]
        values = [self._value(column, place) for column, place in zip(columns, places, strict=True)]
        ends = [f"isfinite(v{i})" for i, column in enumerate(columns) if column.kind == "end"]
        checked = [
            (self._fate(column, place, f"v{index}", " OR ".join(ends)), place)
            for index, (column, place) in enumerate(zip(columns, places, strict=True))
            if column.kind not in ("side", "cell")
        ]
        verdicts = [f"{fate} AS f{index}" for index, (fate, _) in enumerate(checked)]
        fates = [f"f{index}" for index in range(len(checked))]
        blame = " ".join(f"WHEN f{i} THEN {place}" for i, (_, place) in enumerate(checked))
        inner = ", ".join(f"{value} AS v{index}" for index, value in enumerate(values))
        return (
            f"SELECT *, {self._row_fate(fates)} AS fate, CASE fate {blame} END AS culprit FROM "
            f"(SELECT *, {', '.join(verdicts)} FROM (SELECT *, {inner} FROM {table or self.table}))"
        )

    def _value(self, column: Column, place: int) -> str:
        cell = _text(place)
        if column.kind == "cell":
            return cell
        if column.kind == "label":
            return f"nfc_normalize({trimmed(cell)})"
        if column.kind == "mark":
            return f"lower({trimmed(cell)})"
        if column.kind == "side":
            starts = f"left({trimmed(cell)}, 1) IN"
            above, below = listed(notation.ABOVE), listed(notation.BELOW)
            return f"({starts} {above})::INT - ({starts} {below})::INT"
        if place in self.shape.typed:
            return f"c{place}::DOUBLE"
        if column.kind == "limit":
            sign = quoted(rf"^\s*[{notation.BELOW}{notation.ABOVE}]=?")
            cell = f"regexp_replace({cell}, {sign}, '')"
        return self.notation(place).sql(cell, self.reading.unit or ())

    def _fate(self, column: Column, place: int, value: str, some_end: str) -> str:
        cell, cases = _text(place), []
        if self.reading.omit:
            omitted = among(cell, self.reading.omit)
            if column.kind not in ("label", "mark"):  # -999 stands for -999.0 too
                texts = listed(self.reading.omit)
                omitted += f" OR {value} IN [try_cast(text AS DOUBLE) FOR text IN {texts}]"
            cases.append((omitted, Fate.OMITTED))
        if column.kind == "label":  # NA may be North America, and None a treatment
            cases.append((f"{value} = ''", Fate.MISSING))
        elif column.kind == "mark":
            cases.append((among(cell, notation.MISSING), Fate.MISSING))
        else:
            absent = among(cell, notation.MISSING)
            if place in self.shape.typed:
                absent = f"{value} IS NULL OR isnan({value})"
            cases.append((f"isfinite({value})", Fate.KEPT))
            if column.kind == "end":
                cases.append((f"isinf({value}) OR (({absent}) AND ({some_end}))", Fate.KEPT))
            cases += [(absent, Fate.MISSING), ("true", Fate.UNREADABLE)]
        return _case(cases, Fate.KEPT)

    def _row_fate(self, fates: Sequence[str]) -> str:
        worst = f"greatest({', '.join(fates)})"
        cases = [(f"{Fate.OMITTED:d} IN ({', '.join(fates)})", Fate.OMITTED)]
        if self.shape.delimiter is None:
            return _case(cases, worst) if self.reading.omit else worst
        everything = f"concat({', '.join(f'c{i}' for i in range(len(self.shape.columns)))})"
        blank = f"CASE WHEN {worst} = {Fate.MISSING:d} THEN {trimmed(everything)} = '' END"
        cases.append((blank, Fate.BLANK))
        if self.reading.totals != "keep":
            cases += [(self._is_total(place), Fate.TOTAL) for place in self._stubs()]
        return _case(cases, worst)

    def _stubs(self) -> list[int]:
        """Where a row of totals would have its label: the first column, and the first of text."""
        texts = [i for i, cells in enumerate(self.sample) if i not in self.numeric and any(cells)]
        return sorted({0, *texts[:1]})

    def _is_total(self, place: int) -> str:
        seen = Counter(cell.strip().lower() for cell in self.sample[place])
        # A word that repeats, such as the rating "average", is a category.
        words = [*_TOTALS, *(word for word in _SUMMARIES if seen[word] <= 1)]
        pattern = rf"(?i)\s*({'|'.join(words)}|.+ total)\s*:?\s*"
        return f"regexp_full_match(c{place}, {quoted(pattern)})"


def shown(names: Sequence[str], most: int = 12) -> str:
    """Names for a message."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(repr(name[:60]) for name in names[:most]) + rest


def _text(place: int) -> str:
    return f"coalesce(c{place}::VARCHAR, '')"


def _case(cases: Sequence[tuple[str, Fate]], otherwise: Fate | str) -> str:
    branches = " ".join(f"WHEN {condition} THEN {fate:d}" for condition, fate in cases)
    return f"CASE {branches} ELSE {otherwise} END"
