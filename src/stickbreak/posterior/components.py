"""A one-column mixture's draws, read component by component through their warps."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from stickbreak.distributions.mixture import Mixture
from stickbreak.distributions.poisson import PoissonMixture, poisson_logpmf
from stickbreak.distributions.warped import Warped
from stickbreak.numerics.arrays import Array, Integers


@dataclass(frozen=True, eq=False)
class ColumnComponents:
    """Rows have shape (n, 2), for (lower, upper]; equal ends are an exact value."""

    draws: Any
    extremes: Array  # the data's outermost values inside the support
    atoms: Array  # point masses, each of which is one more component

    def __len__(self) -> int:
        return len(self.draws)

    def take(self, indices: Integers) -> Self:
        return replace(self, draws=self.draws.take(indices))

    def log_components(self, rows: Array) -> Array:
        """log(weight × likelihood): (draws, components, rows)."""
        scores = self._smooth(rows)
        if not len(self.atoms):
            return scores
        margins = 1e-3 * np.nan_to_num(np.ptp(rows, axis=1), posinf=0)
        on_atom = abs(rows.mean(axis=1) - self.atoms[:, None]) <= margins
        scores[:, :, on_atom.any(axis=0)] = -np.inf
        return np.hstack([scores, np.tile(np.where(on_atom, 0, -np.inf), (len(self), 1, 1))])

    def _smooth(self, rows: Array) -> Array:
        draws, (lower, upper), (first, last) = self.draws, rows.T, self.extremes
        if isinstance(draws, PoissonMixture):
            values = np.maximum(np.ceil(np.where(np.isinf(upper), lower + 1, upper)), 0)
            with np.errstate(divide="ignore"):
                log_weights = np.log(draws.weights[:, :, None])
            return np.asarray(log_weights + poisson_logpmf(values, draws.rates[:, :, None]))
        # As in the fit, a value on a bound is "closer to the bound than the rest".
        lower = np.where(lower >= draws.support[1], last, lower)
        upper = np.where(upper <= draws.support[0], first, upper)
        while not isinstance(draws, Mixture):
            if isinstance(draws, Warped):
                lower, upper = draws.warp.forward(lower), draws.warp.forward(upper)
            draws = draws.inner
        scores = np.ascontiguousarray(draws.log_shares(lower, upper).mT)
        # Far in a tail an interval's mass underflows, and the density still tells.
        far = np.isinf(scores.max(axis=1)).any(axis=0)
        ends = np.where(np.isfinite(lower), lower, upper)[far]
        scores[:, :, far] = draws.log_shares(ends, ends).mT
        return scores
