"""Split columns by their rows' labels."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from stickbreak.data.validation import Column, is_missing, matching_column, series_values
from stickbreak.numerics.arrays import Array, Integers
from stickbreak.numerics.text import as_printed

MAX_GROUPS = 10_000


def split_by(
    by: object, omit: bool, *, data: Array, **others: Column | None
) -> tuple[dict[Hashable, dict[str, Array]], int]:
    """For each label, in order, its rows of each column; and how many rows had no label."""
    if by is None:
        raise ValueError("by is missing; give each row's label, or a mapping from label to sample.")
    columns, size = {"data": data}, len(data)
    columns |= {k: matching_column(v, k, size) for k, v in others.items() if v is not None}
    labels, codes = _factorize(by, size)
    if len(labels) > MAX_GROUPS + 1:
        raise ValueError(
            f"by has {len(labels):,} distinct labels, more than {MAX_GROUPS:,}; "
            "if it is a measurement or an identifier, bin it first."
        )
    members = np.split(
        np.argsort(codes.astype(np.int16), kind="stable"), np.bincount(codes).cumsum()
    )
    missing = [rows for label, rows in zip(labels, members, strict=False) if is_missing(label)]
    if missing and not omit:
        raise ValueError(
            f'by has no label at row {missing[0][0]}; give one, or pass nan_policy="omit".'
        )
    groups = [pair for pair in zip(labels, members, strict=False) if not is_missing(pair[0])]
    groups.sort(key=lambda pair: (type(pair[0]).__name__.replace("int", "float"), pair[0]))
    samples = {label: {k: v[rows] for k, v in columns.items()} for label, rows in groups}
    return samples, sum(map(len, missing))


def _factorize(by: object, size: int) -> tuple[list[Any], Integers]:
    """The distinct labels, as they were typed, and each row's place among them."""
    array = _as_array(by)
    if array.shape != (size,):
        raise ValueError(f"by has shape {array.shape} for {size} values; give one label a row.")
    if array.dtype.kind in "biufmM":
        labels, codes = np.unique(array, return_inverse=True)
        return list(labels) if array.dtype.kind in "mM" else labels.tolist(), codes
    cells = array.tolist()
    try:
        places = dict.fromkeys(cells, 0)
    except TypeError as error:
        raise TypeError(f"by has a label of an {error}; use text, numbers or tuples.") from None
    numbers: dict[Hashable, int] = {}
    for cell in places:
        places[cell] = numbers.setdefault(_as_label(cell), len(numbers))
    return list(numbers), np.fromiter(map(places.get, cells), np.int64, size)


def _as_array(by: object) -> Array:
    if isinstance(by, list | tuple):
        return np.fromiter(by, object, len(by))  # NumPy would give all the labels one type
    array = np.asanyarray(by)
    # A series of integers turns into floats if it has nulls, and long ones would run together.
    if array.dtype.kind == "f" and (series := series_values(by)) is not None:
        array = series
    labels = np.ma.getdata(array)
    if labels.dtype in (np.float16, np.float32):
        labels = as_printed(labels.ravel()).reshape(labels.shape)
    if np.ma.is_masked(array):
        return np.where(np.ma.getmaskarray(array), np.array(None), labels.astype(object))
    return np.asarray(labels)


def _as_label(cell: Hashable) -> Hashable:
    if is_missing(cell):
        return None  # no two NaNs are equal, so they are gathered under one label
    if isinstance(cell, np.float16 | np.float32):
        return float(str(cell))
    plain = isinstance(cell, np.generic) and cell.dtype.kind not in "mM"
    return np.asarray(cell).item() if plain else cell
