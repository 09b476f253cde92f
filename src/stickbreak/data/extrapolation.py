"""Set a base from data that may be censored, and say where answers rest on it."""

from collections.abc import Callable

import numpy as np
from scipy import special

from stickbreak.arrays import MIDDLE, Array
from stickbreak.data.observations import Observations

ROWS = 1009
EM_STEPS = 100
NARROW = 0.2993  # standard deviations: such a row is taken at its middle


def fitted_normal(data: Observations, warp: Callable[[Array], Array]) -> tuple[float, float]:
    """The mean and standard deviation of warp(X), by maximum likelihood on evenly spaced rows.

    Taking censored rows at their ends would put all that lies beyond the data just past them.
    """
    data = data if data.weights is not None else data.outline
    running = np.cumsum(data.amounts)
    rows = np.searchsorted(running, running[-1] * (np.arange(ROWS) + MIDDLE) / ROWS)
    z, rows = warp(data.values[rows]), data.take(rows)
    mean, sd = z.mean(), z.std()
    ends = np.array([warp(rows.lower), warp(rows.upper)])
    wide = ends[1] - ends[0] > NARROW * sd
    if sd == 0 or not wide.any():
        return float(mean), float(sd)
    seen, ends, least = z[~wide], ends[:, wide], NARROW * sd / 10
    for _ in range(EM_STEPS):
        sums = _truncated_moments((ends - mean) / sd)
        first, second = (sums + [np.sum(((seen - mean) / sd) ** k) for k in (1, 2)]) / ROWS
        ratio = np.sqrt(second - first**2)
        mean, sd = mean + sd * first, sd * ratio
        if abs(first) + abs(ratio - 1) < 2e-4 or sd < least:
            break
    # The more lies beyond the data, the less is known of it.
    tails = special.ndtr(np.array([z.min() - mean, mean - z.max()]) / sd)
    return float(mean), float(sd * (1 + 3 * tails @ np.isinf(ends).any(axis=1)))


def _truncated_moments(ends: Array) -> Array:
    """The sums of E Z and of E Z², for standard normals between the ends, (2, rows)."""
    sign = np.where(ends[0] > -ends[1], -1.0, 1.0)  # into the lower tail, which keeps its digits
    low, high = np.maximum(np.where(sign > 0, ends, -ends[::-1]), -1e3)
    high = np.clip(high, low + 1e-6, 1e3)
    top = special.log_ndtr(high)
    log_mass = top + np.log(-np.expm1(special.log_ndtr(low) - top)) + np.log(2 * np.pi) / 2
    at_low, at_high = np.exp(-(np.array([low, high]) ** 2) / 2 - log_mass)
    return np.array([sign @ (at_low - at_high), np.sum(1 + low * at_low - high * at_high)])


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
