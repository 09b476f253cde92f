"""Checks of the conjugate models' arguments."""

from typing import Any

import numpy as np

from stickbreak.data.validation import as_finite, check_whole, refuse_rows
from stickbreak.numerics.arrays import Array, Integers

MAX_VALUES = 100_000_000  # in one simulation


def as_shapes(values: Any, name: str) -> Array:
    column = as_finite(values, name).copy()
    refuse_rows(column < 0, column, name, "give numbers from 0 up")
    return column


def as_counts(values: Any, name: str, cells: int | None = None) -> Array:
    column = as_shapes(values, name)
    refuse_rows(column != np.floor(column), column, name, "give whole numbers")
    if cells is not None and len(column) != cells:
        raise ValueError(f"{name} has {len(column)} values for {cells} cells; give one a cell.")
    return column


def as_cells(values: Any, name: str, cells: int) -> Integers:
    column = as_counts(values, name)
    refuse_rows(column >= cells, column, name, f"give numbers from 0 to {cells - 1}")
    return column.astype(np.int64)


def check_size(size: Any, each: float = 1, name: str = "size") -> int:
    """How many things to simulate, when each takes about `each` numbers."""
    return check_whole(size, name, 1, int(MAX_VALUES / max(each, 1)))
