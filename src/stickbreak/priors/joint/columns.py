"""Callers' tables, checked, and their columns' units."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from stickbreak.data.validation import (
    NanPolicy,
    as_column,
    check_nan_policy,
    matching_column,
    named_columns,
    refuse_rows,
)
from stickbreak.numerics.arrays import Array, Integers

Names: TypeAlias = tuple[str, ...]

MAX_COLUMNS = 100
MAX_VALUES = 100_000_000  # rows × columns, once counts have repeated the rows
FARTHEST = 1e7  # in spreads from the median: beyond it, squares swamp the other rows' digits
FINEST = 1e-6  # in spreads: anything finer is taken for floating-point error


def as_table(data: object) -> tuple[Names, Array]:
    """Column names ("0", "1", … for an array), and a float copy with NaN for missing values."""
    columns = named_columns(data)
    if columns is None:
        try:
            array = np.array(data, object) if isinstance(data, Sequence) else np.asanyarray(data)
        except ValueError:
            array = np.empty(0)
        if array.ndim != 2:
            raise ValueError(f"data has shape {array.shape}; pass rows of equal length, as (n, d).")
        columns = list(enumerate(array.T))
    names = tuple(str(label) for label, _ in columns)
    if len(names) > MAX_COLUMNS:
        raise ValueError(
            f"data has {len(names):,} columns, and the limit is {MAX_COLUMNS}; choose fewer, or "
            "take principal components first. (Observations go in rows.)"
        )
    if twice := [name for name, times in Counter(names).items() if times > 1]:
        raise ValueError(f"data has two columns named {twice[0]!r}; rename or drop one.")
    first = as_column(columns[0][1], _label(names[0]))
    rows = np.empty((len(first), len(names)))
    rows[:, 0] = first
    for j in range(1, len(names)):
        rows[:, j] = matching_column(columns[j][1], _label(names[j]), len(rows))
    return names, rows


def as_points(points: object, names: Names) -> Array:
    """New rows, of shape (…, d). A frame's columns are matched by name, if the fit's had names."""
    columns = named_columns(points)
    if columns is None:
        array: Array = np.ma.asarray(points)
        if array.shape[-1:] != (len(names),):
            raise ValueError(
                f"The new rows have shape {array.shape}; they need {len(names)} columns."
            )
        return as_table(array.reshape(-1, len(names)))[1].reshape(array.shape)
    found = {str(label): column for label, column in columns}
    absent = [name for name in names if name not in found]
    if not absent:
        return as_table({name: found[name] for name in names})[1]
    if names == tuple(map(str, range(len(columns)))):  # the fit was to an array
        return as_table(points)[1]
    raise ValueError(f"The new rows have no column {absent[0]!r}; they need {listed(names)}.")


def position(column: str | int, names: Names) -> int:
    """Where a column is, given its name or its position."""
    if str(column) in names:
        return names.index(str(column))
    if isinstance(column, int | np.integer) and -len(names) <= column < len(names):
        return int(column) % len(names)
    raise ValueError(f"There is no column {column!r}; choose from {listed(names)}.")


def row_counts(rows: Array, names: Names, counts: object, nan_policy: NanPolicy) -> Integers:
    """How many times each row enters the fit: 0 if it is omitted."""
    check_nan_policy(nan_policy)
    tally = np.ones(len(rows)) if counts is None else matching_column(counts, "counts", len(rows))
    missing = np.isnan(tally)
    for label, column in [("counts", tally), *zip(map(_label, names), rows.T, strict=True)]:
        refuse_rows(np.isinf(column), column, label, "values must be finite: remove the row")
        missing |= np.isnan(column)
        if nan_policy == "raise":
            refuse_rows(missing, column, label, 'remove the row, or pass nan_policy="omit"')
    bad = (tally < 0) | (tally > np.floor(tally))
    refuse_rows(bad, tally, "counts", "give whole numbers from 0 up")
    tally = np.where(missing, 0, tally)
    if not tally.any():
        raise ValueError("data has no complete row that counts; a fit needs at least one.")
    if tally.sum() * len(names) > MAX_VALUES:
        raise ValueError(
            f"{tally.sum():,.0f} rows of {len(names)} columns make more than {MAX_VALUES:,} "
            "values; fit a random sample of the rows."
        )
    return tally.astype(np.int64)


def centre_and_spread(rows: Array, names: Names) -> tuple[Array, Array]:
    """Each column's median, and a robust standard deviation that ties cannot bring to zero."""
    centre = np.median(rows, axis=0)
    spread = np.empty(len(names))
    for j, distances in enumerate(np.abs(rows - centre).T):
        if distances.max() <= 4 * np.spacing(abs(centre[j])):
            raise ValueError(f"{_label(names[j])} is constant, at {centre[j]:.12g}; leave it out.")
        # The central 80% of a normal: unlike its central half, it spans most groups.
        spread[j] = np.quantile(distances[distances > 0], 0.8, method="lower") / 1.2816
    return centre, spread


def check_reach(rows: Array, centre: Array, spread: Array, names: Names) -> None:
    """Refuse values so far out that the rest of their column would be lost in rounding."""
    remedy = "that is too far from the rest: remove it if it marks a missing value, or take logs"
    for j, column in enumerate(rows.T):
        refuse_rows(
            abs(column - centre[j]) > FARTHEST * spread[j], column, _label(names[j]), remedy
        )


def check_independent(standard: Array, names: Names) -> None:
    """Name the first standardised column that is a linear function of those before it."""
    factor = np.linalg.qr(standard - standard.mean(axis=0), mode="r") / np.sqrt(len(standard))
    if (dependent := np.abs(np.diag(factor)) < FINEST).any():
        j = dependent.argmax()
        slopes = np.abs(np.linalg.solve(factor[:j, :j], factor[:j, j]))
        others = tuple(names[k] for k in np.flatnonzero(slopes > 1e-4 * slopes.max()))
        raise ValueError(
            f"{_label(names[j])} is a linear function of {listed(others)}, so the columns have no "
            "joint density; leave one of them out."
        )


def listed(names: Names) -> str:
    return ", ".join(map(repr, names))


def _label(name: str) -> str:
    return f"column {name!r}"
