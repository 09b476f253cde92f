"""Split columns by their rows' labels."""

from typing import Any

import numpy as np

from stickbreak.data.validation import as_column, matching_column
from stickbreak.numerics.arrays import Array, Integers

MAX_GROUPS = 10_000


def split_by(
    by: Any, omit: bool, *, data: Any, **others: Any
) -> tuple[dict[Any, dict[str, Array]], int]:
    """For each label, in order, its rows of each column; and how many rows had no label."""
    if by is None:
        raise ValueError("by is missing; give each row's label, or a mapping from label to sample.")
    columns = {"data": as_column(data, "values")}
    size = len(columns["data"])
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
    missing = [rows for label, rows in zip(labels, members, strict=False) if _is_missing(label)]
    if missing and not omit:
        raise ValueError(
            f'by has no label at row {missing[0][0]}; give one, or pass nan_policy="omit".'
        )
    groups = [pair for pair in zip(labels, members, strict=False) if not _is_missing(pair[0])]
    groups.sort(key=lambda pair: (type(pair[0]).__name__.replace("int", "float"), pair[0]))
    samples = {label: {k: v[rows] for k, v in columns.items()} for label, rows in groups}
    return samples, sum(map(len, missing))


def _factorize(by: Any, size: int) -> tuple[list[Any], Integers]:
    # NumPy would turn a list's numbers into text if there were any text among them.
    array = np.fromiter(by, object, len(by)) if isinstance(by, list | tuple) else np.asarray(by)
    if isinstance(by, np.ma.MaskedArray):
        array = np.array(by.tolist(), object)  # masked labels become None
    if array.shape != (size,):
        raise ValueError(f"by has shape {array.shape} for {size} values; give one label a row.")
    if array.dtype.kind in "biufmM":
        labels, codes = np.unique(array, return_inverse=True)
        return list(labels) if array.dtype.kind in "mM" else labels.tolist(), codes
    cells = array.tolist()
    try:
        distinct = dict.fromkeys(cells)
    except TypeError as error:
        raise TypeError(f"by has a label of an {error}; use text, numbers or tuples.") from None
    numbers: dict[Any, int] = {}
    for cell in distinct:  # no two NaNs are equal, so they are gathered under None
        label = None if _is_missing(cell) else cell.item() if isinstance(cell, np.generic) else cell
        distinct[cell] = numbers.setdefault(label, len(numbers))
    return list(numbers), np.fromiter(map(distinct.get, cells), np.int64, size)


def _is_missing(label: Any) -> bool:
    return label is None or type(label).__name__ == "NAType" or bool(label != label)
