"""Limit the number of distinct censoring and entry times."""

from dataclasses import dataclass, replace

import numpy as np

from stickbreak.arrays import Array, Integers, Mask, grouped
from stickbreak.data.observations import Observations

FEWEST, MOST = 48, 2048
TIMED_ROWS = 2**15  # whose times place the landmarks


@dataclass(frozen=True, eq=False)
class Marks:
    """Times as places in `grid`, whose ends are the support's."""

    grid: Array
    first: Array  # of the wide rows
    last: Array
    entry: Array  # of all rows, or empty
    moved: bool

    def merged(self, counts: Integers) -> Observations:
        """The wide rows, which have these counts, added up where they are now equal."""
        size = len(self.grid)
        pairs, group = grouped(self.first * size + self.last, size**2)
        totals = np.bincount(group, counts).astype(np.int64)
        return Observations(self.grid[pairs // size], self.grid[pairs % size], totals)


def from_first_entry(data: Observations) -> tuple[Observations, tuple[str, ...]]:
    """Start the support at the earliest entry, since nothing is known of what lies before it."""
    if data.entry is None or (first := float(data.entry.min())) <= data.support[0]:
        return data, ()
    note = f"No row was watched before {first:.6g}, so answers are for values above that."
    return replace(data, support=(first, data.support[1])), (note,)


def _enough(data: Observations, wide: Mask, times: Array) -> int:
    """How many landmarks a sampler needs.

    Their error falls with the square of their number, and the posterior's spread with √n at best.
    Narrow or open-ended rows get twice as many, since they make few distinct pairs of them.
    """
    fewest = float(np.clip(2 * data.size**0.25, FEWEST, 6 * FEWEST))
    rows = np.flatnonzero(wide)
    rows = rows[:: 1 + len(rows) // 1000]
    ends = np.array([data.lower[rows], data.upper[rows]])
    bounded = (ends[0] > data.support[0]) & (ends[1] < data.support[1])
    widths = np.diff(np.searchsorted(times, ends[:, bounded]), axis=0) / len(times)
    reach = np.quantile(widths, 0.9) if bounded.any() else 0
    return int(fewest / np.sqrt(np.clip(2 * reach, 0.25, 1)))


def _times(data: Observations, wide: Mask, stride: int) -> tuple[Array, Array]:
    """The distinct times of every stride-th row and of the heavy rows, and their counts."""
    picked = data.counts > stride
    picked[::stride] = True
    rows = np.flatnonzero(picked & wide if data.entry is None else picked)
    counts = data.counts[rows] * np.where(data.counts[rows] > stride, 1, stride)
    ends = [np.where(wide[rows], end[rows], np.inf) for end in (data.lower, data.upper)]
    times = np.array(ends if data.entry is None else [*ends, data.entry[rows]])
    inside = (times > data.support[0]) & (times < data.support[1])
    distinct, which = np.unique(times[inside], return_inverse=True)
    return distinct, np.bincount(which, np.broadcast_to(counts, times.shape)[inside])


def marked(
    data: Observations, wide: Mask, most: int = MOST, *, kept: int = 0, sampled: bool = True
) -> Marks:
    """Entries and the `wide` rows' ends, moved to about `most` landmarks or fewer.

    They stay where they are if they are no more than that, or than `kept`. A posterior that is
    `sampled` gets as few landmarks as will do.
    """
    low, high = data.support
    stride = 1 + (int(wide.sum()) if data.entry is None else len(wide)) // TIMED_ROWS
    times, counts = _times(data, wide, stride)
    limit = min(most, _enough(data, wide, times)) if sampled and len(times) > FEWEST else most
    kept = max(kept, limit)
    if len(times) <= kept and stride > 1:
        times, counts = _times(data, wide, 1)
    entry = np.empty(0) if data.entry is None else data.entry
    if len(times) <= kept:
        grid = np.concatenate([[low], times, [high]])
        first, last = np.searchsorted(grid, [data.lower[wide], data.upper[wide]])
        return Marks(grid, first, last, np.searchsorted(grid, entry), False)

    from stickbreak.data import snapping

    limit = min(limit, max(FEWEST, int(2 * data.size**0.5))) if sampled else limit
    edges, means = snapping.binned(data, times, counts, limit)
    grid = np.concatenate([[low], means, [high]])
    return Marks(grid, *snapping.snap(data.lower, data.upper, entry, wide, edges, grid), True)
