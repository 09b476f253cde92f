"""Cut the line into blocks, and say what the data tell of each."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from stickbreak.arrays import Array, Integers
from stickbreak.data.cells import landmarks, overlapping
from stickbreak.data.coarsening import coarsened
from stickbreak.data.observations import Observations

MAX_CUTS = 2048  # censoring and entry times, where the posterior has a closed form
MAX_OPEN_CUTS = 192  # where it needs iterating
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
    weighted = data.weights is not None
    if data.is_exact and not weighted:
        counts, zero, size = data.counts.astype(float), np.zeros(1, np.int64), [float(data.size)]
        rows = (data.lower, data.upper, counts, counts)
        return Blocks(np.empty(0), *rows, zero, zero, zero, np.array(size), np.array(size))

    notes = []
    wide = ~data.points & _overlaps(data)
    crossing, own = wide & (data.upper < data.support[1]), ~wide
    if len(np.unique(data.upper[own & ~data.points])) <= MAX_BARS:
        own = data.points
    elif not (own == data.points).all():
        notes.append("Values are taken as spread evenly within each of the many narrow intervals.")
    iterates = crossing.any() or (weighted and data.entry is not None)
    limit = MAX_OPEN_CUTS if iterates and _kinds(data, ~own) > MAX_CUTS // 4 else MAX_CUTS
    if (rows := coarsened(data, ~own, limit)) is not data:
        notes.append(f"Censoring and entry times were moved to the nearest of {limit:,} landmarks.")
    entry = np.full(len(own), -np.inf) if rows.entry is None else rows.entry
    times = [rows.lower[~own], rows.upper[~own], entry]
    if weighted and own.any():
        # Rows of unequal weight aren't Dirichlet, so a block holds one or a few neighbours.
        values, most = rows.upper[own], WEIGHT_BLOCKS if not iterates else MAX_OPEN_CUTS
        times.append((values if len(values) <= most else landmarks(values, most))[:-1])
    cuts = np.unique(np.concatenate(times))
    # A cut on the lower bound is kept only to part an exact value there from the rows above it.
    on_bound = (data.points & (data.lower == data.support[0])).any()
    cuts = cuts[((cuts > data.support[0]) | (on_bound & np.isfinite(cuts)))]
    cuts = cuts[cuts < data.support[1]]

    last = np.searchsorted(cuts, rows.upper)
    first = np.where(own, last, np.searchsorted(cuts, rows.lower, side="right"))
    first = np.where(~own & (rows.lower <= data.support[0]) & (last < len(cuts)), 0, first)
    entered = np.minimum(np.searchsorted(cuts, entry, side="right"), first)
    shape = (len(cuts) + 1,) * 3
    keys, group = np.unique(
        np.ravel_multi_index((first, last, entered), shape), return_inverse=True
    )
    weights, squares = _weights(data)
    carriers = replace(data, entry=None).take(own)
    carriers = carriers.merged() if own.any() and data.entry is not None else carriers
    return Blocks(
        cuts,
        carriers.lower,
        carriers.upper,
        *_weights(carriers),
        *np.unravel_index(keys, shape),
        np.bincount(group, weights),
        np.bincount(group, squares),
        tuple(notes),
    )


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
