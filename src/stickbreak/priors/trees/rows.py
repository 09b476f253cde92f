"""The likelihood's terms on a tree: counts on nodes, and intervals that reach across nodes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stickbreak.data.cells import overlapping
from stickbreak.data.landmarks import from_first_entry
from stickbreak.data.observations import Observations
from stickbreak.distributions.fixed import Fixed, ScipyDistribution, describe
from stickbreak.distributions.partition import Partition
from stickbreak.numerics.arrays import Array, Integers
from stickbreak.priors.base_measure import fitted_base
from stickbreak.priors.trees.layout import Layout
from stickbreak.recording.likelihood import Likelihood

HEAVY = 256  # observations in one interval
OUTLIERS = 1000  # rows that are looked at, in each tail
SURPRISE = 0.05  # the base expects less than this share of the values beyond an outlier


@dataclass(frozen=True, eq=False)
class Tally:
    """An interval is counted in the smallest node that holds it, and `spans` says the rest."""

    settled: Array  # each node's own count
    nodes: Integers  # for each interval, that smallest node
    spans: Array  # these two as `target.into_pieces` takes them
    tops: Integers


@dataclass(frozen=True, eq=False)
class Rows:
    """The data, reduced once so that counting them on a tree doesn't depend on their size."""

    whole: Partition  # the tree's root
    data: Observations
    likelihood: Likelihood

    @classmethod
    def of(cls, data: Observations, base: ScipyDistribution | None) -> Rows:
        # No cells are spent before the first entry, and rows that entered then need no sampler.
        data = from_first_entry(data)[0]
        whole = Partition.whole(fitted_base(data) if base is None else base, data.support)
        low, high = whole.support
        outside = (data.upper < low) | (data.lower > high)
        outside |= ~data.points & ((data.upper == low) | (data.lower == high))
        if outside.any():
            raise ValueError(
                f"data has {data.values[outside][0]:.12g}, where the base {describe(whole.base)} "
                "has no mass; widen the base, or leave it out."
            )
        return cls(whole, data, Likelihood.of(data))

    @property
    def values(self) -> Array:
        """The exact ones, sorted."""
        return self.likelihood.points

    @cached_property
    def intervals(self) -> Observations:
        """Those that hold rows."""
        terms, seen = self.likelihood, slice(self.likelihood.seen)
        return Observations(terms.lower[seen], terms.upper[seen], terms.counts[seen].astype(int))

    @property
    def is_merged(self) -> bool:
        """Whether the terms are no longer the data's own rows, one for one."""
        terms = len(self.values) + self.likelihood.seen
        return not self.likelihood.exact or terms < len(self.data.counts)

    @cached_property
    def _running(self) -> Array:
        return np.append(0, np.cumsum(self.likelihood.point_counts))

    def anchors(self, own_cuts: bool) -> Array | None:
        """Disjoint intervals and other rows' ends, as `layout.halving` takes them.

        A prior that has cuts of its own keeps them, unless imputing its counts wouldn't mix.
        """
        if self.intervals.counts.max(initial=0) <= (HEAVY if own_cuts else 0):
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
        leaves, terms, seen = len(layout.widths), self.likelihood, self.likelihood.seen
        settled = np.append(np.zeros(leaves), np.diff(self._running[self.before(layout.partition)]))
        if self.data.is_exact:
            return Tally(settled, np.empty(0, np.int64), np.empty((0, 3)), np.empty(0, np.int64))
        start, entries = np.split(layout.position(terms.lower), [seen])
        stop = layout.position(terms.upper[:seen])
        first = np.minimum(start.astype(np.int64), leaves - 1)
        last = np.maximum(np.ceil(stop).astype(np.int64) - 1, first)
        levels_up = np.frexp(first ^ last)[1]  # to their common ancestor
        nodes = (first + leaves) >> levels_up
        settled += np.bincount(nodes, terms.counts[:seen], 2 * leaves)
        across = (levels_up > 0) & (stop - start != 1 << levels_up)
        spans = np.column_stack([start, stop, terms.counts[:seen]])[across]
        # A window is given by the span before it, where the sampler imputes the unseen rows.
        late = (terms.lower[seen:] > self.whole.support[0]) & (entries > 0)
        entries = np.minimum(entries[late], np.nextafter(leaves, 0))
        unseen = np.column_stack([np.zeros(len(entries)), entries, terms.counts[seen:][late]])
        tops = np.append(nodes[across], np.ones(len(unseen), np.int64))
        return Tally(settled, nodes, np.vstack([spans, unseen]), tops)
