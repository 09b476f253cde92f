"""Columns of a user's files, in memory."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stickbreak.cli.readers.columns import Column, Fate
from stickbreak.cli.readers.reading import Reading
from stickbreak.cli.readers.scan import TOTALS_REMEDY, Account, Scan, scan_files
from stickbreak.data.grouping import MAX_GROUPS
from stickbreak.numerics.arrays import Array

MAX_ROWS = 50_000_000


@dataclass(frozen=True)
class Table:
    """The rows that were kept, by the file's own column names, and the account of the rest."""

    numbers: dict[str, Array]
    cells: dict[str, Array]
    account: Account
    paths: Sequence[str]


def read_table(
    files: Sequence[str], reading: Reading, numbers: Sequence[str] = (), cells: bool = False
) -> Table:
    """The columns `numbers` (all the numeric ones if none); with `cells`, all text."""

    def read(scan: Scan) -> Table:
        columns = [Column(name) for name in numbers or scan.numeric_columns(besides=())]
        columns += [Column(name, "cell") for name in scan.parts[0].shape.columns if cells]
        arrays, account = settle(scan, columns, fetch(scan, columns))
        kinds: dict[str, dict[str, Array]] = {"number": {}, "cell": {}}
        for column, array in zip(columns, arrays, strict=True):
            if scan.spelled(column.name) in kinds[column.kind]:
                raise ValueError(f"The column {column.name!r} is named twice. Name it once.")
            kinds[column.kind][scan.spelled(column.name)] = array
        return Table(kinds["number"], kinds["cell"], account, scan.paths)

    return scan_files(files, reading, numbers, read)


def fetch(scan: Scan, columns: Sequence[Column]) -> list[Array]:
    """The rows' fates, then an array for each column, with NaN where there is no number."""
    if scan.has_more_rows_than(MAX_ROWS):
        raise ValueError(
            f"{scan.name} has more than {MAX_ROWS:,} rows, too many to hold. Only one plain "
            "column, with or without --by, can be of any size. Fit a random sample of the rows."
        )
    arrays = scan.connection.sql(scan.query(columns)).fetchnumpy().values()
    return [
        np.ma.filled(each, np.nan) if np.ma.is_masked(each) else np.asarray(each) for each in arrays
    ]


def rows_by_label(labels: Array) -> dict[str, Array]:
    """The rows that have each label. Labels are sorted, those that are whole numbers by value."""
    codes: dict[str, int] = {}
    coded = np.array([codes.setdefault(label, len(codes)) for label in labels.tolist()])
    check_labels(len(codes))
    rows = np.split(np.argsort(coded, kind="stable"), np.cumsum(np.bincount(coded))[:-1])
    ordered = sorted(
        codes, key=lambda label: (label.zfill(20) if label.isdigit() else label, label)
    )
    return {label: rows[codes[label]] for label in ordered}


def check_labels(distinct: int) -> None:
    if distinct > MAX_GROUPS:
        raise ValueError(
            f"A column of labels has {distinct:,} or more different ones, and the limit is "
            f"{MAX_GROUPS:,}. If it holds measurements or identifiers, bin it first."
        )


def settle(
    scan: Scan, columns: Sequence[Column], fetched: Sequence[Array], censorable: bool = False
) -> tuple[list[Array], Account]:
    """The rows of `fetched` that are kept, and the account of them all."""
    fates, values = fetched[0].copy(), fetched[1]
    kept = np.flatnonzero(fates == Fate.KEPT)
    if scan.may_have_totals and columns[0].kind != "end" and ends_with_sum(values[kept]):
        if scan.reading.totals == "raise":
            where, _, _ = scan.locate(columns, Fate.KEPT, skip=len(kept) - 1)
            raise ValueError(
                f"{where}: {values[kept[-1]]:.15g} is the sum of the rows above it. {TOTALS_REMEDY}"
            )
        fates[kept[-1]], kept = Fate.TOTAL, kept[:-1]
    account = scan.account(columns, dict(enumerate(np.bincount(fates).tolist())), censorable)
    return [array[kept] for array in fetched[1:]], account


def ends_with_sum(values: Array) -> bool:
    """Whether the last value is the sum of the others, to the rounding of a displayed total."""
    if np.count_nonzero(values[:-1]) < 3 or values[-1] == 0 or values[-1] in values[:-1]:
        return False
    with np.errstate(over="ignore", invalid="ignore"):
        # A total that towers over the data may be rounded; one among them must be exact.
        towering = abs(values[-1]) > 2 * np.abs(values[:-1]).max()
        return bool(np.isclose(values[:-1].sum(), values[-1], 2e-3 if towering else 1e-9, atol=0))
