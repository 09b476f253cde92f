"""Proposals that change one or two components, or one hyperparameter.

Each edits the space and returns the log of its Hastings ratio, or −∞ if it has nothing to offer.
A change to one component may be *offset* by a partner, so that the pair's total mass, mean and
variance stay as they were. That turns a birth into a split and a death into a merge, and keeps the
density nearly unchanged, as a large sample demands.
"""

import math
from typing import Any

import numpy as np

from stickbreak.inference.hyperpriors import REACH, at_score
from stickbreak.numerics.arrays import Array
from stickbreak.numerics.elementary import LOG_ROOT_2PI
from stickbreak.numerics.jit import routine
from stickbreak.priors.mixture.state import (
    BASE,
    CONCENTRATION,
    DISCOUNT,
    MOVED,
    OWN_SCALES,
    REWEIGHED,
)

SCALE_SPREAD = 0.5  # of the logistic laws from which a newborn's log scale is proposed
NARROW_SHARE = 0.3  # of newborns that are about as narrow as their row, not as their partner


@routine
def _affinity(atom: Any, centre: float) -> float:
    """A heavy-tailed stand-in for a component's density, by which partners are chosen."""
    z = (centre - atom.location) / atom.scale
    return float(atom.mass / (atom.scale * (4 + z * z) * (4 + z * z)))


@routine
def _total_affinity(atoms: Any, size: int, centre: float) -> float:
    total = 0.0
    for k in range(size):
        total += _affinity(atoms[k], centre)
    return total


@routine
def _choose_partner(atoms: Any, size: int, centre: float, uniform: float) -> int:
    target = uniform * _total_affinity(atoms, size, centre)
    for k in range(size - 1):
        target -= _affinity(atoms[k], centre)
        if target < 0:
            return k
    return size - 1


@routine
def _log_choice(atoms: Any, size: int, centre: float, partner: int) -> float:
    return math.log(_affinity(atoms[partner], centre) / _total_affinity(atoms, size, centre))


@routine
def _absorb(partner: Any, child: Any, sign: float, own_scales: bool) -> float:
    """Add a child's moments to its partner's, or take them away. Returns the log Jacobian."""
    mass = partner.mass + sign * child.mass
    share, gap = sign * child.mass / mass, (child.location - partner.location) / partner.scale
    growth = 1.0
    if own_scales:
        ratio = child.scale / partner.scale
        growth = (1 - share) * (1 + share * gap * gap) + share * ratio * ratio
    if mass <= 0 or growth <= 0:
        return -math.inf
    partner.mass = mass
    partner.location += share * gap * partner.scale
    partner.scale *= math.sqrt(growth)
    partner.stale = MOVED
    return math.log((1 - share) * ((1 - share) / growth if own_scales else 1.0))


@routine
def _mass_range(partner: Any, offset: bool) -> float:
    """A newborn's log(1 + mass) is uniform up to this."""
    return math.log(1 + (partner.mass if offset else 4 + math.sqrt(partner.mass)))


@routine
def _aim(state: Any, hyper: Any, row: Any) -> tuple[float, float]:
    """The mean of a location given one observation, and its spread in units of the scale."""
    kappa = 0.0 if state.bounded else hyper[BASE + 1].value
    return (row.centre + kappa * hyper[BASE].value) / (1 + kappa), 1 / math.sqrt(1 + kappa)


@routine
def _log_newborn(state: Any, hyper: Any, child: Any, partner: Any, row: Any, offset: bool) -> float:
    """The log density with which `birth` proposes this child to this partner."""
    limit, log_mass = _mass_range(partner, offset), math.log(1 + child.mass)
    if log_mass > limit:
        return -math.inf
    mean, spread = _aim(state, hyper, row)
    z = (child.location - mean) / (spread * child.scale)
    total = -log_mass - child.spare - z * z / 2 - LOG_ROOT_2PI
    total -= math.log(limit * spread * child.scale)
    if state.scales == OWN_SCALES:
        narrow, wide = child.scale / row.width, child.scale / partner.scale
        narrow, wide = narrow * narrow, wide * wide  # the power is 1 / SCALE_SPREAD
        narrow, wide = narrow / ((1 + narrow) * (1 + narrow)), wide / ((1 + wide) * (1 + wide))
        total += math.log((NARROW_SHARE * narrow + (1 - NARROW_SHARE) * wide) / SCALE_SPREAD)
    return float(total)


