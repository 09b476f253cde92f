"""Recognise the kinds of data that `fit` accepts."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from stickbreak.data.observations import Observations
from stickbreak.data.validation import NanPolicy, as_column, check_nan_policy
from stickbreak.numerics.arrays import Array


def has_several_columns(data: Any) -> bool:
    if hasattr(data, "__dask_graph__"):
        return False
    if isinstance(data, Mapping):
        return len(data) > 1
    if isinstance(data, list | tuple):
        rows = all(isinstance(row, list | tuple | np.ndarray) and np.ndim(row) for row in data[:2])
        return rows and len({len(row) for row in data[:2]}) == 1 and len(data[0]) > 1
    shape: tuple[int, ...] = getattr(data, "shape", ())
    return len(shape) == 2 and shape[1] > 1


def observe(
    data: Any, *, counts: Any, weights: Any, nan_policy: NanPolicy
) -> tuple[Observations, Array | None]:
    """The observations and, if they came as a column, its values, in the caller's order."""
    check_nan_policy(nan_policy)
    censored = type(data).__name__ == "CensoredData"
    if not (censored or isinstance(data, Observations) or hasattr(data, "__dask_graph__")):
        column = as_column(data, "data")
        observed = Observations.exact(column, counts=counts, weights=weights, nan_policy=nan_policy)
        return observed, observed.lower
    if counts is not None or weights is not None:
        raise ValueError(
            f"counts= and weights= go with a plain column, and data is a {type(data).__name__}; "
            "give them to one of the constructors of sb.Observations."
        )
    if isinstance(data, Observations):
        return data, None
    if censored:
        return _from_scipy(data), None
    from stickbreak.data import partitioned

    return partitioned.observe(data, nan_policy=nan_policy), None


def _from_scipy(data: Any) -> Observations:
    # SciPy offers no public way to read a CensoredData.
    exact, left, right, between = data._uncensored, data._left, data._right, data._interval
    return Observations.intervals(
        np.concatenate([exact, np.full(len(left), -np.inf), right, between[:, 0]]),
        np.concatenate([exact, left, np.full(len(right), np.inf), between[:, 1]]),
    )
