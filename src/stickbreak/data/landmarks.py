"""Limit the number of distinct censoring and entry times."""

from dataclasses import dataclass, replace

import numpy as np

from stickbreak.data.observations import Observations
from stickbreak.data.turnbull import turnbull
from stickbreak.numerics.arrays import Array, Integers, Mask, arcsine_grid, evenly, grouped
from stickbreak.numerics.jit import kernel

FEWEST, MOST = 48, 2048
TIMED_ROWS = 2**15  # whose times place the landmarks
HEAVY = 1.9871  # mean bins, which a time must fill to get its own
BUCKETS = 2**15
PILOT_CELLS, PILOT_ROWS, PILOT_STEPS = 256, 2048, 150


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

    limit = min(limit, max(FEWEST, int(2 * data.size**0.5))) if sampled else limit
    edges, means = binned(data, times, counts, limit)
    grid = np.concatenate([[low], means, [high]])
    return Marks(grid, *snap(data.lower, data.upper, entry, wide, edges, grid), True)


def _pilot_cdf(data: Observations, times: Array) -> Array:
    """A rough CDF at the sorted times, which shows where among them the values lie."""
    rows = data.outline.thinned(PILOT_ROWS)
    cuts = np.unique(times[evenly(len(times), PILOT_CELLS)])
    last = np.searchsorted(cuts, rows.upper)
    first = np.minimum(np.searchsorted(cuts, rows.lower, side="right"), last)
    even = np.full(len(cuts) + 1, 1 / (len(cuts) + 1))
    masses = turnbull(rows.counts.astype(float), first, last, 0 * last, even, 1e-4, PILOT_STEPS)
    return np.asarray(np.interp(times, cuts, np.cumsum(masses[:-1])))


def binned(data: Observations, times: Array, counts: Array, bins: int) -> tuple[Array, Array]:
    """The lower edges and the means of about this many bins of the sorted, distinct times.

    They are narrow where either the times or the values crowd, and in the tails. A time that many
    rows share, such as the end of a study, is a bin of its own.
    """
    heavy = counts > counts.sum() * HEAVY / bins
    ranks = np.cumsum(np.where(heavy, 1, counts))
    levels = ranks / ranks[-1] + _pilot_cdf(data, times)
    shares = 0.99987 * arcsine_grid(bins + 1)[:-1]
    starts = np.searchsorted(levels, levels[0] + shares * (levels[-1] - levels[0]))
    starts = np.union1d(starts, np.flatnonzero(heavy | np.append(False, heavy[:-1])))
    offsets = times - np.repeat(times[starts], np.diff(starts, append=len(times)))
    shifts = np.add.reduceat(counts * offsets, starts) / np.add.reduceat(counts, starts)
    return times[starts], times[starts] + shifts


@kernel
def _up_to(edges: Array, values: Array) -> Array:
    """How many edges are at most each value, but at least one.

    A table of even buckets leaves few edges to bisect: a full search mispredicts its branches.
    """
    origin, scale = edges[0], BUCKETS / max(edges[-1] - edges[0], 1e-300)
    before, counts = np.zeros(BUCKETS + 2, np.int32), np.empty(len(values), np.int32)
    for edge in edges:
        before[int(min((edge - origin) * scale, BUCKETS)) + 1] += 1
    for bucket in range(BUCKETS + 1):
        before[bucket + 1] += before[bucket]
    for k in range(len(values)):
        bucket = int(min(max((values[k] - origin) * scale, 0), BUCKETS))
        low, high = before[bucket], before[bucket + 1]
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if edges[middle] <= values[k] else (low, middle)
        counts[k] = max(low, 1)
    return counts


@kernel
def snap(
    lower: Array, upper: Array, entry: Array, wide: Mask, edges: Array, grid: Array
) -> tuple[Array, Array, Array]:
    """The places in `grid` of the wide rows' ends, and of all entries, if there are any.

    `grid` is the bins' landmarks between the support's ends.
    """
    count, end = wide.sum(), len(grid) - 1
    firsts, lasts = np.empty(count, np.int32), np.empty(count, np.int32)
    entries, ends, count, home = _up_to(edges, entry), _up_to(edges, upper), 0, 0
    for row in range(len(lower)):
        low, high = lower[row], upper[row]
        while home + 1 < len(edges) and edges[home + 1] <= low:  # the rows are sorted
            home += 1
        if wide[row]:
            first = 0 if low <= grid[0] else home + 1
            last = end if high >= grid[end] else ends[row]
            if first == last:  # narrower than a bin, so it becomes the step that holds its middle
                first -= low + (high - low) / 2 < grid[first]
                last = first + 1
            firsts[count], lasts[count], count = first, last, count + 1
        if len(entry):
            if not wide[row]:
                first = home + (grid[home + 1] < low or grid[home + 1] == low < high)
            entries[row] = min(entries[row], first) * (entry[row] > grid[0])
    return firsts, lasts, entries
