"""Tied values and repeated rows, on which a component would otherwise shrink to a spike."""

from typing import Any

import numpy as np

from stickbreak.arrays import Array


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


def without_copies(rows: Array) -> Array:
    """Sorted rows, less their repeats if rounding can't explain those.

    Rows that repeat by chance have others within a few steps. Copies, as in a resampled table or a
    careless join, don't: the likeliest mixture then puts a spike on every distinct row. A row that
    repeats far more than the rest is a real pile, and keeps its size relative to them.
    """
    starts = np.flatnonzero(np.append(True, (rows[1:] != rows[:-1]).any(axis=1)))
    counts = np.diff(starts, append=len(rows))
    repeated = np.flatnonzero(counts > 1)
    if len(repeated) < max(3, 0.01 * len(starts)) or len(starts) <= rows.shape[1] + 1:
        return rows
    from scipy.spatial import KDTree

    widths = cell_widths(rows, "auto")
    cells = rows[starts] / np.where(widths > 0, widths, 1)
    asked = cells[repeated[:: 1 + len(repeated) // 200]]
    gaps, _ = KDTree(cells).query(asked, k=[2], p=np.inf, distance_upper_bound=3.5)
    if np.isfinite(gaps).mean() >= 0.5:
        return rows
    typical = int(np.median(counts))
    return np.repeat(rows[starts], np.where(counts < 10 * typical, 1, counts // typical), axis=0)


def _typical_step(column: Array) -> float:
    values, counts = np.unique(column, return_counts=True)
    if len(values) in (1, len(column)):
        return 0.0
    step = np.quantile(np.diff(values), 0.25, method="lower")
    top = counts.argmax()
    around = counts[max(top - 1, 0) : top + 2].sum() - counts[top]
    if counts[top] >= max(0.05 * len(column), 5 * around):
        # A pile, such as zeros among amounts: the gaps shrink with n, and its spike would too.
        low, high = np.quantile(column[column != values[top]], [0.25, 0.75])
        step = max(step, (high - low) / 20)
    return float(step)
