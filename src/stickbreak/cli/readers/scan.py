"""One query over all of a user's files, and the account of the rows that it read and left out."""

import tempfile
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import duckdb

from stickbreak.cli.readers import notation
from stickbreak.cli.readers.columns import Column, Fate, Projection, shown
from stickbreak.cli.readers.database import connect
from stickbreak.cli.readers.reading import Reading
from stickbreak.cli.readers.sources import Opener, Shape, Source, display_name, expand
from stickbreak.numerics.executors import executor_for
from stickbreak.numerics.text import counted

Result = TypeVar("Result")

TOTALS_REMEDY = "Give --totals omit to leave it out, or --totals keep if it is data."
_REASONS = {
    Fate.BLANK: "blank",
    Fate.OMITTED: "omitted as asked",
    Fate.TOTAL: "totals",
    Fate.MISSING: "missing",
}


@dataclass(frozen=True)
class Account:
    """The rows below the header, those left out by reason, and what was assumed."""

    rows_read: int
    left_out: dict[str, int]
    notes: tuple[str, ...]

    def __str__(self) -> str:
        counts = ", ".join(f"{count:,} {reason}" for reason, count in self.left_out.items())
        left_out = f"{sum(self.left_out.values()):,} left out" + (f" ({counts})" if counts else "")
        rows = counted(self.rows_read, "row")
        return " ".join([f"{rows} read, {left_out}.", *self.notes])


