"""The prior on what lies beyond the data, which docs/tails.md states in full.

Past the data's ends the likelihood sees only the total mass, so a tail's shape can be drawn after
the rest. The log of its scale, one over the hazard, moves on as a Brownian motion with a drift. The
drift is the index of a generalised Pareto law (Pickands, 1975, Annals of Statistics) that is fitted
to the outermost values.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from stickbreak.data.landmarks import from_first_entry
from stickbreak.data.observations import Observations
from stickbreak.distributions.base import Densities
from stickbreak.distributions.spliced import Spliced, Tail, pareto_depth
from stickbreak.numerics.arrays import Array, Mask

# The prior
WINDOW = 2 / 3  # the index is learnt from the outermost n^WINDOW values
INDEX_CENTRE, INDEX_SCALE, INDEX_DF = 0.15, 0.3, 4  # Student's law
EVEN_ODDS = 200  # an index that is learnt from so many values is as likely as not to hold for ever
LOOSE = 0.2  # the share of draws whose tail owes nothing to their own bulk
LOOSE_SD = 1.0  # of the jump in their log scale
DISAGREEMENT = 10.0  # the most by which another draw's scale may differ from the Pareto law's
CROSSING = 0.01  # a tail ends at zero unless the bulk put more than this share of it beyond
NEVER = 1e6  # those who never fail do so this many times more slowly

# Its computation
DEPTHS = np.array([0, 0.02, 0.1, 0.3, 0.7, 1.4, 2.3, 4.6])  # the last is two decades out
PROPOSALS = 3000
READ_DRAWS = 64


def with_tails(draws: Densities, data: Observations, rng: np.random.Generator) -> Densities:
    """Draws of the same shape between the data's ends, with new tails beyond them."""
    data = from_first_entry(data)[0]
    first, last = _ends(data)
    if first > last:
        return draws  # every row fills the support
    span = last - first or abs(last) or 1.0
    lower, upper = (
        _draw_tail(Side(draws, data, end, outwards, span), rng)
        for end, outwards in ((first, -1), (last, 1))
    )
    body = 1 - draws.cdf(lower.start[:, None]) - draws.sf(upper.start[:, None])
    total = lower.mass + np.maximum(body[:, 0], 0) + upper.mass
    lower, upper = (replace(tail, mass=tail.mass / total) for tail in (lower, upper))
    return Spliced(draws, lower, upper)


def _ends(data: Observations) -> tuple[float, float]:
    """The outermost ends of any row, leaving out those where an interval reaches a bound."""
    if data.is_exact:
        return float(data.lower[0]), float(data.lower[-1])
    low, high = data.support
    ends = (
        data.lower[data.points | (data.lower > low)],
        data.upper[data.points | (data.upper < high)],
    )
    first = min(end.min(initial=np.inf) for end in ends)
    return float(first), float(max(end.max(initial=-np.inf) for end in ends))


@dataclass(frozen=True, eq=False)
class Side:
    """One end of the data, and the draws as they were fitted."""

    bulk: Densities
    data: Observations
    end: float
    outwards: int  # −1 or 1
    span: float  # from one end of the data to the other

    def beyond(self, points: Array) -> Array:
        """The bulk's mass further out than each point."""
        return self.bulk.sf(points) if self.outwards > 0 else self.bulk.cdf(points)


class ParetoDraws(NamedTuple):
    log_scale: Array  # at the end of the data
    index: Array
    is_power: Mask  # the index holds for ever


def _draw_tail(side: Side, rng: np.random.Generator) -> Tail:
    size, n, end, outwards = len(side.bulk), side.data.size, side.end, side.outwards
    bound = side.data.support[outwards > 0]
    zero = 0.0 if outwards * end <= 0 < outwards * bound else bound
    near = outwards * min(outwards * zero, outwards * end + side.span)
    chances = side.beyond(np.array([end, zero, near, bound]))
    mass, past_zero, past_near = np.maximum(chances[:, :3] - chances[:, 3:], 0).T
    limit = np.where(past_zero <= CROSSING * mass, zero, bound)

    pareto = _fit_pareto(side, rng)
    loose = rng.permutation(size) + rng.random() < LOOSE * size
    jumped = pareto.log_scale + LOOSE_SD * rng.standard_normal(size)
    first = np.where(loose, jumped, _own_log_scale(side, mass, pareto.log_scale))
    record = rng.standard_exponential(size) / n
    mass = np.where(loose & (limit != end), np.maximum(mass, record), mass)

    hidden = float(np.clip(mass.mean(), 0.1 / n, 1 - 0.5 / n))
    log_scales = first[:, None] + pareto.index[:, None] * DEPTHS + _wander(hidden, size, rng)
    index = np.where(pareto.is_power, np.maximum(pareto.index, 0), 0.0)
    if outwards > 0 and side.data.upper.max() == np.inf:
        cured = rng.random(size) < hidden**2 / 2
        stalled = rng.integers(1, len(DEPTHS), (size, 1)) <= np.arange(len(DEPTHS))
        log_scales[cured[:, None] & stalled] += np.log(NEVER)
        index[cured] = np.maximum(index[cured], 1)

    # A tail that ends close by, at a bound or a learnt edge, stays part of the body.
    kept = (past_near == 0) & ~loose
    start, limit = np.where(kept, near, end), np.where(kept, near, limit)
    return Tail(start, limit, np.where(kept, 0.0, mass), DEPTHS, log_scales, index)


