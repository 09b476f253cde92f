"""The log posterior."""

import math
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from stickbreak.samplers.mixture.elementary import (
    LOG_2,
    LOG_ROOT_2PI,
    exp,
    log,
    normal_tail,
    routine,
)
from stickbreak.samplers.mixture.state import (
    BASE,
    CONCENTRATION,
    COUNTS,
    DISCOUNT,
    FREE,
    FRESH,
    LEARNT_SCALE,
    MIXTURE,
    MOVED,
    OWN_SCALES,
    SCRATCH,
    Space,
)

LOG_FLOOR = -300.0  # no likelihood is zero, so a chain can start anywhere
FLOOR = math.exp(LOG_FLOOR)


@intrinsic  # type: ignore[untyped-decorator]
def _call(_: Any, address: Any, location: Any, scale: Any, line: Any) -> Any:
    """Call the C function void(double, double, int64) at an address."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        function = ir.FunctionType(ir.VoidType(), [value.type for value in arguments[1:]])
        builder.call(builder.inttoptr(arguments[0], function.as_pointer()), arguments[1:])

    return types.void(types.int64, types.float64, types.float64, types.int64), generate


@routine
def tabulate(space: Space, location: float, scale: float, line: int) -> None:
    """Fill a line of the table. Kernels other than the normal do so through a callback."""
    state, values, tails = space.state, space.table[line], space.lines[SCRATCH]
    if state.callback:
        _call(state.callback, location, scale, line)
        return
    exact, precision = state.exact, 1 / scale
    height = math.log(precision) - LOG_ROOT_2PI
    for i in range(exact):
        z = (space.points[i] - location) * precision
        values[i] = exp(height - z * z / 2, LOG_FLOOR)
    ends = space.points[exact:]
    for i in range(len(ends)):  # Φ(z), less one if z > 0, keeps its digits in both tails
        z = (ends[i] - location) * precision
        tails[i] = math.copysign(normal_tail(z, LOG_FLOOR), -z)
    for i in range(exact, len(values)):
        lower, upper = tails[space.rows[i].lower], tails[space.rows[i].upper]
        values[i] = abs(upper - lower + (upper < 0 < lower)) + FLOOR


@routine
def log_scale_prior(state: Any, hyper: Any, location: float, scale: float) -> float:
    """The base's log density of a log scale, given the location."""
    if not state.bounded:
        shape, ratio = hyper[BASE + 2].value, hyper[BASE + 3].value / (scale * scale)
        return float(shape * math.log(ratio) - ratio + LOG_2 - math.lgamma(shape))
    widest = min(location - state.low, state.high - location) / 2
    if scale > widest:
        return -math.inf
    typical = hyper[BASE].value * math.sqrt(1 + location * location)
    variety = hyper[BASE + 1].value
    z, limit = math.log(scale / typical) / variety, math.log(widest / typical) / variety
    kept = math.erfc(-limit / math.sqrt(2)) / 2 + FLOOR
    return float(-z * z / 2 - LOG_ROOT_2PI - math.log(variety * kept))


@routine
def log_base(state: Any, hyper: Any, location: float, scale: float) -> float:
    """The base's log density of a location and a log scale. A common scale is counted elsewhere."""
    if not state.bounded:
        z, kappa = (location - hyper[BASE].value) / scale, hyper[BASE + 1].value
        total = math.log(math.sqrt(kappa) / scale) - kappa * z * z / 2 - LOG_ROOT_2PI
    elif state.low < location < state.high:
        total = -math.log(math.sqrt(1 + location * location) * state.span)
    else:
        return -math.inf
    if state.scales == OWN_SCALES:
        total += log_scale_prior(state, hyper, location, scale)
    return float(total)


@routine
def log_posterior(space: Space) -> float:
    """Up to a constant, as a density of masses, spares, locations and log scales.

    Brings stale components, the free counts and the mixture up to date.
    """
    state, hyper, rows = space.state, space.hyper, len(space.rows)
    counts, free, mixture = space.lines[COUNTS], space.lines[FREE], space.lines[MIXTURE]
    concentration, discount = hyper[CONCENTRATION].value, hyper[DISCOUNT].value
    for i in range(rows):
        free[i], mixture[i] = counts[i], 0.0

    slack = math.exp(state.log_remainder)  # weight that no free observation can use
    shape = concentration + state.size * discount
    total = shape * state.log_remainder - slack - math.lgamma(shape)
    total += math.lgamma(concentration + 1) - math.lgamma(concentration + state.observed)
    total -= state.size * math.lgamma(1 - discount)
    for k in range(state.size):
        atom = space.atoms[k]
        if atom.stale == MOVED:
            atom.line ^= 1
            tabulate(space, atom.location, atom.scale, atom.line)
        mass, values = atom.mass, space.table[atom.line]
        if atom.stale != FRESH:
            # An anchor in an entry's row is an observation that was lost before that entry.
            chance = values[atom.anchor] if atom.anchor < state.seen else 1 - values[atom.anchor]
            weight = mass + atom.spare
            atom.own = log_base(state, hyper, atom.location, atom.scale) + math.log(chance)
            atom.own -= (1 + discount) * math.log(weight) + weight
            atom.stale = FRESH
        seats = concentration + k * discount if k else 1.0
        total += atom.own + math.log(abs(free[atom.anchor]) * seats)
        free[atom.anchor] -= 1
        slack += atom.spare
        for i in range(rows):
            mixture[i] += mass * values[i]
    if state.scales == LEARNT_SCALE:
        total += log_scale_prior(state, hyper, 0.0, space.atoms[0].scale)

    for i in range(state.seen, rows):
        mixture[i] += slack
    for i in range(rows):
        total += free[i] * log(mixture[i])
    return float(total)
