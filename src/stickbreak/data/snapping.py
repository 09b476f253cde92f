"""Move many censoring and entry times to a few landmarks, with no shift on average."""

import numpy as np

from stickbreak.arrays import Array, Mask, arcsine_grid, evenly
from stickbreak.data.observations import Observations
from stickbreak.data.turnbull import turnbull
from stickbreak.jit import kernel

HEAVY = 1.9871  # mean bins, which a time must fill to get its own
BUCKETS = 2**15
PILOT_CELLS, PILOT_ROWS, PILOT_STEPS = 256, 2048, 150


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
