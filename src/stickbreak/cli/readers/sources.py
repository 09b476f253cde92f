"""Users' files as tables that DuckDB can scan.

Parquet, JSON and large delimited files are scanned where they lie. Workbooks, and text that may
have been typed by hand, are first copied to a regular CSV file with one record for each row.
"""

import csv
import glob
import gzip
import os
import re
import secrets
import shutil
import sys
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

from duckdb import DuckDBPyConnection

from stickbreak.cli.readers import layout
from stickbreak.cli.readers.database import file_list, quoted
from stickbreak.cli.readers.reading import Format, Reading
from stickbreak.cli.readers.workbook import read_sheet

COPIED_BYTES = 4_000_000  # copying takes about a second for this much
_LONGEST_LINE = 2_000_000
_FORMATS: dict[str, Format] = {
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], "json"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "workbook"),
}
_NUMERIC_TYPE = re.compile(r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|FLOAT|DOUBLE|DECIMAL\(.*\)")


@dataclass(frozen=True)
class Shape:
    """How DuckDB reads a file. Files of one shape are scanned together."""

    function: str
    options: str
    columns: tuple[str, ...]
    typed: frozenset[int] = frozenset()  # the columns that hold numbers, not text
    delimiter: str | None = None  # None for the formats that people don't edit

    def sql(self, paths: Sequence[Path]) -> str:
        """A FROM clause whose columns are c0, c1, ..."""
        files = file_list(paths)
        places = ", ".join(f"c{place}" for place in range(len(self.columns)))
        return f"{self.function}({files}{self.options}) AS source({places})"


@dataclass(frozen=True)
class Source:
    """One file: its `name` for messages, and the number of the first row that `path` holds."""

    name: str
    path: Path
    shape: Shape
    first_row: int = 1
    notes: list[str] = field(default_factory=list)


def display_name(file: str) -> str:
    return "standard input" if file == "-" else file


def expand(files: Sequence[str]) -> list[str]:
    """The files that the arguments name, with patterns expanded and "-" for standard input."""
    paths: list[str] = []
    for file in files:
        if "://" in file:
            raise ValueError(f"{file} is a URL. Only local files are read: download it first.")
        if os.path.isdir(file):
            raise ValueError(f"{file} is a folder. Name its files, as in '{Path(file)}/*.csv'.")
        if file == "-" or os.path.exists(file):
            paths.append(file)
        elif matches := sorted(filter(os.path.isfile, glob.glob(file, recursive=True))):
            paths += matches
        else:
            raise ValueError(f"There is no file {file}. Check the name and the folder.")
    return paths


@dataclass(frozen=True)
class Opener:
    """Opens files as sources. The `wanted` names help to find the sheet and the header."""

    connection: DuckDBPyConnection
    scratch: Path
    reading: Reading
    wanted: Sequence[str]
    copy_all: bool

    def open(self, file: str) -> Source:
        name, path = display_name(file), Path(file)
        zipped = path.suffix.lower() == ".gz"
        suffix = Path(path.stem if zipped else path.name).suffix.lower()
        kind = self.reading.format or _FORMATS.get(suffix, "text")
        if file == "-" or not path.is_file():
            path = self._spooled(file)
        if path.stat().st_size == 0:
            raise ValueError(f"{name} is empty.")
        compression = f", compression = '{'gzip' if zipped else 'uncompressed'}'"
        if kind == "parquet":
            return self._parquet(name, path)
        if kind == "json":
            return self._json(name, path, compression)
        if kind == "workbook":
            rows, notes = read_sheet(name, path, self.wanted, self.reading)
            return self._copy(name, iter(rows), ",", notes)
        try:
            return self._text(name, path, zipped, compression)
        except UnicodeError as error:
            raise ValueError(
                f"{name} is not {self.reading.encoding or 'UTF-8'} text. Give its --encoding: "
                "Windows often saves as cp1252, and Excel's 'Unicode text' is utf-16. "
                "If it is not text at all, give its --format."
            ) from error
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(f"{name} is not a whole gzip file: {error}.") from error

    def _spooled(self, pipe: str) -> Path:
        """A copy of what comes through a pipe, which can be read only once."""
        path = self.scratch / f"pipe-{zlib.crc32(os.fsencode(pipe))}"
        if not path.exists():
            with (
                sys.stdin.buffer if pipe == "-" else open(pipe, "rb") as stream,
                path.open("wb") as to,
            ):
                shutil.copyfileobj(stream, to)
        return path

    def _describe(self, table: str) -> dict[str, str]:
        return {row[0]: row[1] for row in self.connection.sql(f"DESCRIBE FROM {table}").fetchall()}

    def _parquet(self, name: str, path: Path) -> Source:
        types = self._describe(f"read_parquet({file_list([path])})")
        typed = (i for i, kind in enumerate(types.values()) if _NUMERIC_TYPE.fullmatch(kind))
        # Without union_by_name, later files would be cast to the types of the first.
        shape = Shape("read_parquet", ", union_by_name = true", tuple(types), frozenset(typed))
        return Source(name, path, shape)

    def _json(self, name: str, path: Path, compression: str) -> Source:
        """Every value is read as text, since types guessed from the first records could round."""
        keys = self._describe(f"read_json({file_list([path])}{compression})")
        options = f"{compression}, format = 'auto', records = 'auto', columns = {_texts(keys)}"
        return Source(name, path, Shape("read_json", options, tuple(keys)))

    def _text(self, name: str, path: Path, zipped: bool, compression: str) -> Source:
        encoding = self.reading.encoding or "utf-8"
        try:
            "".encode(encoding)
        except LookupError:
            raise ValueError(f"--encoding {encoding!r} is unknown. Try cp1252 or utf-16.") from None
        csv.field_size_limit(_LONGEST_LINE)
        with (gzip.open if zipped else open)(path, "rt", encoding=encoding) as text:
            lines = list(islice(text, layout.HEAD_ROWS + (self.reading.header or 0)))
            lines[:1] = [line.removeprefix("\ufeff") for line in lines[:1]]
            delimiter = layout.find_delimiter(lines, self.reading)
            rows = _numbered_errors(name, layout.split(chain(lines, text), delimiter))
            small = path.stat().st_size <= COPIED_BYTES or len(lines) < layout.HEAD_ROWS
            if small or self.copy_all or self.reading.encoding or delimiter == " ":
                return self._copy(name, rows, delimiter, [])
            _, header, columns, notes = self._find_table(name, rows)
        options = _csv_options(len(columns), delimiter, header) + compression
        shape = Shape("read_csv", options, tuple(columns), delimiter=delimiter)
        return Source(name, path, shape, header + 1, notes)

    def _find_table(
        self, name: str, rows: Iterator[layout.Row]
    ) -> tuple[list[layout.Row], int, list[str], list[str]]:
        """The first rows, the header's number, the columns, and a note on what lies above."""
        head = list(islice(rows, layout.HEAD_ROWS + (self.reading.header or 0)))
        header = layout.find_header(head, self.wanted, self.reading)
        columns = layout.column_names(head, header)
        if not columns:
            raise ValueError(f"{name} holds no table{f' at row {header}' if header else ''}.")
        titled = header > 1 and any(map(layout.filled, head[: header - 1]))
        notes = [f"The header is row {header}; what is above it was skipped."] if titled else []
        return head, header, columns, notes

    def _copy(
        self, name: str, rows: Iterator[layout.Row], delimiter: str, notes: list[str]
    ) -> Source:
        head, header, columns, titles = self._find_table(name, rows)
        body = chain(head[header:], rows)
        if not header and sum(map(bool, map(layout.filled, head))) == 1:  # a list on one line
            body = chain(([cell] for row in head for cell in row[: layout.filled(row)]), rows)
            columns = columns[:1]
        width, path = len(columns), self.scratch / f"{secrets.token_hex(8)}.csv"
        with path.open("w", encoding="utf-8", newline="") as copy:
            writer = csv.writer(copy, lineterminator="\n", quoting=csv.QUOTE_ALL)
            for number, row in enumerate(body, header + 1):
                if len(row) != width:
                    if layout.filled(row) > width:
                        raise ValueError(
                            f"{name}, row {number} has {layout.filled(row)} fields, but the table "
                            f"has {width} columns. Name every column, and put quotes around cells "
                            "that hold the delimiter; or give --header or --delimiter."
                        )
                    row = (row + [""] * width)[:width]
                writer.writerow(row)
        shape = Shape("read_csv", _csv_options(width, ",", 0), tuple(columns), delimiter=delimiter)
        return Source(name, path, shape, header + 1, notes + titles)


def _numbered_errors(name: str, rows: Iterator[layout.Row]) -> Iterator[layout.Row]:
    number = 0
    try:
        for number, row in enumerate(rows, 1):  # noqa: B007 (the handler reads it)
            yield row
    except csv.Error as error:
        raise ValueError(f"{name}, row {number + 1} has a stray quote ({error}).") from error


def _texts(names: Iterable[str]) -> str:
    return "{" + ", ".join(f"{quoted(name)}: 'VARCHAR'" for name in names) + "}"


def _csv_options(width: int, delimiter: str, skip: int) -> str:
    columns = _texts(f"c{place}" for place in range(width))
    return (
        f", auto_detect = false, header = false, skip = {skip}, columns = {columns}"
        f""", delim = {quoted(delimiter)}, quote = '"', escape = '"', hive_partitioning = false"""
    )
