"""Whole rows that repeat more exactly than rounding explains.

Such rows come from resampling, joins and frequency weights. Taken one by one, their likeliest
mixture has a spike on every distinct row. So the chain learns the *partition* from the distinct
rows, and each draw's weights, means and covariances then come from all the rows, given it.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from stickbreak.numerics.arrays import Array, Integers, Mask
from stickbreak.priors.joint import ties
from stickbreak.recording.point_masses import whole_counts

ASKED = 400  # rows whose neighbours are looked up
LEAST_CHANCE = 1 / 8  # of a row's being in the chain, however low its count
ENOUGH = 25  # rows a column, below which the chain is not thinned


@dataclass(frozen=True, eq=False)
class Repeats:
    """The rows to seat, and how many of the table's each stands for. The chain's come first."""

    rows: Array
    weights: Array
    in_chain: int


def find_repeats(rows: Array, resolution: Any, rng: np.random.Generator) -> Repeats | None:
    """How to fit sorted rows; None if they can be taken as they are."""
    starts = np.flatnonzero(np.append(True, (rows[1:] != rows[:-1]).any(axis=1)))
    distinct, counts = rows[starts], np.diff(starts, append=len(rows))
    if np.sum(counts > 1) < max(3, 0.01 * len(counts)) or len(counts) <= rows.shape[1] + 1:
        return None
    steps = np.array([ties.typical_gap(np.unique(column)) for column in distinct.T])
    if not ties.is_automatic(resolution):
        given = ties.cell_widths(rows, resolution)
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
