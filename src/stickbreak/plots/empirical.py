"""What the data say by themselves, whether exact, censored, truncated or weighted."""

from __future__ import annotations

import numpy as np

from stickbreak.data.observations import Observations
from stickbreak.numerics.arrays import Array, Integers

MOST_CUTS = 500  # taken from the ends of censored rows
MOST_STEPS = 2000


class Binned:
    """Rows as runs of the cells (−∞, e₀], (e₀, e₁], …, (e_last, ∞).

    The edges are the given points and the ends of censored rows, so that few rows end in mid-cell.
    """

    def __init__(self, data: Observations, points: Array) -> None:
        entry = np.full(1, -np.inf) if data.entry is None else data.entry
        cuts = np.unique(
            np.concatenate([data.lower[~data.points], data.upper[~data.points], entry])
        )
        cuts = cuts[np.isfinite(cuts)]
        self.edges = np.union1d(points, cuts[:: 1 + len(cuts) // MOST_CUTS])
        self._points = np.searchsorted(self.edges, points)
        self.cells = len(self.edges) + 1

        stop = np.searchsorted(self.edges, data.upper) + 1
        start = np.where(data.points, stop - 1, np.searchsorted(self.edges, data.lower, "right"))
        weights = data.amounts
        runs, row = np.unique(start * (self.cells + 1) + stop, return_inverse=True)
        self._runs = *np.divmod(runs, self.cells + 1), np.bincount(row, weights) / weights.sum()
        watched = np.broadcast_to(np.searchsorted(self.edges, entry, "right"), len(weights))
        first, row = np.unique(watched, return_inverse=True)
        shares = np.bincount(row, weights) / weights.sum()
        self._windows = first, np.full(len(first), self.cells), shares

    def observed(self, masses: Array) -> Array:
        """Each cell's share of the data, with every row spread over its run as `masses` are."""
        return _spread(masses, *self._runs)

    def expected(self, masses: Array) -> Array:
        """The shares that `masses` predict: themselves, unless rows entered late."""
        return _spread(masses, *self._windows)

    def most_likely(self, start: Array) -> Array:
        """The masses whose observed and expected shares agree, sought from `start`."""
        from stickbreak.data.turnbull import turnbull

        (first, stop, shares), (entry, end, entered) = self._runs, self._windows
        # A row that enters late is one that was there from the start, less one that got that far.
        weights, first = np.append(shares, -entered[entry > 0]), np.append(first, entry[entry > 0])
        last = np.append(stop, end[entry > 0]) - 1
        return turnbull(weights, first, last, 0 * last, start, 1e-6, MOST_STEPS)

    def accumulate(self, masses: Array) -> Array:
        """Masses (..., cells) as a CDF at the given points."""
        return np.asarray(np.cumsum(masses, axis=-1)[..., self._points])


def empirical_cdf(data: Observations, x: Array) -> Array:
    """The nonparametric maximum likelihood CDF at sorted points.

    It is the empirical CDF for exact data, Kaplan and Meier's for right-censored data (given
    survival to the first entry), and Turnbull's in general: masses that reproduce themselves.
    """
    if data.is_exact:
        totals = np.append(0, np.cumsum(data.amounts))
        return np.asarray(totals[np.searchsorted(data.lower, x, "right")] / totals[-1])
    binned = Binned(data, x)
    # Where the data can't tell cells apart, the start decides: evenly over a finite row, and far
    # away for an unbounded one.
    widths = np.diff(binned.edges)
    far = 1e3 * (widths.sum() or 1)
    start = np.concatenate([[far], widths + 1e-12 * far, [far]])
    return binned.accumulate(binned.most_likely(start / start.sum()))


def _spread(masses: Array, start: Integers, stop: Integers, shares: Array) -> Array:
    totals = np.append(0, np.cumsum(masses))
    rates = shares / np.maximum(totals[stop] - totals[start], 1e-300)
    changes = np.bincount(start, rates, len(totals)) - np.bincount(stop, rates, len(totals))
    return np.asarray(masses * np.maximum(np.cumsum(changes)[:-1], 0))
