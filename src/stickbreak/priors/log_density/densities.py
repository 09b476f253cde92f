"""From a design's coefficients to drawn densities, with their tails under control."""

from dataclasses import replace

import numpy as np
from scipy import special

from stickbreak.distributions.log_linear import LogLinear
from stickbreak.distributions.warped import Warped
from stickbreak.numerics.arrays import Array
from stickbreak.priors.log_density.design import Design

ENOUGH_NODES = 2000  # more are kept only where they matter, so memory hardly grows with n


def densities(design: Design, theta: Array) -> Warped:
    """Draws on the data's axis; theta is (draws, coefficients)."""
    outermost = np.searchsorted(design.cuts, design.landmarks[[0, -1]] - 1e-9)
    ends = design.cuts[np.clip(outermost, 1, len(design.cuts) - 2)]  # of the data
    steps = np.append(design.from_axis(design.places), ends)
    u = np.unique(np.concatenate([design.cuts, design.nodes, steps - 1e-9, steps + 1e-9]))
    heights = design.log_density(theta, u)
    decay = (heights[:, [1, -2]] - heights[:, [0, -1]]) / abs(u[[1, -2]] - u[[0, -1]])
    # A tail that is straight in x falls faster than any power.
    slowest = np.where(design.bounded, 0.02, 12.0 if design.shape.axis == "linear" else 0.1)
    for side, (end, rate) in enumerate(zip(ends, _least_decay(design), strict=True)):
        if rate > 0:
            beyond = (u - end) * (2 * side - 1)
            ceiling = heights[:, [abs(beyond).argmin()]] - rate * beyond[beyond > 0]
            heights[:, beyond > 0] = np.minimum(heights[:, beyond > 0], ceiling)
            slowest[side] = max(slowest[side], rate)
    draws = LogLinear(u, heights, np.maximum(decay, slowest))
    # The grid is coarse and finite beyond the data, where censored rows may put much mass.
    # Each tail is scaled to the mass that the likelihood took it to have.
    shares = design.likelihood.evaluate(theta.T)[1]
    sides = [design.nodes < ends[0], design.nodes > ends[1]]
    wanted = np.array([shares[side].sum(axis=0) for side in (*sides, ~(sides[0] | sides[1]))])
    inside = draws.mass(ends[:1], ends[1:])
    found = np.hstack([draws.cdf(ends[0]), draws.sf(ends[1]), inside]).T
    shifts = np.log(np.maximum(wanted, 1e-300) / np.maximum(found, 1e-300))
    regions = np.where(u < ends[0], 0, np.where(u > ends[1], 1, 2))
    draws = replace(draws, heights=heights + shifts[regions].T)
    return Warped(draws.thinned(ENOUGH_NODES), design.warp)


def _least_decay(design: Design) -> list[float]:
    """For each power tail, the least index that Hill's estimate from its end allows."""
    sample, rates = design.sample, [0.0, 0.0]
    u, counts = design.warp.forward(sample.values), sample.shares * sample.size
    for side in (0, 1):
        if design.shape.axis != "linear" and not (design.bounded[side] or sample.open_ended[side]):
            outward, tally = (u[::-1], counts[::-1]) if side else (-u, counts)
            k = 1 + int(np.searchsorted(np.cumsum(tally[:-2]), min(30, sample.size / 4)))
            k = min(k, len(u) - 1)
            excess = tally[:k] @ (outward[:k] - outward[k])
            rates[side] = special.gammaincinv(tally[:k].sum(), 1e-3) / excess if excess > 0 else 0
    return rates
