"""How to read a user's file: one option for each thing that a file can leave ambiguous."""

from dataclasses import dataclass
from typing import Annotated, Literal

from typer import Option

Format = Literal["text", "parquet", "json", "workbook"]


@dataclass(frozen=True)
class Reading:
    """The reading options that every command shares. Messages name them as flags."""

    missing: Annotated[
        Literal["raise", "omit"], Option(help="Stop at a missing value, or leave its row out.")
    ] = "raise"
    omit: Annotated[
        list[str] | None,
        Option(metavar="TEXT", help="Leave out rows that hold this, such as -999. Repeatable."),
    ] = None
    decimal: Annotated[
        Literal["point", "comma"] | None,
        Option(help="The decimal mark; the other one then separates thousands."),
    ] = None
    unit: Annotated[
        list[str] | None,
        Option(metavar="TEXT", help="A unit typed beside the numbers, such as kg. Repeatable."),
    ] = None
    totals: Annotated[
        Literal["raise", "omit", "keep"], Option(help="What to do with a row of totals.")
    ] = "raise"
    header: Annotated[
        int | None, Option(min=0, metavar="ROW", help="The row of column names; 0 for none.")
    ] = None
    delimiter: Annotated[
        str | None, Option(metavar="CHARACTER", help="What separates the fields, or 'tab'.")
    ] = None
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="If not UTF-8: cp1252, utf-16, shift_jis, ...")
    ] = None
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")] = None
    format: Annotated[Format | None, Option(help="If the file's name doesn't tell.")] = None
