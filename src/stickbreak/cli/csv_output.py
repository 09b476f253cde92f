"""CSV in which users' text stays text when a spreadsheet opens it."""

import codecs
import csv
import re
from collections.abc import Sequence
from typing import Any, BinaryIO

# A spreadsheet runs a cell that starts like this, unless all of it is a number.
FORMULA = re.compile(r"(?![+-]?[\d.,]+(?:[eE][+-]?\d+)?\Z)(?:\s*[=+\-@＝＋－＠]|[\t\r\n])")


def write_csv(file: BinaryIO, header: Sequence[str], columns: Sequence[Any]) -> None:
    """Write arrays as the columns of a UTF-8 file. None and NaN are empty cells."""
    writer = csv.writer(codecs.getwriter("utf-8")(file))
    writer.writerow(map(_cell, header))
    writer.writerows(zip(*(map(_cell, column.tolist()) for column in columns), strict=True))


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return f"'{value}" if FORMULA.match(value) else value
    return None if value != value else value
