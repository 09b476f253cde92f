"""The data as trees see them: counts on nodes, and rows that reach across nodes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from stickbreak.data.cells import overlapping
from stickbreak.data.landmarks import from_first_entry, marked
from stickbreak.data.observations import Observations
from stickbreak.distributions.fixed import Fixed, describe
from stickbreak.distributions.partition import Partition
from stickbreak.numerics.arrays import Array, Integers
from stickbreak.priors.trees.layout import Layout, default_base

HEAVY = 256  # observations in one interval
OUTLIERS = 1000  # rows that are looked at, in each tail
SURPRISE = 0.05  # the base expects less than this share of the values beyond an outlier


@dataclass(frozen=True, eq=False)
class Tally:
    """Rows that lie across a cut are settled in the node above it, and `spans` says the rest."""

    settled: Array  # each node's own rows
    spans: Array  # these two as `samplers.tree_pieces` takes them
    tops: Integers
    nodes: Integers  # for each interval row, the smallest node that holds it


@dataclass(frozen=True, eq=False)
class Rows:
    """The data, reduced once so that counting them on a tree doesn't depend on their size."""

    whole: Partition
    data: Observations
    intervals: Observations
    entries: Array  # rows (time, count)
    coarse: bool
    notes: tuple[str, ...]

    @classmethod
    def of(cls, data: Observations, base: Any) -> Rows:
        data, notes = from_first_entry(data)
        whole = Partition.whole(default_base(data) if base is None else base, data.support)
        low, high = whole.support
        outside = (data.upper < low) | (data.lower > high)
        outside |= ~data.points & ((data.upper == low) | (data.lower == high))
        if outside.any():
            raise ValueError(
                f"data has {data.values[outside][0]:.12g}, where the base {describe(whole.base)} "
                "has no mass; widen the base, or leave it out."
            )
        if data.is_exact:
            return cls(whole, data, data.take(slice(0)), np.empty((0, 2)), False, notes)
        wide = overlapping(data) | (data.upper == data.support[1]) | (data.lower == data.support[0])
        wide &= ~data.points
        marks, bars = marked(data, wide), data.take(~wide & ~data.points)
        intervals = marks.merged(data.counts[np.flatnonzero(wide)]).joined(
            Observations(bars.lower, bars.upper, bars.counts)
        )
        entered = np.bincount(marks.entry, data.counts[: len(marks.entry)], len(marks.grid))
        entries = np.column_stack([marks.grid, entered])[entered > 0]
        return cls(whole, data, intervals, entries, marks.moved, notes)

    @cached_property
    def _exact(self) -> Integers | slice:
        return np.flatnonzero(self.data.points) if len(self.intervals.counts) else slice(None)

    @cached_property
    def values(self) -> Array:
        """The exact ones, sorted."""
        return self.data.lower[self._exact]

    @cached_property
    def running(self) -> Integers:
        return np.append(0, np.cumsum(self.data.counts[self._exact]))

    def anchors(self, own_cuts: bool) -> Array | None:
        """Disjoint intervals and other rows' ends, as `layout.halving` takes them.

        A prior that has cuts of its own keeps them, unless imputing its counts wouldn't mix.
        """
        if self.intervals.counts.max(initial=0) <= HEAVY * own_cuts:
            return None
        pairs = np.column_stack([self.intervals.lower, self.intervals.upper])
        wide = overlapping(self.intervals)
        ends = np.unique(pairs[wide])
        return np.vstack([pairs[~wide], np.repeat(ends[np.isfinite(ends), None], 2, axis=1)])

    def default_anchors(self, base_given: bool) -> Array | None:
        """`anchors` and, unless the base was given, a cut before any outliers in each tail.

        They would otherwise lie in the outermost leaf, and count as ordinary values of it.
        """
        anchors, rows, cuts = self.anchors(own_cuts=base_given), self.data, []
        if base_given:
            return anchors
        for side, end in enumerate((slice(OUTLIERS), slice(-1, -OUTLIERS - 1, -1))):
            ranks, x = np.cumsum(rows.counts[end]), (rows.upper, rows.lower)[side][end]
            tails = self.whole.shares(x, 0)[side]
            far = (rows.size * tails < SURPRISE * ranks) & (tails > 0) & (ranks < 0.05 * rows.size)
            if far.any():
                tail = 2 * tails[far][-1]
                cuts.append(self.whole.point(np.array([1 - tail if side else tail]), 0).item())
        for cut in cuts:
            pairs = np.empty((0, 2)) if anchors is None else anchors
            bar = pairs[(pairs[:, 0] < cut) & (cut < pairs[:, 1])]
            pairs = np.vstack([pairs, [bar[0, 0] if len(bar) else cut] * 2])
            anchors = pairs[np.argsort(pairs[:, 0], kind="stable")]
        return anchors

    def log_base(self) -> Array:
        """Each row's log likelihood under the base."""
        logs = np.empty(len(self.data.counts))
        logs[self.data.points] = self.whole.log_density(self.values)
        lower, upper = np.clip([self.intervals.lower, self.intervals.upper], *self.whole.support)
        with np.errstate(divide="ignore"):
            logs[~self.data.points] = np.log(Fixed(self.whole.base).mass(lower, upper)[0])
        return np.asarray(logs - np.log(self.whole.masses[0]))

    def before(self, partition: Partition) -> Integers:
        """How many distinct exact values come before each cell, and then their number."""
        inner = np.searchsorted(self.values, partition.edges[1:-1], side="right")
        return np.concatenate([[0], inner, [len(self.values)]])

    def tally(self, layout: Layout) -> Tally:
        leaves = len(layout.widths)
        settled = np.append(np.zeros(leaves), np.diff(self.running[self.before(layout.partition)]))
        if self.data.is_exact:
            return Tally(settled, np.empty((0, 3)), *np.empty((2, 0), np.int64))
        start, stop = layout.position(self.intervals.lower), layout.position(self.intervals.upper)
        first = np.minimum(start.astype(np.int64), leaves - 1)
        last = np.maximum(np.ceil(stop).astype(np.int64) - 1, first)
        height = np.frexp(first ^ last)[1]  # of their common ancestor
        nodes = (first + leaves) >> height
        fits = (height == 0) | (stop - start == 1 << height)
        settled += np.bincount(nodes, self.intervals.counts, 2 * leaves)
        entries = np.minimum(layout.position(self.entries[:, 0]), np.nextafter(leaves, 0))
        unseen = np.column_stack([0 * entries, entries, -self.entries[:, 1]])[entries > 0]
        spans = np.column_stack([start, stop, self.intervals.counts])[~fits]
        tops = np.append(nodes[~fits], np.ones(len(unseen), np.int64))
        return Tally(settled, np.vstack([spans, unseen]), tops, nodes)
