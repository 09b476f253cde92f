"""A fine histogram of data too large for memory, in two passes, the same however they are split.

The first pass hashes every value into one of `BUCKETS` buckets, counts each bucket, and keeps the
value with the least hash. That is a sample of the distinct values that no order can change, and
a value that repeats heavily shows as a full bucket. The second pass counts bars whose values agree
in their leading bits, with as many bits as the sample can afford. DuckDB and Dask each run the
passes; this module plans the second, and turns its counts into observations.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stickbreak.data.cells import territories
from stickbreak.data.observations import Observations
from stickbreak.numerics.arrays import Array, Integers, Mask

EXACT_ROWS = 4_000_000  # up to here, nothing is binned
BUCKETS = 2**17
BARS = 2**15
_ALL_BITS = 53
_BARS_OF_ALL_GROUPS = 2**20
_WATCHED_BUCKETS = 1024
_LARGEST = 1e290  # `rounded` would overflow


class Tally(NamedTuple):
    """Sets of values: the least and the greatest of each, and how many there are."""

    low: Array
    high: Array
    counts: Integers

    def take(self, rows: Array) -> "Tally":
        return Tally(self.low[rows], self.high[rows], self.counts[rows])

    def pooled(self, keys: Array) -> "Tally":
        """One row for each distinct key, in their order."""
        order = np.argsort(keys, kind="stable")
        rows = self.take(order)
        starts = np.unique(keys[order], return_index=True)[1]
        return Tally(
            np.minimum.reduceat(rows.low, starts),
            np.maximum.reduceat(rows.high, starts),
            np.add.reduceat(rows.counts, starts),
        )


def stacked(*tallies: Tally) -> Tally:
    return Tally(*map(np.concatenate, zip(*tallies, strict=True)))


def splitter(bits: int) -> float:
    """The factor of Veltkamp's rounding to `bits` bits, which SQL can do as well as NumPy."""
    return float(2 ** (_ALL_BITS - bits) + 1) if bits < _ALL_BITS else 1.0


def rounded(values: Array, bits: int) -> Array:
    scaled = values * splitter(bits)
    return scaled - (scaled - values)


@dataclass(frozen=True)
class Plan:
    """What the second pass counts.

    Values that aren't strictly between `low` and `high`, or that hash to a `watched` bucket, are
    counted one by one. The rest go to the bar that they round to with `bits[0]` bits; or, if that
    bar is one of `crowded[0]`, with `bits[1]` bits; and so on.
    """

    low: float
    high: float
    watched: Integers
    bits: tuple[int, ...]
    crowded: tuple[Array, ...]

    def extreme(self, values: Array) -> Mask:
        return (values <= self.low) | (values >= self.high)

    def bars(self, values: Array) -> Array:
        values = np.clip(values, -_LARGEST, _LARGEST)
        bars = rounded(values, self.bits[0])
        inside = np.ones(len(values), bool)
        for bits, crowded in zip(self.bits[1:], self.crowded, strict=True):
            inside &= np.isin(bars, crowded)
            bars = np.where(inside, rounded(values, bits), bars)
        return bars


def make_plan(buckets: Integers, counts: Integers, sample: Array, groups: int = 1) -> Plan:
    """The plan, from the first pass: for each bucket that was hit, its count and its value."""
    budget = int(np.clip(_BARS_OF_ALL_GROUPS // groups, 256, BARS))
    if counts.sum() <= EXACT_ROWS or len(sample) <= budget:
        return Plan(np.inf, -np.inf, np.empty(0, np.int64), (_ALL_BITS,), ())
    fullest = np.lexsort((buckets, -counts))[:_WATCHED_BUCKETS]
    # The square root keeps chance from filling the list when buckets hold few rows.
    typical = np.median(counts)
    watched = buckets[fullest[counts[fullest] > 2 * typical + 5 * np.sqrt(typical)]]
    sample = np.sort(np.clip(sample, -_LARGEST, _LARGEST))
    bits, crowded, inside = [_affordable_bits(sample, budget)], [], sample
    # A peak that is narrow for its distance from zero falls in few bars; those get more bits.
    while len(bits) < 4:
        bars, bar_of, sizes = np.unique(
            rounded(inside, bits[-1]), return_inverse=True, return_counts=True
        )
        full = sizes > 32 * len(sample) / budget
        if not full.any():
            break
        inside = inside[full[bar_of]]
        crowded.append(bars[full])
        bits.append(_affordable_bits(inside, budget * len(inside) // len(sample)))
    return Plan(float(sample[0]), float(sample[-1]), watched, tuple(bits), tuple(crowded))


def _affordable_bits(ordered: Array, budget: int) -> int:
    bits = 2
    while bits < _ALL_BITS and np.count_nonzero(np.diff(rounded(ordered, bits + 1))) < budget:
        bits += 1
    return bits


def observations(tally: Tally, plan: Plan, omitted: int = 0) -> Observations:
    """The second pass's counts as exact values and disjoint bars."""
    _, bar_of = np.unique(plan.bars(tally.low), return_inverse=True)
    rest = np.bincount(bar_of, tally.counts)[bar_of] - tally.counts
    repeated = (tally.counts > 2 * rest + 10) | (tally.counts > 10 + tally.counts.sum() / 2048)
    exact = (tally.low == tally.high) & (repeated | plan.extreme(tally.low))
    bars = tally.take(~exact).pooled(bar_of[~exact])
    rows = stacked(tally.take(exact), _cut(bars, np.sort(tally.low[exact])))
    low, high, counts = rows.take(np.lexsort((rows.high, rows.low)))
    # A bar reaches halfway to its neighbours, as rounded values do, but not far into a gap.
    edges = territories(low, high)
    edges[1:-1] = np.where(edges[1:-1] < low[1:], edges[1:-1], high[:-1])  # neighbouring floats
    reach = high - low
    lower, upper = np.maximum(edges[:-1], low - reach), np.minimum(edges[1:], high + reach)
    return Observations(lower + 0.0, upper + 0.0, counts, omitted=omitted).merged()


def _cut(bars: Tally, points: Array) -> Tally:
    """The bars, cut at the `points` inside them, with their counts shared out by width."""
    first, last = np.searchsorted(points, bars.low, "right"), np.searchsorted(points, bars.high)
    pieces = [bars.take(first >= last)]
    for bar in np.flatnonzero(first < last):
        edges = np.concatenate([[bars.low[bar]], points[first[bar] : last[bar]], [bars.high[bar]]])
        below = np.rint(bars.counts[bar] * (edges - edges[0]) / (edges[-1] - edges[0]))
        pieces.append(Tally(edges[:-1], edges[1:], np.diff(below).astype(np.int64)))
    return stacked(*pieces)
