"""Tied values and repeated rows, on which a component would otherwise shrink to a spike.

A tied value is spread over its column's step. Whole rows can also repeat more exactly than rounding
explains, after resampling, joins and frequency weights. Taken one by one, their likeliest mixture
has a spike on every distinct row. So the chain learns the *partition* from the distinct rows, and
each draw's weights, means and covariances then come from all the rows, given it.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from stickbreak.numerics.arrays import Array, Integers, Mask
from stickbreak.priors.joint.base import Base, draw_component
from stickbreak.priors.joint.moves import Allocation, add_rows, gibbs_sweep
from stickbreak.recording.point_masses import whole_counts

Resolution: TypeAlias = Literal["auto"] | ArrayLike  # one step, or one a column

ASKED = 400  # rows whose neighbours are looked up
LEAST_CHANCE = 1 / 8  # of a row's being in the chain, however low its count
ENOUGH = 25  # rows a column, below which the chain is not thinned


def cell_widths(rows: Array, resolution: Resolution) -> Array:
    """The step to which each column is recorded. With "auto", 0 for a column without ties."""
    if _is_automatic(resolution):
        return np.array([_typical_step(column) for column in rows.T])
    try:
        widths = np.broadcast_to(np.asarray(resolution, float), rows.shape[1]).copy()
    except (TypeError, ValueError):
        widths = np.array([np.nan])
    if not (np.isfinite(widths) & (widths >= 0)).all():
        raise ValueError(
            f'resolution is {resolution!r}; give "auto", a number from 0 up, or one for each of '
            f"the {rows.shape[1]} columns."
        )
    return widths


def _is_automatic(resolution: Resolution) -> bool:
    return isinstance(resolution, str) and resolution == "auto"


def _typical_gap(values: Array) -> float:
    """Between sorted, distinct values: the step, if they fill a fair share of a lattice."""
    return float(np.quantile(np.diff(values), 0.25, method="lower")) if len(values) > 1 else 0.0


def _typical_step(column: Array) -> float:
    values, counts = np.unique(column, return_counts=True)
    if len(values) in (1, len(column)):
        return 0.0
    step = _typical_gap(values)
    top = counts.argmax()
    around = counts[max(top - 1, 0) : top + 2].sum() - counts[top]
    if counts[top] >= max(0.05 * len(column), 5 * around):
        # A pile, such as zeros among amounts: the gaps shrink with n, and its spike would too.
        low, high = np.quantile(column[column != values[top]], [0.25, 0.75])
        step = max(step, (high - low) / 20)
    return float(step)


@dataclass(frozen=True, eq=False)
class Repeats:
    """The rows to allocate, and how many of the table's each stands for. The chain's come first."""

    rows: Array
    weights: Array
    in_chain: int


def find_repeats(rows: Array, resolution: Resolution, rng: np.random.Generator) -> Repeats | None:
    """How to fit sorted rows; None if they can be taken as they are."""
    starts = np.flatnonzero(np.append(True, (rows[1:] != rows[:-1]).any(axis=1)))
    distinct, counts = rows[starts], np.diff(starts, append=len(rows))
    if np.sum(counts > 1) < max(3, 0.01 * len(counts)) or len(counts) <= rows.shape[1] + 1:
        return None
    steps = np.array([_typical_gap(np.unique(column)) for column in distinct.T])
    if not _is_automatic(resolution):
        given = cell_widths(rows, resolution)
        if not given.any():  # the caller says that the values are exact
            return None
        steps = np.maximum(steps, given)
    if _rounding_explains(distinct / np.where(steps > 0, steps, 1), counts):
        return None
    piled = _piles(counts)
    typical = counts[~piled].mean()
    copies = np.where(piled, np.minimum(counts // typical, len(counts)), 1).astype(np.int64)
    chances = np.ones(len(counts))
    if _counts_follow_place(distinct[~piled], counts[~piled]):
        # The counts shape the density, so the chain must see that shape: thin the lighter rows.
        least = np.clip(ENOUGH * rows.shape[1] / len(counts), LEAST_CHANCE, 1)
        chances = np.clip(counts / np.average(counts, weights=counts * ~piled), least, 1)
    chosen = whole_counts(chances, rng.random()) > 0
    order = np.argsort(~chosen, kind="stable")
    order = np.repeat(order, copies[order])
    return Repeats(distinct[order], (counts / copies)[order], int(copies[chosen].sum()))


def _piles(counts: Integers) -> Mask:
    """The rows that repeat far more than the rest, and so need a component each."""
    levels = np.unique(counts)
    apart = np.append(False, levels[1:] >= 5 * levels[:-1]) | (levels >= 0.05 * counts.sum())
    large = levels >= 10 * np.quantile(counts, 0.9, method="lower")
    return np.asarray(counts >= levels[apart & large].min(initial=levels[-1] + 1))


def _rounding_explains(cells: Array, counts: Integers) -> bool:
    """Rows that repeat by chance have others within a few steps, and common ones within one."""
    from scipy.spatial import KDTree

    tree, asked = KDTree(cells), _some(np.flatnonzero(counts > 1))
    near, _ = tree.query(cells[asked], k=[2], p=np.inf, distance_upper_bound=3.5)
    adjacent, _ = tree.query(cells[asked], k=[3], p=1, distance_upper_bound=1.5)
    return bool(np.isfinite(np.where(counts[asked, None] < 5, near, adjacent)).mean() >= 0.5)


def _counts_follow_place(rows: Array, counts: Integers) -> bool:
    """Whether rows' counts correlate with their neighbours', by three standard errors or more."""
    from scipy.spatial import KDTree

    if len(rows) < ENOUGH * rows.shape[1] or np.ptp(counts) == 0:
        return False
    kept = _some(np.arange(len(rows)), 10 * ASKED)
    points, logs = rows[kept].argsort(axis=0).argsort(axis=0), np.log(counts[kept])
    logs -= logs.mean()
    asked = _some(np.arange(len(kept)))
    _, neighbours = KDTree(points).query(points[asked], k=range(2, 10))
    products = logs[asked] * logs[neighbours].mean(axis=1)
    # Neighbours are often mutual, which can double the variance of the sum.
    return bool(products.sum() > 3 * np.sqrt(2 * products @ products))


def _some(indices: Integers, most: int = ASKED) -> Integers:
    return indices[:: -(-len(indices) // most)]


class Recount:
    """The clusters' moments with each row at its full count, kept up as the labels change."""

    def __init__(self, repeats: Repeats, slots: int) -> None:
        d = repeats.rows.shape[1]
        self.repeats = repeats
        self.labels = np.full(len(repeats.rows), -1)
        self.moments = np.zeros((slots, d + 1, d + 1))

    def draw(
        self,
        allocation: Allocation,
        base: Base,
        concentration: float,
        discount: float,
        rng: np.random.Generator,
    ) -> tuple[Array, Array, Array]:
        """The occupied components' sizes, means and whiteners."""
        rows, labels = self.repeats.rows, allocation.labels
        if len(rows) > len(labels):  # the rows that the chain lacks are allocated for this draw
            absent = np.arange(len(labels), len(rows))
            labels = np.append(labels, np.full(len(absent), -1))
            everyone = Allocation(rows, labels, *(part.copy() for part in allocation[2:]))
            gibbs_sweep(everyone, base, concentration, discount, absent, rng)
        self._follow(labels, base.block)
        distinct, d = np.bincount(labels), rows.shape[1]
        used = np.flatnonzero(distinct)
        sizes = self.moments[used, d, d]
        means, whiteners = np.empty((len(used), d)), np.zeros((len(used), d, d))
        for k, times in enumerate(sizes / distinct[used]):
            # The base is repeated as often as the rows are, or a few rows would make a spike.
            df = base.block + 1 + times * (base.df - base.block - 1)
            firmer = base._replace(df=df, scale=times * base.scale)
            draw_component(self.moments[used[k]], firmer, means[k], whiteners[k], rng)
        return sizes, means, whiteners

    def _follow(self, labels: Integers, block: int) -> None:
        moved = np.flatnonzero(labels != self.labels)
        rows, weights = self.repeats.rows[moved], self.repeats.weights[moved]
        add_rows(self.moments, rows, self.labels[moved], -weights, block)
        add_rows(self.moments, rows, labels[moved], weights, block)
        self.moments[np.abs(self.moments[:, -1, -1]) < 0.5] = 0  # an emptied slot's rounding error
        self.labels = labels.copy()
