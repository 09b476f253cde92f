"""Where a tree's cuts are: at quantiles of the base, unless anchors move them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from scipy import special

from stickbreak.data.validation import WHOLE_LINE
from stickbreak.distributions.fixed import ScipyDistribution
from stickbreak.distributions.partition import Partition
from stickbreak.numerics import binary_trees
from stickbreak.numerics.arrays import Array
from stickbreak.priors.base_measure import uniform

Anchors: TypeAlias = Sequence[float | Sequence[float]]  # points, and (low, high) pairs

SAME_POINT = 1e-11  # in base mass: ends this close differ only by rounding error
MAX_VALUES = 2**25  # draws × leaves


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
