"""Whether chains agree, and how many independent draws they are worth.

The definitions are those of Vehtari et al. (2021), and the values are ArviZ's. They are computed
here for all quantities at once, because ArviZ's loop over them costs as much as a quick sampler.
"""

from __future__ import annotations

from collections.abc import Callable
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

    def of_centre_and_spread(halves: Array) -> Array:
        folded = np.abs(halves - np.median(halves, axis=(1, 2), keepdims=True))
        return np.asarray(np.fmax(_rhat(_normal_scores(halves)), _rhat(_normal_scores(folded))))

    return _by_half_chain(of_centre_and_spread, draws, max(chains, 2), 1.0)


def ess(draws: Array, chains: int, method: str = "bulk") -> Array:
    """The effective size of the draws' ranks ("bulk"), or for estimating their "mean"."""
    scaled = {"bulk": _normal_scores, "mean": _unit_range}[method]
    return _by_half_chain(lambda halves: _ess(scaled(halves)), draws, chains, len(draws))


def _by_half_chain(
    statistic: Callable[[Array], Array], draws: Array, chains: int, constant: float
) -> Array:
    """`statistic` takes the quantities that vary, with shape (quantities, 2·chains, draws)."""
    length, size = len(draws) // chains, draws[0].size
    if length < 4:
        return np.full(draws.shape[1:], np.nan)
    series = draws[: chains * length].reshape(chains, length, size).transpose(2, 0, 1)
    halves = np.concatenate([series[..., : length // 2], series[..., -(length // 2) :]], axis=1)
    varies = (halves != halves[:, :1, :1]).any(axis=(1, 2))
    result = np.full(size, constant, float)
    if varies.any():
        with np.errstate(all="ignore"):  # infinite draws, or a chain that never moved
            result[varies] = statistic(np.ascontiguousarray(halves[varies], float))
    return result.reshape(draws.shape[1:])


def _unit_range(halves: Array) -> Array:
    """So that squares neither overflow nor vanish, whatever the units."""
    return np.asarray(halves / np.ptp(halves, axis=(1, 2), keepdims=True))


def _normal_scores(halves: Array) -> Array:
    """Φ⁻¹((rank − 3/8)/(size + 1/4)) over all the chains. Tied draws share their mean rank."""
    from scipy.special import ndtri

    pooled = halves.reshape(len(halves), -1)
    size = pooled.shape[1]
    order = (pooled.argsort(axis=1) + size * np.arange(len(pooled))[:, None]).ravel()
    ordered = pooled.ravel()[order]
    starts_run = np.append(True, ordered[1:] != ordered[:-1])
    starts_run[::size] = True
    starts = np.flatnonzero(starts_run)
    ties = np.diff(starts, append=pooled.size)
    scores: Array = np.empty(pooled.size)
    scores[order] = np.repeat(ndtri((starts % size + ties / 2 + 1 / 8) / (size + 1 / 4)), ties)
    scores = scores.reshape(halves.shape)
    scores[np.isnan(pooled).any(axis=1)] = np.nan
    return scores


def _rhat(halves: Array) -> Array:
    between = halves.mean(axis=2).var(axis=1, ddof=1)
    within = halves.var(axis=2, ddof=1).mean(axis=1)
    return np.asarray(np.sqrt(between / within + 1 - 1 / halves.shape[2]))


def _ess(halves: Array) -> Array:
    """Pairs of autocorrelations, held to a falling sequence, are summed while positive."""
    length, size = halves.shape[2], halves[0].size
    means, padded = halves.mean(axis=2), 2 ** (2 * length - 1).bit_length()
    spectra = np.fft.rfft(halves - means[..., None], padded)
    power = (spectra.real**2 + spectra.imag**2).mean(axis=1)
    covariance = np.fft.irfft(power)[:, : 2 * max((length - 1) // 2, 1)] / length
    variance = covariance[:, :1] + means.var(axis=1, ddof=1, keepdims=True)
    rho = 1 - (covariance[:, :1] * length / (length - 1) - covariance) / variance
    rho[:, 0] = 1
    pairs = rho[:, ::2] + rho[:, 1::2]
    falling = np.minimum.accumulate(pairs[:, :-1], axis=1)
    rows, stop = np.arange(len(rho)), (falling > 0).sum(axis=1)
    last = rho[rows, 2 * stop]  # half of the pair that ends the sum
    last = np.where((last > 0) | (pairs[rows, stop] >= 0), last, 0)
    time = 2 * np.maximum(falling, 0).sum(axis=1) - 1 + last
    return np.where(variance[:, 0] > 0, size / np.maximum(time, 1 / np.log10(size)), np.nan)
