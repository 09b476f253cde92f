"""A tree's base distribution and cuts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from scipy import special

from stickbreak.data.observations import Observations
from stickbreak.data.validation import as_finite
from stickbreak.distributions.partition import Partition
from stickbreak.numerics import binary_trees
from stickbreak.numerics.arrays import Array
from stickbreak.priors.base_measure import CROWDED, fitted_normal, linear, straighten

Anchors: TypeAlias = tuple[tuple[float, float], ...]

SAME_POINT = 1e-11  # in base mass: ends this close differ only by rounding error
MAX_VALUES = 2**25  # draws × leaves
BENT = 4.0  # distances to the farther quartile, beyond which the default base's tails grow heavy
FARTHEST = 6.0  # normal scores of the default base, at which cuts can still be told apart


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


def halving(whole: Partition, depth: int, anchors: Any = None, shift: float = 0.0) -> Layout:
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


def as_points(values: Any, name: str) -> tuple[float, ...]:
    return tuple(as_finite(values, name).tolist())


def check_leaves(draws: int, depth: int) -> None:
    if draws * 2**depth > MAX_VALUES:
        raise ValueError(
            f"{draws:,} draws of depth {depth} make more than {MAX_VALUES:,} leaves; lower depth= "
            "or draws=. Only a PolyaTree on exact values (resolution=0), with no anchors or tails, "
            "can go deeper."
        )


def default_depth(size: int, most: int) -> int:
    return int(np.clip(np.ceil(np.log2(size)) + most - 10, most - 4, most))


def default_base(data: Observations) -> Any:
    """Uniform on a bounded support; otherwise the Johnson SU that is closest to the data.

    That family reaches from the normal to skewed and heavy-tailed shapes, and has every moment.
    """
    from scipy import stats

    width = data.support[1] - data.support[0]
    if np.isfinite(width) and not 0 < np.ptp(data.quantile([0.2499, 0.7501])) < CROWDED * width:
        return linear(data.support).distribution
    extremes = data.extremes
    if extremes[0] == extremes[1]:
        raise ValueError(f"Every row is at {extremes[0]:g}, so the data give no scale; pass base=.")
    centre, scale = straighten(data if data.is_exact else data.outline, extremes)
    # A sample can't show that its tails stay light beyond its ends, so the axis always bends.
    scale = min(scale, BENT * abs(data.quantile([0.2499, 0.7501]) - centre).max() or scale)
    mean, sd = fitted_normal(data, lambda x: np.arcsinh((x - centre) / scale))
    # Only a row that rules out the middle shows that there is mass far from it.
    reached = extremes if data.is_exact else np.array([data.upper.min(), data.lower.max()])
    farthest = abs(np.arcsinh((np.clip(reached, *extremes) - centre) / scale) - mean).max()
    # A little wider than the sample, whose own spread understates a small sample's tails.
    sd = float(max(sd * (1 + 4 / data.size + data.size**-0.5), farthest / FARTHEST))
    return stats.johnsonsu(-mean / sd, 1 / sd, centre, scale)


def own_base(base: Any) -> Any:
    """The base of a prior that has seen no data."""
    return linear((0.0, 1.0)).distribution if base is None else base


def as_anchors(anchors: Any) -> Anchors:
    """Numbers and (low, high) pairs, as sorted pairs."""
    try:
        pairs = sorted((a, a) if np.ndim(a) == 0 else tuple(a) for a in anchors)
        table = np.array(pairs, float).reshape(len(pairs), 2)
    except (TypeError, ValueError):
        raise ValueError(f"anchors is {anchors!r}; give numbers, or (low, high) pairs.") from None
    if not (np.isfinite(table).all() and (table[:, 0] <= table[:, 1]).all()):
        raise ValueError(f"anchors is {anchors!r}; give finite numbers, and each pair's low first.")
    return tuple((low, high) for low, high in table.tolist())


def anchors_used(anchors: Any, layouts: Sequence[Layout]) -> Any:
    """Those that became cuts, which alone give the same trees again."""
    if anchors is None:
        return None
    pairs = np.reshape(np.asarray(anchors, float), (-1, 2))
    return pairs[np.isin(pairs, [each.partition.edges for each in layouts]).any(axis=1)].tolist()
