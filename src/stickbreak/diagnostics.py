"""Whether chains agree, and how many independent draws they are worth."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from stickbreak.arrays import Array

MAX_RHAT = 1.05


class ConvergenceWarning(UserWarning):
    """A sampler reached its cap before its chains agreed."""


@dataclass(frozen=True)
class Diagnostics:
    """The worst R-hat and bulk effective size over the label-free quantities that were watched."""

    rhat: float
    ess: float
    sweeps: int = 0  # of each chain, warm-up included; 0 if no chain was needed
    converged: bool = True

    def __str__(self) -> str:
        if self.sweeps == 0:
            return "independent draws"
        if np.isnan(self.rhat):
            return "too few draws to check convergence"
        figures = f"R-hat {self.rhat:.3f}, {self.ess:,.0f} effective draws, {self.sweeps:,} sweeps"
        if self.converged:
            return f"converged ({figures})"
        return f"NOT CONVERGED ({figures}): intervals may be wrong; raise draws= to run longer"


def rhat(draws: Array, chains: int) -> Array:
    """Rank-normalised split R-hat of draws that come chain after chain."""
    return _by_chain("rhat", draws, max(chains, 2), 1.0)


def ess(draws: Array, chains: int, method: str = "bulk") -> Array:
    return _by_chain("ess", draws, chains, len(draws), method=method)


def _by_chain(name: str, draws: Array, chains: int, constant: float, **options: str) -> Array:
    from arviz_stats.base import array_stats

    length = len(draws) // chains
    columns = draws[: chains * length].reshape(chains * length, draws[0].size).T
    result = np.full(len(columns), constant if length >= 4 else np.nan, float)
    varies = (columns != columns[:, :1]).any(axis=1) & (length >= 4)
    if varies.any():
        series = columns[varies].reshape(-1, chains, length).astype(float)
        with np.errstate(all="ignore"):  # infinite draws, or a chain that never moved
            # ArviZ takes a spread below 1e-15 for a constant, whatever the units.
            spread = np.ptp(series, axis=(1, 2), keepdims=True)
            series = series / np.where(np.isfinite(spread), spread, 1)
            result[varies] = getattr(array_stats, name)(series, **options)
    return result.reshape(draws.shape[1:])
