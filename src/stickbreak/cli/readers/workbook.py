"""The cells of a workbook's sheet, as text."""

from collections.abc import Sequence
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from stickbreak.cli.readers import layout
from stickbreak.cli.readers.notation import is_ambiguous, looks_numeric
from stickbreak.cli.readers.reading import Reading


def read_sheet(
    name: str, path: Path, wanted: Sequence[str], reading: Reading
) -> tuple[list[layout.Row], list[str]]:
    """The rows of the one sheet that holds the `wanted` columns, and a note that names it."""
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        titles = _candidates(name, book.sheet_names, reading.sheet)
        heads = {title: _rows(book, title, layout.HEAD_ROWS) for title in titles}
        fitting = [title for title in titles if _fits(heads[title], wanted)] or titles[:1]
        if len(fitting) > 1:
            raise ValueError(f"{name} has such data on the sheets {fitting}. Give one as --sheet.")
        notes = [f"Read the sheet {fitting[0]!r}."] if len(book.sheet_names) > 1 else []
        return _rows(book, fitting[0]), notes
    except CalamineError as error:
        raise ValueError(
            f"{name} can't be opened as a workbook ({error}). If it is text, give --format text."
        ) from error


def _candidates(name: str, titles: list[str], sheet: str | None) -> list[str]:
    if sheet is None:
        return titles
    if sheet in titles:
        return [sheet]
    if alike := [title for title in titles if layout.folded(title) == layout.folded(sheet)]:
        return alike
    raise ValueError(f"{name} has no sheet {sheet!r}. Give one of {titles} as --sheet.")


def _fits(head: list[layout.Row], wanted: Sequence[str]) -> bool:
    asked = {layout.folded(name) for name in wanted}
    named = any(asked <= {layout.folded(cell) for cell in row} for row in head)
    return named and any(looks_numeric(cell) for row in head for cell in row)


def _rows(book: CalamineWorkbook, title: str, limit: int | None = None) -> list[layout.Row]:
    sheet = book.get_sheet_by_name(title, load_merged_cells=False)
    rows = sheet.to_python(skip_empty_area=False, nrows=limit)
    return [[_text(cell) for cell in row] for row in rows]


def _text(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell)
    text = repr(cell).removesuffix(".0")
    return text + "0" if is_ambiguous(text) else text  # a stored 1.234 is never 1234
