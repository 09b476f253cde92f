"""Restore the doubt about a tail that censoring hides.

A series prior that sets its stiffness from what was seen would hold the hidden tail just as tightly
to the base, and more tightly as n grows. So beyond the data each draw's hazard is multiplied by
exp(B), for a Brownian motion B that starts at zero where the data end. The likelihood doesn't
involve B, so drawing it afterwards gives the exact posterior under that wider prior.
"""

import numpy as np

from stickbreak.data.observations import Observations
from stickbreak.distributions.base import Densities
from stickbreak.distributions.reweighted import Reweighted
from stickbreak.numerics.arrays import Array

LEAST_HIDDEN = 0.02
STEPS = 40
DEPTH = 8.0  # B stops moving where all but exp(−DEPTH) of the hidden mass has passed


def with_doubt_beyond(
    draws: Densities, data: Observations, drift: float, rng: np.random.Generator
) -> Densities:
    """The same draws wherever the data reach, and looser ones beyond.

    `drift` is the variance that B gains while the cumulative hazard grows e-fold.
    """
    first, last = data.extremes
    if np.isinf(data.lower).any():
        draws = _loosened(draws, first, False, drift, rng)
    if np.isinf(data.upper).any():
        draws = _loosened(draws, last, True, drift, rng)
    return draws


def _loosened(
    draws: Densities, end: float, upper: bool, drift: float, rng: np.random.Generator
) -> Densities:
    beyond = draws.sf if upper else draws.cdf
    hidden = beyond(end).mean()
    if not LEAST_HIDDEN <= hidden < 1 - 1e-9:
        return draws
    seen = -np.log(hidden)  # the cumulative hazard, outwards
    shares = hidden * np.exp(-np.geomspace(min(seen, 1) / 50, DEPTH, STEPS))
    cuts = np.median(draws.spread(15).ppf(1 - shares if upper else shares), axis=0)
    cuts = np.unique(np.append(end, cuts[np.isfinite(cuts) & ((cuts > end) == upper)]))
    outwards = slice(None, None, 1 if upper else -1)
    masses = _with_wandering_hazard(beyond(cuts[outwards]), drift, rng)
    return Reweighted(draws, cuts, np.ascontiguousarray(masses[:, outwards]))


def _with_wandering_hazard(tails: Array, drift: float, rng: np.random.Generator) -> Array:
    """From the mass beyond each cut, (draws, cuts), to new masses between, (draws, cuts + 1)."""
    hazards = -np.log(np.maximum(tails, 1e-300))
    variances = drift * np.maximum(np.diff(np.log(-np.log(tails.mean(axis=0) + 1e-300))), 0)
    motion = np.cumsum(np.sqrt(variances) * rng.standard_normal(hazards[:, 1:].shape), axis=1)
    added = np.cumsum(np.maximum(np.diff(hazards), 0) * np.exp(motion), axis=1)
    shares = -np.diff(np.exp(-added), prepend=1, append=0)
    shares[-np.diff(tails, append=0) < 1e-10] = 1e-300  # too little there to give it a shape
    return np.hstack([1 - tails[:, :1], tails[:, :1] * shares / shares.sum(axis=1, keepdims=True)])
