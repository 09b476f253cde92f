"""Set a base from data that may be censored, and say where answers rest on it."""

from collections.abc import Callable

import numpy as np
from scipy import special

from stickbreak.arrays import Array
from stickbreak.data.observations import Observations

ROWS = 1009
EM_STEPS = 100


def fitted_normal(data: Observations, warp: Callable[[Array], Array]) -> tuple[float, float]:
    """The mean and standard deviation of warp(X), by maximum likelihood on evenly spaced rows.

    Taking censored rows at their ends would put all that lies beyond the data just past them.
    """
    data = data if data.weights is not None else data.outline
    running = np.cumsum(data.amounts)
    rows = np.searchsorted(running, running[-1] * (np.arange(ROWS) + 0.4987) / ROWS)
    z = warp(data.values[rows])
    side = np.isinf(data.upper[rows]) * 1.0 - np.isinf(data.lower[rows])
    mean, sd = z.mean(), z.std()
    for _ in range(EM_STEPS if side.any() and sd > 0 else 0):
        score = (z - mean) / sd
        beyond = side * np.sqrt(2 / np.pi) / special.erfcx(side * score / np.sqrt(2))
        first = np.where(side, beyond, score).mean()
        second = np.where(side, 1 + score * beyond, score**2).mean()
        mean, sd = mean + sd * first, sd * np.sqrt(second - first**2)
    if side.any() and sd > 0:
        # The more lies beyond the data, the less is known of it.
        tails = special.ndtr(np.array([z.min() - mean, mean - z.max()]) / sd)
        sd *= 1 + 3 * tails @ [side.min() < 0, side.max() > 0]
    return float(mean), float(sd)


def beyond_the_data(data: Observations, survival: Callable[[float], Array]) -> tuple[str, ...]:
    """A note, if right censoring leaves much of the mass to the base."""
    if data.upper.max() < np.inf:
        return ()
    end = data.extremes[1]
    note = (
        f"{(share := survival(end).mean()):.0%} of the mass lies beyond {end:.6g}, where the data "
        "end. It follows the base there, so the mean and the upper quantiles depend on the base."
    )
    return (note,) if share >= 0.02 else ()
