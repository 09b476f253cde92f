"""Limit the number of distinct censoring and entry times, keeping each row's weights and entry."""

from dataclasses import replace

import numpy as np

from stickbreak.arrays import Array, Mask
from stickbreak.data.cells import landmarks, nearest
from stickbreak.data.observations import Observations

FEWEST, STEPS_A_ROW = 48, 6


def from_first_entry(data: Observations) -> tuple[Observations, tuple[str, ...]]:
    """Start the support at the earliest entry, since nothing is known of what lies before it."""
    if data.entry is None or (first := float(data.entry.min())) <= data.support[0]:
        return data, ()
    note = f"No row was watched before {first:.6g}, so answers are for values above that."
    return replace(data, support=(first, data.support[1])), (note,)


def _enough(data: Observations, times: Array) -> int:
    """How many landmarks give even the narrower rows several steps each.

    Where every row is wide, more would tell nothing new, and a sampler's cost is their cube.
    """
    bounded = np.isfinite(data.upper - data.lower)
    if not bounded.any():
        return FEWEST if np.isinf(data.lower).any() else len(times)
    if data.points.any():
        return len(times)
    ranks = np.searchsorted(np.sort(times), [data.lower[bounded], data.upper[bounded]])
    narrow = np.quantile(
        ranks[1] - ranks[0], 0.25, weights=data.counts[bounded], method="inverted_cdf"
    )
    return max(FEWEST, int(STEPS_A_ROW * len(times) / max(narrow, 1)))


def coarsened(data: Observations, wide: Mask, limit: int) -> Observations:
    """Move entries, and the ends of the `wide` rows, to the nearest of up to `limit` landmarks.

    Rows keep their places, so equal ones aren't merged. Data with few such times come back as is.
    """
    entry = np.empty(0) if data.entry is None else data.entry
    times = np.concatenate([data.lower[wide], data.upper[wide], entry])
    times = times[(times > data.support[0]) & (times < data.support[1])]
    if len(times) <= limit or len(np.unique(times)) <= limit:
        return data
    limit = limit if data.entry is not None else min(limit, _enough(data, times))
    grid = np.concatenate([data.support[:1], landmarks(times, limit), data.support[1:]])

    def mark(x: Array) -> Array:
        index = 1 + nearest(grid[1:-1], x)
        return np.where(x <= grid[0], 0, np.where(x >= grid[-1], len(grid) - 1, index))

    first, last = mark(data.lower[wide]), mark(data.upper[wide])
    # A row narrower than the grid's step becomes the step that holds its middle.
    step = np.clip(np.searchsorted(grid, data.values[wide]), 1, len(grid) - 1)
    lower, upper = data.lower.copy(), data.upper.copy()
    lower[wide] = grid[np.where(first == last, step - 1, first)]
    upper[wide] = grid[np.where(first == last, step, last)]
    if data.entry is None:
        return replace(data, lower=lower, upper=upper)
    start = np.where(data.points, np.nextafter(lower, -np.inf), lower)
    latest = np.maximum(np.searchsorted(grid, start, side="right") - 1, 0)
    return replace(data, lower=lower, upper=upper, entry=grid[np.minimum(mark(entry), latest)])