@routine
def birth(
    state: Any, atoms: Any, rows: Any, hyper: Any, offset: bool, rng: np.random.Generator
) -> float:
    """Open a component near a random row, which gives it its anchor."""
    size, own_scales = state.occupied, state.scales == OWN_SCALES
    if size == state.capacity:
        return -math.inf
    child = atoms[size]
    child.anchor = int(rng.random() * len(rows))
    row = rows[child.anchor]
    chosen = _choose_partner(atoms, size, row.centre, rng.random())
    partner = atoms[chosen]
    child.mass = math.exp(rng.random() * _mass_range(partner, offset)) - 1
    child.spare = -math.log(rng.random())
    child.scale = partner.scale
    if own_scales:
        odds = 1 / rng.random() - 1
        child.scale = math.sqrt(odds) * (row.width if rng.random() < NARROW_SHARE else child.scale)
    mean, spread = _aim(state, hyper, row)
    child.location = mean + spread * child.scale * rng.standard_normal()
    child.stale = MOVED
    child.p_mass, child.p_location = rng.standard_normal(), rng.standard_normal()
    child.p_scale = rng.standard_normal()
    state.occupied = size + 1
    ratio = math.log(len(rows) / (size + 1)) - _log_newborn(
        state, hyper, child, partner, row, offset
    )
    if offset:
        ratio -= _log_choice(atoms, size, row.centre, chosen)
        ratio += _absorb(partner, child, -1.0, own_scales)
        ratio += _log_choice(atoms, size, row.centre, chosen)
    return ratio


@routine
def death(
    state: Any, atoms: Any, rows: Any, hyper: Any, offset: bool, rng: np.random.Generator
) -> float:
    """Close the last component: the reverse of `birth`."""
    size, own_scales = state.occupied - 1, state.scales == OWN_SCALES
    if size == 0:
        return -math.inf
    child = atoms[size]
    row = rows[child.anchor]
    chosen = _choose_partner(atoms, size, row.centre, rng.random())
    state.occupied = size
    ratio = -math.log(len(rows) / (size + 1))
    if offset:
        ratio -= _log_choice(atoms, size, row.centre, chosen)
        ratio += _absorb(atoms[chosen], child, 1.0, own_scales)
        ratio += _log_choice(atoms, size, row.centre, chosen)
    return ratio + _log_newborn(state, hyper, child, atoms[chosen], row, offset)


@routine
def nudge(
    state: Any, atoms: Any, rows: Any, hyper: Any, offset: bool, rng: np.random.Generator
) -> float:
    """A random-walk step of the last component, of about the size that its mass allows."""
    size, own_scales = state.occupied - 1, state.scales == OWN_SCALES
    child, ratio, reach, chosen = atoms[size], 0.0, 1.0, 0
    centre = rows[child.anchor].centre
    offset = offset and size > 0
    if offset:
        reach = math.exp(math.log(state.observed) / 4 * rng.random() * rng.random())
        chosen = _choose_partner(atoms, size, centre, rng.random())
        ratio -= _log_choice(atoms, size, centre, chosen)
        ratio += _absorb(atoms[chosen], child, 1.0, own_scales)
    old, new = (
        math.sqrt(child.mass),
        abs(math.sqrt(child.mass) + 0.7 * reach * rng.standard_normal()),
    )
    # What is known of the location and of the scale, in observations: the same for the way back.
    located, scaled = 1 + old * new, 1 + old * new
    if not state.bounded:
        located, scaled = located + hyper[BASE + 1].value, scaled + hyper[BASE + 2].value
    step = reach / math.sqrt(located)
    spare = math.exp(0.5 * rng.standard_normal())
    stretch = (
        math.exp(0.45 * reach / math.sqrt(scaled) * rng.standard_normal()) if own_scales else 1.0
    )
    child.mass = new * new
    child.spare *= spare
    child.location += 1.3 * step * child.scale * stretch * rng.standard_normal()
    child.scale *= stretch * stretch
    child.stale = MOVED
    if offset:
        ratio += _absorb(atoms[chosen], child, -1.0, own_scales)
        ratio += _log_choice(atoms, size, centre, chosen)
    return ratio + math.log(spare * new / old)


@routine
def reanchor(atom: Any, rows: int, rng: np.random.Generator) -> float:
    """Hand a component's anchor to another row, most often a near one."""
    jump = int(math.exp(rng.random() * math.log(rows)))
    atom.anchor = (atom.anchor + (jump if rng.random() < 0.5 else rows - jump)) % rows
    atom.stale = REWEIGHED
    return 0.0


@routine
def rescale(state: Any, atoms: Any, rng: np.random.Generator) -> float:
    """A random-walk step of the log of a scale that all components share."""
    scale = atoms[0].scale * math.exp(2 / math.sqrt(state.observed) * rng.standard_normal())
    for k in range(state.occupied):
        atoms[k].scale, atoms[k].stale = scale, MOVED
    return 0.0


@routine
def remainder(state: Any, hyper: Any, rng: np.random.Generator) -> float:
    """A random-walk step of the log weight of all unoccupied components."""
    shape = hyper[CONCENTRATION].value + state.occupied * hyper[DISCOUNT].value
    state.log_remainder += 2 * math.sqrt(1 + shape) / shape * rng.standard_normal()
    return 0.0


@routine
def retune(parameter: Any, quantiles: Array, rng: np.random.Generator) -> float:
    """A random-walk step of a hyperparameter's normal score under its hyperprior."""
    old = parameter.score
    new = old + 2.5 * rng.random() * rng.standard_normal()
    if abs(new) >= REACH:
        return -math.inf
    parameter.score, parameter.value = new, at_score(quantiles, new)
    return float((old * old - new * new) / 2)
