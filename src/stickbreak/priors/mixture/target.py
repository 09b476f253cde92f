"""The log posterior."""

import math
from typing import Any

import numpy as np

from stickbreak.numerics.elementary import LOG_2, LOG_ROOT_2PI, exp, log, normal_tail
from stickbreak.numerics.jit import routine
from stickbreak.priors.mixture.callbacks import call
from stickbreak.priors.mixture.state import (
    BASE,
    CONCENTRATION,
    COUNTS,
    DISCOUNT,
    FREE,
    FRESH,
    KEPT,
    LEARNT_SCALE,
    MIXTURE,
    MOVED,
    OWN_SCALES,
    SCRATCH,
    Space,
)

LOG_FLOOR = -300.0  # no likelihood is zero, so a chain can start anywhere
FLOOR = math.exp(LOG_FLOOR)
TINY = 1e-300

Slopes = tuple[float, float, float]  # a value, and its derivatives by location and by log scale


@routine
def _between(lower: float, upper: float) -> float:
    return abs(upper - lower + ((upper < 0) & (lower > 0))) + FLOOR


@routine
def tabulate(space: Space, location: float, scale: float, line: int) -> None:
    """Fill a line of the table. Kernels other than the normal do so through a callback."""
    state, values, exact = space.state, space.table[line], space.state.exact
    curves, ends = space.lines[SCRATCH], space.points[exact:]
    tails = curves[exact:]  # the CDF, less one above the location, keeps its digits in both tails
    if state.callback:
        call(state.callback, location, scale, space.points, exact, curves, state.origin, state.unit)
        for i in range(exact):
            values[i] = curves[i] + FLOOR
        for i in range(len(ends)):
            tails[i] += FLOOR if ends[i] < location else -FLOOR
    else:
        precision = 1 / scale
        height = math.log(precision) - LOG_ROOT_2PI
        for i in range(exact):
            z = (space.points[i] - location) * precision
            values[i] = exp(height - z * z / 2, LOG_FLOOR)
        for i in range(len(ends)):
            z = (ends[i] - location) * precision
            tails[i] = math.copysign(normal_tail(z, LOG_FLOOR), -z)
    masses, rows = values[exact:], space.rows[exact:]
    run = tails[rows[0].lower if state.run else 0 :]
    for i in range(state.run):
        masses[i] = _between(run[i], run[i + 1])
    for i in range(state.run, len(masses)):
        masses[i] = _between(tails[rows[i].lower], tails[rows[i].upper])


@routine
def log_scale_prior(state: Any, hyper: Any, location: float, scale: float) -> Slopes:
    """The base's log density of a log scale, given the location."""
    if not state.bounded:
        shape, ratio = hyper[BASE + 2].value, hyper[BASE + 3].value / (scale * scale)
        return (
            shape * math.log(ratio) - ratio + LOG_2 - math.lgamma(shape),
            0.0,
            2 * (ratio - shape),
        )
    below, above = location - state.low, state.high - location
    room = below if below < above else -above  # signed, so that 1/room is the slope of log |room|
    if 2 * scale >= abs(room):
        return -math.inf, 0.0, 0.0
    growth = 1 / (1 - 2 * scale / abs(room))  # the scale before it was squeezed, over the scale
    square, variety = 1 + location * location, hyper[BASE + 1].value
    z = math.log(scale * growth / (hyper[BASE].value * math.sqrt(square))) / variety
    squeeze = (1 - z / variety) * (growth - 1)
    return (
        math.log(growth / variety) - z * z / 2 - LOG_ROOT_2PI,
        z / variety * location / square - squeeze / room,
        squeeze - z / variety,
    )


