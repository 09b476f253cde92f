"""Tied values, on which a component would otherwise shrink to a spike."""

from typing import Any

import numpy as np

from stickbreak.numerics.arrays import Array


def cell_widths(rows: Array, resolution: Any) -> Array:
    """The step to which each column is recorded. With "auto", 0 for a column without ties."""
    if is_automatic(resolution):
        return np.array([_typical_step(column) for column in rows.T])
    try:
        widths = np.broadcast_to(np.asarray(resolution, float), rows.shape[1]).copy()
    except (TypeError, ValueError):
        widths = np.array([np.nan])
    if not (np.isfinite(widths) & (widths >= 0)).all():
        raise ValueError(
            f'resolution is {resolution!r}; give "auto", a number from 0 up, or one for each of '
            f"the {rows.shape[1]} columns."
        )
    return widths


def is_automatic(resolution: Any) -> bool:
    return isinstance(resolution, str) and resolution == "auto"


def typical_gap(values: Array) -> float:
    """Between sorted, distinct values: the step, if they fill a fair share of a lattice."""
    return float(np.quantile(np.diff(values), 0.25, method="lower")) if len(values) > 1 else 0.0


def _typical_step(column: Array) -> float:
    values, counts = np.unique(column, return_counts=True)
    if len(values) in (1, len(column)):
        return 0.0
    step = typical_gap(values)
    top = counts.argmax()
    around = counts[max(top - 1, 0) : top + 2].sum() - counts[top]
    if counts[top] >= max(0.05 * len(column), 5 * around):
        # A pile, such as zeros among amounts: the gaps shrink with n, and its spike would too.
        low, high = np.quantile(column[column != values[top]], [0.25, 0.75])
        step = max(step, (high - low) / 20)
    return float(step)