class Scan:
    """The opened files. Columns are found by name in each, so their order may differ."""

    def __init__(self, opener: Opener, paths: Sequence[str]) -> None:
        self.connection, self.reading, self.paths = opener.connection, opener.reading, paths
        alike: dict[Shape, list[Source]] = defaultdict(list)
        for path in paths:
            source = opener.open(path)
            alike[source.shape].append(source)
        self.parts = [Projection(self.connection, files, self.reading) for files in alike.values()]
        self.name = _called(paths)

    @property
    def may_have_totals(self) -> bool:
        return self.parts[-1].shape.delimiter is not None and self.reading.totals != "keep"

    def spelled(self, name: str) -> str:
        """The column `name` as the file spells it."""
        return self.parts[0].shape.columns[self.parts[0].place(name)]

    def numeric_columns(self, besides: Sequence[str]) -> list[str]:
        part = self.parts[0]
        taken = {part.place(name) for name in besides}
        names = [part.shape.columns[place] for place in part.numeric if place not in taken]
        if not any(map(any, part.sample)):
            raise ValueError(f"{self.name} has no rows of data.")
        if not names:
            others = f" besides {shown(besides)}" * bool(part.numeric)
            raise ValueError(
                f"{self.name} has no column of numbers{others}, among {shown(part.shape.columns)}. "
                "If those aren't its columns, give --header, --delimiter or --format."
            )
        return names

    def has_more_rows_than(self, limit: int) -> bool:
        rows = " UNION ALL ".join(f"SELECT 1 FROM {part.table}" for part in self.parts)
        return bool(self.connection.sql(f"{rows} LIMIT 1 OFFSET {limit}").fetchall())

    def query(self, columns: Sequence[Column]) -> str:
        """SQL for every row's `fate` and v0, v1, ..., the values of the `columns`."""
        values = ", ".join(f"v{index}" for index in range(len(columns)))
        parts = (f"SELECT fate, {values} FROM ({part.select(columns)})" for part in self.parts)
        return " UNION ALL ".join(parts)

    def account(
        self, columns: Sequence[Column], fates: Mapping[int, int], censorable: bool = False
    ) -> Account:
        """The account of the rows, given how many met each fate; or an error at a refused row."""
        refused = [Fate.UNREADABLE]
        refused += [Fate.TOTAL] * (self.reading.totals == "raise")
        refused += [Fate.MISSING] * (self.reading.missing == "raise")
        for fate in refused:
            if fates.get(fate):
                raise ValueError(self._complaint(columns, fate, fates[fate], censorable))
        left_out = {reason: fates[fate] for fate, reason in _REASONS.items() if fates.get(fate)}
        account = Account(sum(fates.values()), left_out, self._notes(columns))
        if not fates.get(Fate.KEPT):
            raise ValueError(f"{self.name} has no rows of data: {account}")
        return account

    def locate(
        self, columns: Sequence[Column], fate: Fate, skip: int = 0
    ) -> tuple[str, str | None, str]:
        """Of the first row with this `fate`, after `skip` such: where, which column, its cell."""
        for part in self.parts:
            cells = ", ".join(f"c{place}::VARCHAR" for place in range(len(part.shape.columns)))
            for source in part.sources:
                table = (
                    f"(SELECT *, row_number() OVER () AS row FROM {part.shape.sql([source.path])})"
                )
                rows = f"FROM ({part.select(columns, table)}) WHERE fate = {fate:d}"
                query = f"SELECT row, culprit, [{cells}][culprit + 1] {rows} LIMIT 1 OFFSET {skip}"
                for row, culprit, cell in self.connection.sql(query).fetchall():
                    column = None if culprit is None else part.shape.columns[culprit]
                    return f"{source.name}, row {source.first_row + row - 1}", column, cell or ""
                if skip:
                    skip -= self.connection.sql(f"SELECT count(*) {rows}").fetchall()[0][0]
        raise ValueError(f"{self.name} changed while it was being read. Run the command again.")

    def _complaint(
        self, columns: Sequence[Column], fate: Fate, count: int, censorable: bool
    ) -> str:
        where, column, cell = self.locate(columns, fate)
        more = f" (the first of {count:,} such rows)" if count > 1 else ""
        if fate == Fate.TOTAL:
            return f"{where}{more} is labelled as a total or an average. {TOTALS_REMEDY}"
        where = f"{where}, column {column!r}{more}"
        if fate == Fate.MISSING:
            spelling = f" ({cell.strip()!r})" if cell.strip() else ""
            return f"{where}: the value is missing{spelling}. Give --missing omit to leave it out."
        return f"{where}: {cell[:60]!r} {notation.explain(cell[:60], censorable)}"

    def _notes(self, columns: Sequence[Column]) -> tuple[str, ...]:
        notes = []
        for part in self.parts:
            notes += [note for source in part.sources for note in source.notes]
            for column in columns:
                place = part.place(column.name)
                marked = any("," in cell or "." in cell for cell in part.sample[place])
                if column.kind in ("number", "end", "limit") and marked:
                    said = part.notation(place).description
                    notes += [f"In {part.shape.columns[place]!r}, {said}."] if said else []
        return tuple(dict.fromkeys(notes))


def _called(paths: Sequence[str]) -> str:
    return display_name(paths[0]) + f" and {len(paths) - 1:,} more" * (len(paths) > 1)


def scan_files(
    files: Sequence[str], reading: Reading, wanted: Sequence[str], work: Callable[[Scan], Result]
) -> Result:
    """What `work` makes of the files, which should hold the columns `wanted`."""
    paths = expand(files)
    with (
        tempfile.TemporaryDirectory() as scratch,
        connect(Path(scratch)) as connection,
        executor_for(None) as threads,
    ):

        def attempt(copy_all: bool) -> Result:
            opener = Opener(connection, Path(scratch), reading, wanted, copy_all)
            # DuckDB answers Ctrl-C only when its workers finish, so this thread stays free.
            return threads.submit(lambda: work(Scan(opener, paths))).result()

        try:
            try:
                return attempt(copy_all=False)
            except duckdb.Error as error:
                if "CSV" not in str(error):
                    raise
                # A large file is ragged somewhere: the slow way reads it, or names the row.
                return attempt(copy_all=True)
        except duckdb.Error as error:
            cause = str(error).partition("\n")[0].partition("Error: ")[2]
            raise ValueError(f"Can't read {_called(paths)}: {cause}") from error
        finally:
            connection.interrupt()  # after Ctrl-C, closing would wait for the query to end
