"""The data as the log-spline sees them: weighted points, a few true intervals, and landmarks."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stickbreak.data.cells import reduce
from stickbreak.data.observations import Observations
from stickbreak.data.validation import WHOLE_LINE, Support
from stickbreak.numerics.arrays import Array
from stickbreak.recording.lattice import off_the_bounds

CROWDED = 100
FAR = 100.0  # in ranges of the data


@dataclass(frozen=True, eq=False)
class Sample:
    points: Array
    point_counts: Array
    lower: Array  # of intervals; late entry is an interval with a negative count
    upper: Array
    interval_counts: Array
    values: Array  # a sorted point for every cell, to measure features by
    shares: Array
    size: int
    centre: float
    spread: float
    support: Support
    inmost: tuple[float, float]  # an edge must lie outside these
    spacing: tuple[float, float]  # between values, near each end
    places: Array  # where the log density may have a kink or a jump
    gaps: Array  # the places at which an empty stretch starts, the emptiest first

    @cached_property
    def open_ended(self) -> tuple[bool, bool]:
        """Whether censored rows reach each end of the support."""
        seen = self.interval_counts > 0
        low, high = self.lower[seen] <= self.support[0], self.upper[seen] >= self.support[1]
        return bool(low.any()), bool(high.any())

    def quantile(self, p: Array | float) -> Array:
        return np.asarray(np.interp(p, np.cumsum(self.shares) - self.shares / 2, self.values))


def summarize(data: Observations) -> Sample:
    cells = reduce(off_the_bounds(data), _cell_limit(data.size))
    lower, upper, counts = cells.lower, cells.upper, cells.counts.astype(float)
    order = np.argsort(cells.mean, kind="stable")
    values, shares = cells.mean[order], counts[order] / data.size
    ends = np.concatenate([lower, upper])
    ends = np.unique(ends[np.isfinite(ends)])
    first, centre, third = np.interp([0.25, 0.5, 0.75], np.cumsum(shares) - shares / 2, values)
    spread = (third - first) or np.ptp(ends)
    # A bound that is very far away shapes nothing, and a grid that reached it would be too coarse.
    low, high = np.where(
        abs(np.array(data.support) - centre) > FAR * np.ptp(values), WHOLE_LINE, data.support
    )
    if (low, high) != data.support:
        lower, upper = (
            np.where(lower <= data.support[0], low, lower),
            np.where(upper >= data.support[1], high, upper),
        )
        ends = ends[~np.isin(ends, np.setdiff1d(data.support, (low, high)))]

    width = upper - lower
    inside = (lower > data.support[0]) & (upper < data.support[1]) & ~cells.wide
    merged = (cells.exact_counts == cells.counts) & inside
    # An interval over which the density can hardly change tells no more than a point.
    sharp = (
        inside
        & (width < 0.04 * (spread + abs(cells.mean - centre)))
        & (counts < 0.02 * data.size + 2)
    )
    sharp[order[[0, -1]]] &= width[order[[0, -1]]] < 0.01 * spread
    # Fine cosines could fit two points that stood for very many values, so those stay intervals.
    known = (merged | sharp) & ((counts <= CROWDED) | (width == 0))
    # Two points with a cell's mean and variance stand for its values.
    mean, sd = cells.mean[known], np.sqrt(cells.variance[known])
    sd = np.minimum(sd, 0.999 * np.minimum(mean - lower[known], upper[known] - mean))
    pair = sd > 0
    points = np.concatenate([mean - sd, (mean + sd)[pair]])
    halves = np.where(pair, counts[known] / 2, counts[known])
    inmost = (
        min(points.min(initial=np.inf), upper[~known].min(initial=np.inf)),
        max(points.max(initial=-np.inf), lower[~known].max(initial=-np.inf)),
    )
    if inmost[0] >= inmost[1]:  # all rows hold one point, so they show no edge
        inmost = (min(inmost[1], values[0]), max(inmost[0], values[-1]))
    near = min(3, len(ends) - 1)
    floor = 1e-12 * abs(ends[[0, -1]])
    spacing = np.maximum(np.array([ends[near] - ends[0], ends[-1] - ends[-1 - near]]) / near, floor)
    # The prior is scaled by these same values, so a tiny sample is trusted less.
    trust = 1 - 2 / max(data.size, 3) ** 1.2
    return Sample(
        points,
        trust * np.concatenate([halves, halves[pair]]),
        np.concatenate([lower[~known], cells.entries]),
        np.concatenate([upper[~known], np.full(len(cells.entries), np.inf)]),
        trust * np.concatenate([counts[~known], -cells.entry_counts]),
        values,
        shares,
        data.size,
        float(centre),
        float(spread),
        (float(low), float(high)),
        (float(inmost[0]), float(inmost[1])),
        (float(spacing[0]), float(spacing[1])),
        *_places(lower[~cells.wide], upper[~cells.wide], counts[~cells.wide]),
    )


def _cell_limit(size: int) -> int:
    return int(max(np.clip(40 * size**0.2, 150, 250), min(22 * size**0.2, 800)))


def _places(lower: Array, upper: Array, counts: Array) -> tuple[Array, Array]:
    """A place between each two cells, or one at each end of a stretch that is strikingly empty."""
    if len(counts) < 12:
        return np.empty(0), np.empty(0, int)
    # The room that one value takes, judged from the four cells before each gap and the four after.
    total, pairs = np.append(0, np.cumsum(counts)), np.arange(3, len(counts) - 4)
    before = (upper[pairs] - lower[pairs - 3]) / (total[pairs + 1] - total[pairs - 3])
    after = (upper[pairs + 4] - lower[pairs + 1]) / (total[pairs + 5] - total[pairs + 1])
    start, stop = upper[pairs], lower[pairs + 1]
    emptiness = (stop - start) / np.maximum(before, after)
    empty = emptiness > 12
    starts = np.where(empty, start + before, start + (stop - start) / 2)
    places = np.sort(np.concatenate([starts, (stop - after)[empty]]))
    return places, np.searchsorted(places, starts[empty][np.argsort(-emptiness[empty])])
