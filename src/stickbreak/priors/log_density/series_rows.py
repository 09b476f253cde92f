"""Reduce observations, once, to what a series likelihood needs at any truncation."""

from dataclasses import replace

import numpy as np

from stickbreak.data import cells
from stickbreak.data.observations import Increasing, Observations
from stickbreak.numerics.arrays import Array
from stickbreak.priors.log_density.series_likelihood import Likelihood

NARROW = 0.00249  # of [0, 1]: an interval this short counts as its middle
LAST_ENTRY = 1 - 1e-12


class SeriesRows:
    """Running sums of the points, and a bounded number of intervals, on [0, 1]."""

    def __init__(self, data: Observations, axis: Increasing) -> None:
        lower = axis.forward(data.lower)
        upper = lower if data.points.all() else axis.forward(data.upper)
        narrow = upper - lower < NARROW
        points = (lower + upper)[narrow] / 2
        order = np.argsort(points, kind="stable")
        self.points, counts = points[order], data.counts[narrow][order]
        self.counts_below = np.append(0.0, np.cumsum(counts))
        self.sums_below = np.append(0.0, np.cumsum(counts * self.points))

        rows = [(np.zeros(1), np.ones(1), np.array([-data.size]))]
        parts = []
        if not narrow.all():
            rest = data.take(~narrow)
            # Disjoint rows are at most 1 / NARROW: keep them all.
            disjoint = int((~cells.overlapping(replace(rest, entry=None).merged())).sum())
            parts.append(kept := cells.reduce(rest, max(cells.cell_limit(data.size), disjoint)))
            rows.append((axis.forward(kept.lower), axis.forward(kept.upper), kept.counts))
        if data.entry is not None and narrow.any():
            parts.append(cells.reduce(data.take(narrow)))
        for late in parts:
            entries = np.minimum(axis.forward(late.entries), LAST_ENTRY)
            rows[0][2][0] += late.entry_counts.sum()
            rows.append((entries, np.ones(len(entries)), -late.entry_counts))
        self.lower, self.upper, self.counts = map(np.concatenate, zip(*rows, strict=True))

    def with_ends(self, grid: Array) -> Array:
        """The grid and the intervals' ends, which must all be nodes."""
        return np.union1d(grid, np.concatenate([self.lower, self.upper]))

    def likelihood(self, nodes: Array, design: Array) -> Likelihood:
        """Each point's count is shared by the nodes on either side of it, which is exact."""
        cuts = np.append(np.searchsorted(self.points, nodes[:-1]), len(self.points))
        counts, widths = np.diff(self.counts_below[cuts]), np.diff(nodes)
        right = np.clip((np.diff(self.sums_below[cuts]) - counts * nodes[:-1]) / widths, 0, counts)
        table = np.ascontiguousarray(design.T, np.float32)
        totals = table[:, :-1] @ (counts - right) + table[:, 1:] @ right
        starts, stops = np.searchsorted(nodes, self.lower), np.searchsorted(nodes, self.upper)
        return Likelihood(table, widths, totals, starts, stops, self.counts.astype(float))
