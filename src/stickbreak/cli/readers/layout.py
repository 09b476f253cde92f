"""Where the table is in a text file or a sheet: its delimiter, its header and its columns."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from stickbreak.cli.readers.notation import COMMA, MISSING, POINT, looks_numeric, mostly_numeric
from stickbreak.cli.readers.reading import Reading

Row = list[str]

HEAD_ROWS = 200
_NO_DELIMITER = "\x1f"  # for a file of one column, whose commas and spaces are inside numbers


def split(lines: Iterable[str], delimiter: str, strict: bool = True) -> Iterator[Row]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def filled(row: Row) -> int:
    """The number of cells up to the last that holds something."""
    width = len(row)
    while width and not row[width - 1].strip():
        width -= 1
    return width


def folded(name: str) -> str:
    """A name without what people vary when they retype it: case, spaces and punctuation."""
    name = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\W_]", "", name) or name.strip()


def find_delimiter(lines: Sequence[str], reading: Reading) -> str:
    """The delimiter that cuts most of the first `lines` into the same number of fields."""
    if reading.delimiter is not None:
        delimiter = {"tab": "\t", "\\t": "\t"}.get(reading.delimiter, reading.delimiter)
        if len(delimiter) != 1 or delimiter in '"\r\n':
            raise ValueError(f"--delimiter {delimiter!r} must be one character, or 'tab'.")
        return delimiter
    if _is_one_column(lines, reading):
        return _NO_DELIMITER
    lines = [line for line in lines if line.strip()]
    agreeing = {delimiter: _agreeing(lines, delimiter) for delimiter in "\t;|,"}
    if any(agreeing.values()):  # a tie goes to the one less likely to be inside a cell
        return max(agreeing, key=agreeing.__getitem__)
    has_unit = lines and looks_numeric(lines[-1]) and not all(map(looks_numeric, lines[-1].split()))
    return " " if _agreeing(lines, " ") and not has_unit else _NO_DELIMITER


def _agreeing(lines: Sequence[str], delimiter: str) -> int:
    """How many rows have the commonest number of fields; none if that number is one."""
    widths = Counter(len(row) for row in split(lines, delimiter, strict=False))
    width, rows = max(widths.items(), key=lambda item: (item[1], item[0]), default=(1, 0))
    return rows if width > 1 else 0


def _is_one_column(lines: Sequence[str], reading: Reading) -> bool:
    """Whether lines such as 1,5 are single numbers: so under a header of one name, or if told."""
    cells = [line.strip() for line in lines]
    numeric = [bool(cell) and (POINT.accepts(cell) or COMMA.accepts(cell)) for cell in cells]
    if not any(numeric) or 2 * sum(numeric) < sum(map(bool, cells)):
        return False
    first = numeric.index(True)
    header = cells[first - 1] if first else ""
    if not header or _is_comment([header]):
        return reading.decimal is not None
    return not re.search(r"[,;\t]" if "," in "".join(cells[first:]) else r"\s", header)


def find_header(head: Sequence[Row], wanted: Sequence[str], reading: Reading) -> int:
    """The header's row number, counted from 1, or 0 if there is none.

    It is the row that holds the `wanted` names, or else the fullest row above the numbers:
    titles, group names and units all have fewer distinct cells.
    """
    if reading.header is not None:
        return reading.header
    names = [{folded(cell) for cell in row if cell.strip()} for row in head]
    asked = {folded(name) for name in wanted}
    numeric = [mostly_numeric(column) for column in zip_longest(*head, fillvalue="")]
    data = [_is_data(row, numeric) for row in head]
    if len(head) > 2 and not (names[1] or data[2] or all(map(looks_numeric, head[0]))):
        data[0] = False  # a title such as "Sales, 2024"
    above = data.index(True) if any(data) else len(head)
    named = [index for index in range(len(head)) if asked and asked <= names[index]]
    candidates = [index for index in named if index < above] or named[:1]
    candidates = candidates or [index for index in range(above) if names[index]]

    def rank(index: int) -> tuple[bool, int, bool]:
        # A title is set off by a blank row or a #, and a header isn't.
        joined = index + 1 < len(head) and bool(names[index + 1])
        return not _is_comment(head[index]), len(names[index]), joined

    return max(candidates, key=rank) + 1 if candidates else 0


def _is_comment(row: Row) -> bool:
    return bool(row) and re.match(r"#+ \S|```|sep=", row[0]) is not None


def _is_data(row: Row, numeric: Sequence[bool]) -> bool:
    cells = [cell.strip().lower() for cell, flag in zip(row, numeric, strict=False) if flag]
    votes = [looks_numeric(cell) or cell in MISSING for cell in cells if cell]
    return any(votes) and 2 * sum(votes) >= sum(numeric) and not _is_comment(row)


def column_names(head: Sequence[Row], header: int) -> list[str]:
    """The header's names, with column1, column2, ... for the columns that have none."""
    if not header:
        width = Counter(filled(row) for row in head if filled(row)).most_common(1)
        return [f"column{place + 1}" for place in range(width[0][0] if width else 0)]
    row = head[header - 1] if header <= len(head) else []
    return [" ".join(name.split()) or f"column{place + 1}" for place, name in enumerate(row)]