def _own_log_scale(side: Side, mass: Array, fitted: Array) -> Array:
    """That which makes each draw's density continuous, kept within reach of the `fitted` one."""
    log_density = side.bulk.logpdf(side.end - side.outwards * 1e-9 * side.span)[:, 0]
    with np.errstate(divide="ignore", invalid="ignore"):  # a draw may have no mass there
        excess = np.nan_to_num(np.log(mass) - log_density - fitted)
    return np.asarray(fitted + np.clip(excess, -np.log(DISAGREEMENT), np.log(DISAGREEMENT)))


def _wander(hidden: float, size: int, rng: np.random.Generator) -> Array:
    """A Brownian motion at DEPTHS, whose clock is the log of the cumulative hazard.

    So it moves slowly after a long record, and fast where most of the mass is `hidden`.
    """
    clock = np.log(DEPTHS - np.log(hidden))
    steps = np.sqrt(np.diff(clock, prepend=clock[0])) * rng.standard_normal((size, len(DEPTHS)))
    return np.cumsum(steps, axis=1)


def _outermost(side: Side) -> tuple[Array, Array, float, float]:
    """Stand-ins for the outermost values: their distances from the end, and their counts.

    Then the distance of the threshold, and the count beyond the end. They are quantiles of the
    bulk's predictive, which has read the rounding, censoring and late entry already.
    """
    n, outwards = side.data.size, side.outwards
    ranks = np.geomspace(0.5 / n, 1, 32)
    inside = outwards * (side.end - side.data.quantile(1 - ranks if outwards > 0 else ranks))
    grid = np.union1d(inside[inside > 0], side.span * np.append(0, np.geomspace(1e-4, 1, 16)))
    few = replace(side, bulk=side.bulk.spread(READ_DRAWS))
    chances = few.beyond(side.end - outwards * grid).mean(axis=0)

    count = min(n**WINDOW, n / 2)
    mass = max((chances[-1] - chances[0]) * count / n, 1e-15)
    cuts = np.linspace(0, 1, 25) ** 2
    distances = np.interp(chances[0] + mass * (cuts[1:] + cuts[:-1]) / 2, chances, grid)
    threshold = max(float(np.interp(chances[0] + mass, chances, grid)), 1e-9 * side.span)
    return distances, count * np.diff(cuts), threshold, count * chances[0] / mass


def _fit_pareto(side: Side, rng: np.random.Generator) -> ParetoDraws:
    """The posterior of a generalised Pareto law for the outermost values, by resampling."""
    distances, counts, threshold, censored = _outermost(side)
    index = INDEX_CENTRE + INDEX_SCALE * rng.standard_t(INDEX_DF, PROPOSALS)
    index = np.clip(index, -5, 5)
    # In place of the scale, propose the depth of the data's end, which hardly depends on the index.
    count = counts.sum()
    spread = min(3 / np.sqrt(count), 2)
    depth = np.log1p(count / max(censored, 0.3)) * np.exp(rng.uniform(-spread, spread, PROPOSALS))
    rate = depth * special.exprel(index * depth)  # the threshold's distance, over the scale there
    depths = pareto_depth(np.outer(rate, 1 - distances / threshold), index[:, None])
    log_likelihood = count * np.log(rate) - (1 + index) * (depths @ counts) - censored * depth
    jacobian = 1 / special.exprel(-index * depth)  # the prior is flat in the log scale
    weights = special.softmax(log_likelihood + np.log(jacobian))

    chosen = rng.choice(PROPOSALS, len(side.bulk), p=weights)
    log_scale = np.log(threshold / rate) + index * depth
    is_power = rng.random(len(chosen)) < count / (count + EVEN_ODDS)
    return ParetoDraws(log_scale[chosen], index[chosen], is_power)
