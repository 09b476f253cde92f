"""How to read a user's file: one option for each thing that a file can leave ambiguous."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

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
        int | None,
        Option(min=0, max=100_000, metavar="ROW", help="The row of column names; 0 for none."),
    ] = None
    delimiter: Annotated[
        str | None, Option(metavar="CHARACTER", help="What separates the fields, or 'tab'.")
    ] = None
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="If not UTF-8: cp1252, utf-16, shift_jis, ...")
    ] = None
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")] = None
    format: Annotated[Format | None, Option(help="If the file's name doesn't tell.")] = None


def _column(help: str) -> Any:
    return Option(metavar="NAME", help=help)


@dataclass(frozen=True)
class Roles:
    """Which columns hold the sample, and what is known about each row."""

    column: Annotated[str | None, _column("The values. Needless if only one holds numbers.")] = None
    counts: Annotated[str | None, _column("How many times each row occurred.")] = None
    weights: Annotated[str | None, _column("Sampling weights.")] = None
    event: Annotated[str | None, _column("1 if the value was seen, 0 if right-censored.")] = None
    event_value: Annotated[
        str | None, Option(metavar="TEXT", help="What marks an event there, if not 1 or yes.")
    ] = None
    right_censored: Annotated[str | None, _column("1 if the true value is larger.")] = None
    left_censored: Annotated[str | None, _column("1 if the value is an upper limit.")] = None
    inequalities: Annotated[
        bool, Option("--inequalities", help="Read cells such as <0.5 and >90 as censored.")
    ] = False
    lower: Annotated[str | None, _column("Lower ends of intervals or of histogram bars.")] = None
    upper: Annotated[str | None, _column("Their upper ends. An empty cell is an open end.")] = None
    entry: Annotated[str | None, _column("The time from which each row was watched.")] = None
