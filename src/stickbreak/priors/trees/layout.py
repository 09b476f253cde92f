"""A tree's cuts, at the base's quantiles unless anchors move them, and the rows counted on it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from scipy import special

from stickbreak.data.cells import overlapping
from stickbreak.data.landmarks import from_first_entry
from stickbreak.data.observations import Observations
from stickbreak.data.validation import WHOLE_LINE
from stickbreak.distributions.fixed import Fixed, ScipyDistribution, describe
from stickbreak.distributions.piecewise import Partition
from stickbreak.numerics import binary_trees
from stickbreak.numerics.arrays import Array, Integers
from stickbreak.priors.base_measure import fitted_base, uniform
from stickbreak.recording.likelihood import Likelihood

Anchors: TypeAlias = Sequence[float | Sequence[float]]  # points, and (low, high) pairs

SAME_POINT = 1e-11  # in base mass: ends this close differ only by rounding error
MAX_VALUES = 2**25  # draws × leaves
HEAVY = 256  # observations in one interval
OUTLIERS = 1000  # rows that are looked at, in each tail
SURPRISE = 0.05  # the base expects less than this share of the values beyond an outlier


@dataclass(frozen=True, eq=False)
class Layout:
    """The leaves, and the part of the base's mass that each holds."""

    partition: Partition
    widths: Array

    @cached_property
    def masses(self) -> Array:
        """The base's mass in each node."""
        return binary_trees.totals(np.append(np.zeros(len(self.widths)), self.widths))

    @cached_property
    def shares(self) -> Array:
        """Each node's part of its parent's base mass."""
        return np.asarray(self.masses / binary_trees.with_sibling(self.masses))

    def position(self, x: Array) -> Array:
        """Points measured in leaves, so that the cuts are at the whole numbers."""
        cell = self.partition.locate(x)
        share, slack = self.partition.shares(x, cell)[0], SAME_POINT / self.widths[cell]
        return np.asarray(
            cell + np.where(abs(share - np.rint(share)) < slack, np.rint(share), share)
        )


def halving(
    whole: Partition, depth: int, anchors: Anchors | Array | None = None, shift: float = 0.0
) -> Layout:
    """Cut each cell in two of equal base mass, unless an anchor moves the cut.

    `anchors` are sorted pairs. A cell that holds points (p, p) is cut at the nearest of them, and a
    cut that falls inside a bar (low, high) moves to its nearer end. `shift` moves all the cuts
    along the base's logit scale.
    """
    pairs = np.reshape(np.asarray([] if anchors is None else anchors, float), (-1, 2))
    marks = _shifted(whole.shares(pairs, 0)[0], -shift)
    is_point, never = pairs[:, 0] == pairs[:, 1], [[-1.0, -1.0], [2.0, 2.0]]
    points = np.concatenate([[-1.0], marks[is_point, 0], [2.0]])
    bars = np.vstack([never[0], marks[~is_point], never[1]])
    edges = np.array([0.0, 1.0])
    for _ in range(depth):
        low, high = edges[:-1], edges[1:]
        middle = (low + high) / 2
        bar = bars[np.searchsorted(bars[:, 0], middle) - 1]
        cuts = np.where(middle < bar[:, 1], _nearer(bar.T, low, high, middle), middle)
        after = np.searchsorted(points, middle)
        cuts = _nearer(points[[after - 1, after]], low, high, cuts)
        edges = np.append(np.column_stack([low, cuts]), 1.0)
    levels = _shifted(edges, shift)
    cuts, order = whole.point(levels[1:-1], 0), np.argsort(marks, axis=None, kind="stable")
    moved = np.isin(edges[1:-1], marks)
    cuts[moved] = pairs.flat[order[np.searchsorted(marks.flat[order], edges[1:-1][moved])]]
    return Layout(whole.cut(np.maximum.accumulate(cuts)), np.maximum(np.diff(levels), 1e-300))


def _nearer(ends: Array, low: Array, high: Array, otherwise: Array) -> Array:
    """Of the two ends around each cell's middle, the nearer of those that lie within the cell."""
    within = (low + SAME_POINT < ends) & (ends < high - SAME_POINT)
    distances = np.where(within, abs(ends - (low + high) / 2), np.inf)
    # The small tilt settles ties alike in any units.
    nearer = np.where(distances[0] < 0.9987 * distances[1], ends[0], ends[1])
    return np.where(within.any(axis=0), nearer, otherwise)


def _shifted(levels: Array, shift: float) -> Array:
    return np.asarray(special.expit(special.logit(levels) + shift)) if shift else levels


def check_leaves(draws: int, depth: int) -> None:
    if draws * 2**depth > MAX_VALUES:
        raise ValueError(
            f"{draws:,} draws of depth {depth} make more than {MAX_VALUES:,} leaves; lower depth= "
            "or draws=. Only a PolyaTree on exact values (resolution=0), with no anchors or tails, "
            "can go deeper."
        )


def default_depth(size: int, most: int) -> int:
    """It grows with log₂ of the size, from `most` − 4 to `most` at about a thousand."""
    return int(np.clip(np.ceil(np.log2(size)) + most - 10, most - 4, most))


def own_base(base: ScipyDistribution | None) -> ScipyDistribution:
    """The base of a prior that has seen no data."""
    return uniform((0.0, 1.0)) if base is None else base


def own_root(base: ScipyDistribution | None) -> Partition:
    """The one cell that such a prior starts from."""
    return Partition.whole(own_base(base), WHOLE_LINE)


def as_anchors(anchors: Anchors) -> tuple[tuple[float, float], ...]:
    """Numbers and (low, high) pairs, as sorted pairs."""
    try:
        pairs = sorted((a, a) if np.ndim(a) == 0 else tuple(np.asarray(a)) for a in anchors)
        table = np.array(pairs, float).reshape(len(pairs), 2)
    except (TypeError, ValueError):
        raise ValueError(f"anchors is {anchors!r}; give numbers, or (low, high) pairs.") from None
    if not (np.isfinite(table).all() and (table[:, 0] <= table[:, 1]).all()):
        raise ValueError(f"anchors is {anchors!r}; give finite numbers, and each pair's low first.")
    return tuple((low, high) for low, high in table.tolist())


def anchors_used(anchors: Anchors | Array | None, layouts: Sequence[Layout]) -> Anchors | None:
    """Those that became cuts, which alone give the same trees again."""
    if anchors is None:
        return None
    pairs = np.reshape(np.asarray(anchors, float), (-1, 2))
    used = np.isin(pairs, [each.partition.edges for each in layouts]).any(axis=1)
    return [(low, high) for low, high in pairs[used].tolist()]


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
