"""Cut the line into blocks, and say what the data tell of each."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from stickbreak.arrays import Array, Integers, Mask
from stickbreak.data.cells import landmarks, overlapping
from stickbreak.data.coarsening import coarsened
from stickbreak.data.observations import Observations

MAX_CUTS = 2048  # censoring and entry times, where the posterior has a closed form
FEWER_CUTS = 512  # enough for censoring alone, whose error falls with the square of their number
MAX_OPEN_CUTS = 192  # where the posterior needs iterating
MAX_BARS = 256  # disjoint intervals, beyond which each is filled evenly
WEIGHT_BLOCKS = 1024


@dataclass(frozen=True, eq=False)
class Blocks:
    """Block j is (cuts[j − 1], cuts[j]]. The groups are as in `samplers.blocks`."""

    cuts: Array
    # The rows that carry mass themselves: exact values and narrow bars, sorted.
    lower: Array
    upper: Array
    weights: Array
    squares: Array
    # All rows, added up where they tell the same of the blocks.
    first: Integers
    last: Integers
    entry: Integers
    totals: Array
    square_totals: Array
    notes: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        return len(self.cuts) + 1

    @property
    def is_open(self) -> Array:
        """Which groups are left or interval censored across blocks."""
        return np.asarray((self.first < self.last) & (self.last < self.size - 1))


def into_blocks(data: Observations) -> Blocks:
    if data.is_exact and data.weights is None:
        counts, zero, size = (
            data.counts.astype(float),
            np.zeros(1, np.int64),
            np.ones(1) * data.size,
        )
        return Blocks(
            np.empty(0), data.lower, data.upper, counts, counts, zero, zero, zero, size, size
        )

    notes, wide = [], ~data.points & _overlaps(data)
    many_bars = len(np.unique(data.upper[~wide & ~data.points])) > MAX_BARS
    own = ~wide if many_bars else data.points  # the rows that carry mass themselves
    if many_bars:
        notes.append("Values are taken as spread evenly within each of the many narrow intervals.")
    iterates = (wide & (data.upper < data.support[1])).any()
    iterates |= data.weights is not None and data.entry is not None
    limit, kinds = MAX_CUTS, _kinds(data, ~own)
    if iterates and kinds > FEWER_CUTS:
        limit = MAX_OPEN_CUTS
    elif kinds > MAX_CUTS and data.entry is None:
        limit = FEWER_CUTS
    if (rows := coarsened(data, ~own, limit)) is not data:
        notes.append(f"Censoring and entry times were moved to {limit:,} landmarks or fewer.")
    cuts = _cuts(rows, own, MAX_OPEN_CUTS if iterates else WEIGHT_BLOCKS)

    spans, shape = _spans(rows, own, cuts), (len(cuts) + 1,) * 3
    keys, group = np.unique(np.ravel_multi_index(spans, shape), return_inverse=True)
    first, last, entry = np.unravel_index(keys, shape)
    totals, square_totals = (np.bincount(group, each) for each in _weights(data))
    carriers = replace(data, entry=None).take(own)
    carriers = carriers.merged() if own.any() and data.entry is not None else carriers
    groups = (first, last, entry, totals, square_totals)
    return Blocks(cuts, carriers.lower, carriers.upper, *_weights(carriers), *groups, tuple(notes))


def _cuts(rows: Observations, own: Mask, weight_blocks: int) -> Array:
    times = [rows.lower[~own], rows.upper[~own], *([] if rows.entry is None else [rows.entry])]
    if rows.weights is not None:
        # Rows of unequal weight aren't Dirichlet, so a block holds one or a few neighbours.
        values = rows.upper[own]
        times.append(
            (landmarks(values, weight_blocks) if len(values) > weight_blocks else values)[:-1]
        )
    cuts, (low, high) = np.unique(np.concatenate(times)), rows.support
    # A cut on the lower bound is kept only to part an exact value there from the rows above it.
    on_bound = (rows.upper == low).any()
    return np.asarray(cuts[((cuts > low) | (on_bound & (cuts == low))) & (cuts < high)])


def _spans(rows: Observations, own: Mask, cuts: Array) -> tuple[Array, Array, Array]:
    """Each row's first and last block, and the block at which it entered."""
    last = np.searchsorted(cuts, rows.upper)
    first = np.where(own, last, np.searchsorted(cuts, rows.lower, side="right"))
    # A left-censored row that was cut back to the support still holds the bound itself.
    first[~own & (rows.lower <= rows.support[0]) & (last < len(cuts))] = 0
    entry = 0 if rows.entry is None else np.searchsorted(cuts, rows.entry, side="right")
    return first, last, np.minimum(entry, first)


def _overlaps(data: Observations) -> Array:
    """Rows that are unbounded or reach into another; the same bar may come with several entries."""
    new = np.append(True, (data.lower[1:] != data.lower[:-1]) | (data.upper[1:] != data.upper[:-1]))
    return np.asarray(overlapping(data.take(new))[np.cumsum(new) - 1])


def _kinds(data: Observations, wide: Array) -> int:
    return int(wide.sum()) + (0 if data.entry is None else len(np.unique(data.entry)))


def _weights(data: Observations) -> tuple[Array, Array]:
    if data.weights is None or data.squared_weights is None:
        return data.counts.astype(float), data.counts.astype(float)
    return data.weights, data.squared_weights
