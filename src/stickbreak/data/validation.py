"""Turn what callers pass into checked float arrays, without changing their own."""

import numbers
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from stickbreak.numerics.arrays import Array, Mask

Column: TypeAlias = ArrayLike | Sequence[float | None]  # also a pandas or Polars series
Bounds: TypeAlias = tuple[float | None, float | None]  # as callers give them: None is an open end
NanPolicy: TypeAlias = Literal["raise", "omit"]
Support: TypeAlias = tuple[float, float]
WHOLE_LINE: Support = (-np.inf, np.inf)
POSITIVE: Support = (0.0, np.inf)
MAX_COUNT = 2**53


def as_column(values: Any, name: str) -> Array:
    """One column of float64, with NaN wherever a value is missing or masked."""
    if isinstance(values, str | bytes):
        raise TypeError(f"{name} is the text {values[:40]!r}; pass a list or array of numbers.")
    if isinstance(values, np.ma.MaskedArray):
        column = as_column(values.data, name)
        return np.where(np.ma.getmaskarray(values).ravel(), np.nan, column)
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(f"{name} has rows of unequal length; pass one number a row.") from None
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim == 0 and array.dtype == object:
        raise TypeError(f"{name} is a {type(values).__name__}; pass a list or array of numbers.")
    if array.ndim > 1:
        raise ValueError(f"{name} has shape {array.shape}; pass one column, of shape (n,).")
    array = np.atleast_1d(array)
    if array.dtype.kind in "OUS":
        cells = np.asarray(values, dtype=object).ravel()
        return np.array([_number(cell, row, name) for row, cell in enumerate(cells)], float)
    if array.dtype.kind not in "biuf":
        raise TypeError(
            f"{name} holds {array.dtype} values; convert them to real numbers, such as seconds."
        )
    return array.astype(float, copy=False)


def _number(cell: Any, row: int, name: str) -> float:
    if cell is None or type(cell).__name__ == "NAType":
        return np.nan
    if isinstance(cell, str | bytes | complex) or not hasattr(cell, "__float__"):
        raise TypeError(
            f"{name} has {cell!r} at row {row}, which is not a number; convert or remove it."
        )
    return float(cell)


def as_finite(values: Any, name: str) -> Array:
    column = as_column(values, name)
    refuse_rows(~np.isfinite(column), column, name, "give finite numbers")
    return column


def matching_column(values: Any, name: str, rows: int) -> Array:
    column = as_column(values, name)
    if len(column) != rows:
        raise ValueError(f"{name} has {len(column)} values for {rows} rows; give one a row.")
    return column


def refuse_rows(bad: Mask, column: Array, name: str, remedy: str) -> None:
    """Raise an error that names the first bad row, counted from 0."""
    if bad.any():
        row, others = int(bad.argmax()), int(bad.sum()) - 1
        more = f" (and {others:,} more like it)" if others else ""
        shown = "NaN" if np.isnan(column[row]) else f"{column[row]:.12g}"
        raise ValueError(f"{name} has {shown} at row {row}{more}; {remedy}.")


def check_nan_policy(nan_policy: str) -> None:
    check_choice(nan_policy, "nan_policy", ("raise", "omit"))


def as_support(support: Any) -> Support:
    """A pair (low, high), in which None stands for no bound."""
    if support is None:
        return WHOLE_LINE
    try:
        low, high = support
        bounds = (-np.inf if low is None else float(low), np.inf if high is None else float(high))
    except (TypeError, ValueError):
        raise ValueError(f"support is {support!r}; give a pair such as (0, None).") from None
    if not bounds[0] < bounds[1]:
        raise ValueError(f"support is {support!r}; its lower bound must be below its upper one.")
    return bounds


def check_whole(value: Any, name: str, least: int, most: int) -> int:
    whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not (whole and least <= int(value) <= most):
        raise ValueError(f"{name} is {value!r}; give a whole number from {least:,} to {most:,}.")
    return int(value)


def check_level(level: float, name: str = "level") -> None:
    if not (isinstance(level, numbers.Real) and 0 < float(level) < 1):
        raise ValueError(f"{name} is {level!r}; give a probability between 0 and 1, such as 0.95.")


def is_number(value: Any) -> bool:
    """Whether this is one real number. True and False are not."""
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def check_number(value: Any, name: str, least: float = -np.inf, *, strict: bool = False) -> None:
    finite = is_number(value) and np.isfinite(float(value))
    if not (finite and (value > least if strict else value >= least)):
        bound = "" if np.isinf(least) else f" above {least:g}" if strict else f" from {least:g} up"
        raise ValueError(f"{name} is {value!r}; give a finite number{bound}.")


def check_positive(value: Any, name: str) -> float:
    if not (is_number(value) and 0 < value < np.inf):
        raise ValueError(f"{name} is {value!r}; give a positive number.")
    return float(value)


def check_choice(value: Any, name: str, choices: Any) -> None:
    if not (isinstance(value, str) and value in choices):
        raise ValueError(f"{name} is {value!r}; choose from {', '.join(map(repr, choices))}.")


def as_marks(marks: Any, name: str, rows: int) -> Mask:
    if marks is None:
        return np.zeros(rows, bool)
    column = matching_column(marks, name, rows)
    refuse_rows(~np.isin(column, (0, 1)), column, name, "mark rows with True and False, or 1 and 0")
    return np.asarray(column == 1)


def check_rows(low: Array, high: Array, extra: dict[str, Array]) -> None:
    refuse_rows(low == np.inf, low, "data", "values must be finite: remove it, or censor it")
    refuse_rows(high == -np.inf, high, "data", "values must be finite: remove it, or censor it")
    if high is not low:
        refuse_rows(low > high, low, "lower", "it is above that row's upper end")
        refuse_rows(np.isinf(low) & np.isinf(high), low, "lower", "one end must be finite")
    if (counts := extra.get("counts")) is not None:
        bad = (counts < 0) | (counts > np.floor(counts)) | (counts > MAX_COUNT)
        refuse_rows(bad, counts, "counts", "give whole numbers from 0 up, or use weights=")
    if (weights := extra.get("weights")) is not None:
        bad = (weights < 0) | np.isinf(weights)
        refuse_rows(bad, weights, "weights", "they must be finite and not negative")
    if (entry := extra.get("entry")) is not None:
        bad = (entry >= high) | ((entry > low) & np.isfinite(low))
        refuse_rows(bad, entry, "entry", "a row must enter before its own value")
        refuse_rows(np.isinf(low) & (entry > low), entry, "entry", "give (entry, upper] instead")
