"""How numbers are written in a column: 1,234.5 or 1.234,5, with units, or not at all."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from stickbreak.cli.readers.database import listed, quoted
from stickbreak.cli.readers.reading import Reading

MISSING = ["", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "nil", "missing"]
MISSING += [".", "-", "--", "–", "—", "?", "\\n"]
BELOW, ABOVE = "<≤", ">≥"

_GAPS = " \u00a0\u202f\u2009'’"  # these separate thousands under either decimal mark
_DRESSED = re.compile(
    rf"(?P<sign>[{BELOW}{ABOVE}]=?)?\s*(?:[-−]?(?P<before>[$€£¥₹]))?\s*"
    rf"(?P<number>[-+−]?[.,]?\d(?:[\d.,{_GAPS}]*\d)?\.?(?:[eE][-+]?\d+)?)\s*(?P<after>[^\d\s]{{0,5}})"
)


@dataclass(frozen=True)
class Notation:
    """The decimal mark and the thousands mark. One that is empty isn't accepted at all."""

    decimal: str = "."
    thousands: str = ""

    @cached_property
    def pattern(self) -> str:
        """A regular expression for Python and DuckDB alike; 1,23,456 is the Indian grouping."""
        mark = f"[{self.thousands}{_GAPS}]"
        fraction = f"([{self.decimal}][0-9]*)?" if self.decimal else ""
        whole = f"([0-9]*|[1-9][0-9]{{0,2}}({mark}[0-9]{{2,3}})*{mark}[0-9]{{3}})"
        return f"[-+−]?{whole}{fraction}([eE][-+]?[0-9]+)?"

    @property
    def description(self) -> str | None:
        """What the output should say of this notation, unless it is the plain one."""
        examples = {",": "a comma separates thousands", ".": "a comma is the decimal mark"}
        return examples.get(self.thousands)

    def accepts(self, number: str) -> bool:
        return re.fullmatch(self.pattern, number) is not None

    def sql(self, cell: str, units: Sequence[str]) -> str:
        """SQL for the number in the text `cell`, NULL if there is none."""
        text = trimmed(cell)
        if units:
            unit = "|".join(re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", unit) for unit in units)
            beside = quoted(f"^([-−]?)(?:{unit})|(?:{unit})$")
            text = trimmed(rf"regexp_replace({text}, {beside}, '\1')")
        marks = quoted(f"−{self.decimal or '.'}{self.thousands}{_GAPS}")
        careful = (
            f"CASE WHEN regexp_full_match({text}, {quoted(self.pattern)}) "
            f"THEN try_cast(translate({text}, {marks}, '-.') AS DOUBLE) END"
        )
        # Most cells need no regular expression.
        swapped = f"replace(replace({cell}, '.', '?'), ',', '.')"
        quick = {".": cell, ",": swapped, "": f"replace({cell}, '.', '?')"}[self.decimal]
        return f"coalesce(try_cast({quick} AS DOUBLE), {careful})"


POINT, COMMA = Notation(".", ","), Notation(",", ".")
PLAIN, WHOLE = Notation("."), Notation("")


def trimmed(cell: str) -> str:
    """SQL for the text `cell` on one line, without spaces of any kind around it."""
    return f"trim(replace(replace({cell}, chr(9), ' '), chr(10), ' '))"


def among(cell: str, words: Sequence[str]) -> str:
    """SQL for whether the text `cell` is one of `words`, in any case."""
    return f"lower({trimmed(cell)}) IN {listed(word.lower() for word in words)}"


def looks_numeric(cell: str) -> bool:
    """Whether a person would see a number here, however it is dressed."""
    return _DRESSED.fullmatch(cell.strip()) is not None


def mostly_numeric(cells: Sequence[str]) -> bool:
    """Whether at least half of the cells that hold anything look like numbers."""
    votes = [looks_numeric(cell) for cell in cells if cell.strip().lower() not in MISSING]
    return any(votes) and 2 * sum(votes) >= len(votes)


def is_ambiguous(number: str) -> bool:
    """Whether `number` has one value under a decimal point and another under a decimal comma."""
    return POINT.accepts(number) and COMMA.accepts(number) and not WHOLE.accepts(number)


def choose_notation(
    cells: Sequence[str], elsewhere: int, semicolons: bool, reading: Reading
) -> Notation:
    """The notation of a column that starts with `cells`, in a file whose `lean` is `elsewhere`.

    A number that can be read only one way settles it: first in the column, then elsewhere in the
    file. A mark that nothing has settled isn't accepted, so that the reading stops there and asks.
    """
    if reading.decimal:
        return POINT if reading.decimal == "point" else COMMA
    numbers = _bare(cells)
    own = lean(numbers)
    commas = any("," in number for number in numbers)
    if own < 0 or (own == 0 and elsewhere < 0 and (semicolons or commas)):
        return COMMA
    if own > 0 or elsewhere > 0:
        return POINT if commas else PLAIN
    # 950 beside 1.200: a program that wrote three decimals would have written 950.000.
    grouped = any(re.fullmatch(r"\d{3}", number) for number in numbers) and any(
        is_ambiguous(number) and number.endswith("0") for number in numbers
    )
    return WHOLE if semicolons or elsewhere < 0 or grouped else PLAIN


def explain(cell: str, censorable: bool) -> str:
    """Why `cell` wasn't read as a number, and the option that settles it."""
    leave_out = f"leave such rows out with --omit={shlex.quote(cell.strip())}"
    parts = _DRESSED.fullmatch(cell.strip())
    if parts is None:
        return f"is not a finite number. Correct it, or {leave_out}."
    number, unit = parts["number"], parts["before"] or parts["after"]
    if parts["sign"] and censorable:
        return f"could be a censored value. Give --inequalities to read it as one, or {leave_out}."
    if unit and not parts["sign"]:
        return f"has a unit. If all the rows are in it, give --unit={shlex.quote(unit)}."
    if is_ambiguous(number) and not parts["sign"]:
        thousands, decimal = ("point", "comma") if "," in number else ("comma", "point")
        return (
            f"is ambiguous. Give --decimal {thousands} if it means {re.sub('[.,]', '', number)}, "
            f"or --decimal {decimal} if it means {number.replace(',', '.')}."
        )
    if lean([number]) and not parts["sign"]:
        mark = "point" if POINT.accepts(number) else "comma"
        return f"has a decimal {mark}, unlike the column. Correct it, or give --decimal {mark}."
    return f"is not a finite number in plain digits. Correct it, or {leave_out}."


def _bare(cells: Sequence[str]) -> list[str]:
    return [parts["number"] for cell in cells if (parts := _DRESSED.fullmatch(cell.strip()))]


def lean(cells: Sequence[str]) -> int:
    """How many more of the numbers in `cells` need a decimal point than a decimal comma."""
    return sum(POINT.accepts(number) - COMMA.accepts(number) for number in _bare(cells))
