"""Move many censoring and entry times to a few landmarks, with no shift on average."""

import numpy as np

from stickbreak.arrays import Array, Mask, arcsine_grid, evenly
from stickbreak.data.observations import Observations
from stickbreak.data.turnbull import turnbull
from stickbreak.jit import kernel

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


def binned(data: Observations, times: Array, count: int) -> tuple[Array, Array]:
    """The lower edges and the means of up to `count` bins of the sorted times.

    They are narrow where either the times or the values crowd, and in the tails.
    """
    levels = np.linspace(0, 1, len(times)) + _pilot_cdf(data, times)
    shares = arcsine_grid(count + 1)[1:-1]
    inner = np.searchsorted(levels, levels[0] + 0.99987 * shares * (levels[-1] - levels[0]))
    starts = np.unique(np.searchsorted(times, times[np.append(0, inner)]))
    sizes, edges = np.diff(starts, append=len(times)), times[starts]
    return edges, edges + np.add.reduceat(times - np.repeat(edges, sizes), starts) / sizes


@kernel
def _up_to(edges: Array, x: float) -> int:
    """How many edges are at most x, but at least one. It has no branch to mispredict."""
    base, size = 0, len(edges)
    while size > 1:
        half = size >> 1
        base += half * (edges[np.uint64(base + half)] <= x)
        size -= half
    return base + 1


@kernel
def snap(
    lower: Array, upper: Array, entry: Array, wide: Mask, edges: Array, grid: Array
) -> tuple[Array, Array, Array]:
    """The places in `grid` of the wide rows' ends, and of all entries, if there are any.

    `grid` is the bins' landmarks between the support's ends.
    """
    count, end = wide.sum(), len(grid) - 1
    firsts, lasts = np.empty(count, np.int32), np.empty(count, np.int32)
    entries, count = np.zeros(len(entry), np.int32), 0
    for row in range(len(lower)):
        low, high = lower[row], upper[row]
        if wide[row]:
            first = 0 if low <= grid[0] else _up_to(edges, low)
            last = end if high >= grid[end] else _up_to(edges, high)
            if first == last:  # narrower than a bin, so it becomes the step that holds its middle
                first -= low + (high - low) / 2 < grid[first]
                last = first + 1
            firsts[count], lasts[count], count = first, last, count + 1
        if len(entry) and entry[row] > grid[0]:
            if not wide[row]:
                first = _up_to(grid, low if low < high else np.nextafter(low, -np.inf)) - 1
            entries[row] = min(_up_to(edges, entry[row]), first)
    return firsts, lasts, entries
