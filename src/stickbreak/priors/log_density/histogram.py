"""A density whose cells have free masses, for counts that no smooth density can match.

The masses are Dirichlet, about those of a log-spline g, and the shape within each cell is g's. The
Dirichlet is worth one value a cell, so the counts decide the masses however large they are, and say
little about g, which is therefore fitted to a few values a cell. Wide cells are loosened further.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from stickbreak.data.cells import Cells
from stickbreak.data.observations import Observations
from stickbreak.distributions.base import Densities
from stickbreak.distributions.wrappers import Reweighted
from stickbreak.inference.chains import Sampling
from stickbreak.inference.diagnostics import Diagnostics
from stickbreak.numerics.arrays import Array
from stickbreak.priors.log_density import log_spline
from stickbreak.priors.log_density.search import find_shapes, undersmoothed
from stickbreak.priors.widening import with_gaps

VALUES_A_CELL = 10  # on average, for g


@dataclass(frozen=True, eq=False)
class Histogram:
    rows: Observations  # sorted and disjoint
    cuts: Array
    counts: Array  # before, between and after the cuts
    score: float  # leave-one-out log score, if g is level in each cell and gives all the same mass

    @classmethod
    def of(cls, cells: Cells) -> Histogram | None:
        """None if rows overlap or enter late, or if no cell holds two values."""
        if len(cells.entries) or len(cells.counts) < 2 or cells.counts.max() < 2:
            return None
        order = np.lexsort((cells.upper, cells.lower))
        lower, upper, counts = cells.lower[order], cells.upper[order], cells.counts[order]
        slack = 1e-6 * np.nan_to_num(upper - lower, posinf=0)
        if (upper[:-1] - lower[1:] > slack[1:]).any():
            return None
        # A cell spreads halfway to its neighbours, or unexplained rounding would make a comb. An
        # interval stays as it is if moving its count would shift the CDF by a standard error.
        borders = np.concatenate([lower[:1], upper[:-1] / 2 + lower[1:] / 2, upper[-1:]])
        points, size = lower == upper, counts.sum()
        spreads = points | (counts < np.sqrt(size))
        start, stop = np.where(spreads, [borders[:-1], borders[1:]], [lower, upper])
        widths = stop - start
        if not (widths > 0).all():
            return None
        ends = np.append(start[1:] if points[0] else start, stop[:-1] if points[-1] else stop)
        cuts = np.unique(ends[(ends > cells.support[0]) & (ends < cells.support[1])])
        # Ends can overlap by a rounding error, so a cell is placed by its middle.
        places = np.searchsorted(cuts, start / 2 + stop / 2)

        own = np.where(points, 1, upper - lower)
        within = np.divide(own, widths, out=np.ones(len(own)), where=widths < np.inf)
        score = counts @ np.log(within * counts / (size - 1 + len(counts)))
        rows = Observations(lower, upper, counts, support=cells.support)
        return cls(rows, cuts, np.bincount(places, counts, len(cuts) + 1), float(score))

    def draw(self, sampling: Sampling) -> tuple[Densities, Diagnostics] | None:
        """None if no shape fits."""
        rows, concentration = self.rows, len(self.rows.counts)
        share = min(1.0, VALUES_A_CELL * concentration / rows.size)
        fewer = np.ceil(share * rows.counts).astype(np.int64)
        shapes = find_shapes(Observations(rows.lower, rows.upper, fewer, support=rows.support), 0)
        if not shapes:
            return None
        smooth, diagnostics = log_spline.draw([undersmoothed(shapes[0])], rows.support, sampling)
        expected = np.diff(smooth.cdf(self.cuts), prepend=0, append=1).clip(min=0)
        prior = concentration * expected
        # A new value lies beyond each end with a chance of 1/n, unless g ends there.
        prior[:, [0, -1]] = expected[:, [0, -1]] > 1e-9
        masses = sampling.rng.standard_gamma(prior + self.counts)
        draws = Reweighted(smooth, self.cuts, masses / masses.sum(axis=1, keepdims=True))
        return with_gaps(draws, rows, sampling.rng), diagnostics