@routine
def log_base(state: Any, hyper: Any, location: float, scale: float) -> Slopes:
    """The base's log density of a location and a log scale. A common scale is counted elsewhere."""
    if not state.bounded:
        z, kappa = (location - hyper[BASE].value) / scale, hyper[BASE + 1].value
        total = math.log(math.sqrt(kappa) / scale) - kappa * z * z / 2 - LOG_ROOT_2PI
        by_location, by_scale = -kappa * z / scale, kappa * z * z - 1
    elif state.low < location < state.high:
        square = 1 + location * location
        total = -math.log(math.sqrt(square) * state.span)
        by_location, by_scale = -location / square, 0.0
    else:
        return -math.inf, 0.0, 0.0
    if state.scales != OWN_SCALES:
        return total, by_location, by_scale
    extra = log_scale_prior(state, hyper, location, scale)
    return total + extra[0], by_location + extra[1], by_scale + extra[2]


@routine
def slack(state: Any, atoms: Any) -> float:
    """The weight that no free observation can use."""
    total = math.exp(state.log_remainder)
    for k in range(state.occupied):
        total += atoms[k].spare
    return total


@routine
def _add(space: Space, atom: Any, sign: float) -> None:
    mixture, values, mass = space.lines[MIXTURE], space.table[atom.line], sign * atom.mass
    for i in range(len(values)):
        mixture[i] += mass * values[i]


@routine
def keep(space: Space) -> None:
    """Remember the mixture, so that later changes to a few components needn't add up the rest."""
    kept, mixture, state = space.lines[KEPT], space.lines[MIXTURE], space.state
    for i in range(len(space.rows)):
        kept[i] = mixture[i] - (state.slack if i >= state.seen else 0.0)


@routine
def log_posterior(space: Space, known: np.int64) -> float:
    """Up to a constant, as a density of masses, spares, locations and log scales.

    Brings stale components, the free counts and the mixture up to date. The kept mixture is that of
    the first `known` copies; with 0, the mixture is added up afresh.
    """
    state, hyper, rows = space.state, space.hyper, len(space.rows)
    counts, free, mixture = space.lines[COUNTS], space.lines[FREE], space.lines[MIXTURE]
    concentration, discount = hyper[CONCENTRATION].value, hyper[DISCOUNT].value
    kept, copies = space.lines[KEPT], space.atoms[state.capacity :]
    for i in range(rows):
        free[i], mixture[i] = counts[i], kept[i] if known else 0.0
    if known > state.occupied:
        _add(space, copies[known - 1], -1.0)

    shape = concentration + state.occupied * discount
    total = shape * state.log_remainder - math.exp(state.log_remainder) - math.lgamma(shape)
    total += math.lgamma(concentration + 1) - math.lgamma(concentration + state.observed)
    total -= state.occupied * math.lgamma(1 - discount) if discount else 0.0
    seatings = 1.0
    for k in range(state.occupied):
        atom = space.atoms[k]
        if atom.stale != FRESH and k < known:
            _add(space, copies[k], -1.0)
        if atom.stale == MOVED:
            atom.line ^= 1
            tabulate(space, atom.location, atom.scale, atom.line)
        if atom.stale != FRESH or k >= known:
            _add(space, atom, 1.0)
        if atom.stale != FRESH:
            # An anchor in an entry's row is an observation that was lost before that entry.
            seen = space.table[atom.line, atom.anchor]
            chance, weight = seen if atom.anchor < state.seen else 1 - seen, atom.mass + atom.spare
            base = log_base(state, hyper, atom.location, atom.scale)[0]
            atom.own = base + math.log(chance) - (1 + discount) * math.log(weight) - weight
            atom.stale = FRESH
        total += atom.own
        seatings *= abs(free[atom.anchor]) * (concentration + k * discount if k else 1.0)
        if not 1e-100 < seatings < 1e100:
            total, seatings = total + math.log(seatings), 1.0
        free[atom.anchor] -= 1
    total += math.log(seatings)
    if state.scales == LEARNT_SCALE:
        total += log_scale_prior(state, hyper, 0.0, space.atoms[0].scale)[0]

    state.slack = slack(state, space.atoms) if state.seen < rows else 0.0
    for i in range(state.seen, rows):
        mixture[i] += state.slack
    for i in range(rows):  # taking a component away can leave a rounding error of either sign
        total += free[i] * log(abs(mixture[i]) + TINY)
    return float(total)
