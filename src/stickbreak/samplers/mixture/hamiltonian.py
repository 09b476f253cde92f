"""Hamiltonian trajectories of all the large components at once.

The metric is the Fisher information that the data would have if their labels were known. With
u = 2√mass and s = log scale, a component's kinetic energy is

    p_u²/2 + scale²·p_location²/(2·mass) + p_s²/(4·mass).

Each term's flow is known exactly, so a symmetric composition of them is explicit, reversible and
keeps volume. No frequency exceeds one in this metric, whatever the data, so one step size serves.
"""

import math
from typing import Any

import numpy as np

from stickbreak.samplers.mixture.elementary import LOG_ROOT_2PI, exp, routine
from stickbreak.samplers.mixture.state import (
    DISCOUNT,
    END_PULLS,
    FIXED_SCALE,
    FREE,
    LEARNT_SCALE,
    MIXTURE,
    MOVED,
    OWN_SCALES,
    PULLS,
    Space,
)
from stickbreak.samplers.mixture.target import LOG_FLOOR, tabulate

DIFFERENCE = 1e-6


@routine
def _chance(mass: float, threshold: float) -> float:
    return mass * mass / (mass * mass + threshold * threshold)


@routine
def launch(state: Any, atoms: Any, threshold: float, rng: np.random.Generator) -> int:
    """Choose components, mostly those above the threshold, and give them momenta. Counts them."""
    count = 0
    for k in range(state.occupied):
        atom = atoms[k]
        atom.chosen = rng.random() < _chance(atom.mass, threshold)
        if atom.chosen:
            count += 1
            atom.p_root = rng.standard_normal()
            atom.p_location = rng.standard_normal() * math.sqrt(atom.mass) / atom.scale
            atom.p_scale = rng.standard_normal() * math.sqrt(2 * atom.mass)
    state.p_scale = rng.standard_normal() * math.sqrt(2 * state.observed)
    return count


@routine
def log_momenta(state: Any, atoms: Any, threshold: float) -> float:
    """The log density of what `launch` drew, and the Jacobian of mass against u."""
    total = 0.0
    if state.scales == LEARNT_SCALE:
        total -= state.p_scale * state.p_scale / (4 * state.observed)
    for k in range(state.occupied):
        atom = atoms[k]
        if atom.chosen:
            speed = atom.p_location * atom.scale
            total += math.log(_chance(atom.mass, threshold) * atom.scale)
            total -= (atom.p_root * atom.p_root + speed * speed / atom.mass) / 2
            if state.scales == OWN_SCALES:
                total -= (atom.p_scale * atom.p_scale / (2 * atom.mass) + math.log(atom.mass)) / 2
    return total


@routine
def _slide(state: Any, atom: Any, time: float) -> None:
    """The flow of the location's term."""
    energy = atom.scale * atom.scale * atom.p_location * atom.p_location / (2 * atom.mass)
    atom.location += time * atom.scale * atom.scale * atom.p_location / atom.mass
    atom.p_root += time * energy / math.sqrt(atom.mass)
    atom.p_scale -= 2 * time * energy
    state.p_scale -= 2 * time * energy


@routine
def _stretch(atom: Any, time: float) -> None:
    """The flow of the scale's term."""
    rate = atom.p_scale / (2 * atom.mass)
    atom.scale *= math.exp(time * rate)
    atom.p_root += time * rate * rate * math.sqrt(atom.mass)


@routine
def drift(state: Any, atoms: Any, time: float) -> bool:
    """Move without forces. Returns whether every mass stayed positive."""
    for k in range(state.occupied):
        if atoms[k].chosen:
            _slide(state, atoms[k], time / 2)
    common = atoms[0].scale * math.exp(time * state.p_scale / (2 * state.observed))
    for k in range(state.occupied):
        atom = atoms[k]
        if state.scales == LEARNT_SCALE:
            atom.scale, atom.stale = common, MOVED
        if atom.chosen:
            own = time / 2 if state.scales == OWN_SCALES else 0.0
            _stretch(atom, own)
            root = math.sqrt(atom.mass) + time * atom.p_root / 2
            if not root > 0:
                return False
            atom.mass, atom.stale = root * root, MOVED
            _stretch(atom, own)
            _slide(state, atom, time / 2)
    return True


@routine
def _normal_slopes(space: Space, atom: Any) -> tuple[float, float]:
    """Derivatives of the log-likelihood by location/scale and by log scale."""
    exact, mass, location, precision = space.state.exact, atom.mass, atom.location, 1 / atom.scale
    values, pulls, end_pulls = space.table[atom.line], space.lines[PULLS], space.lines[END_PULLS]
    ends, first, second = space.points[exact:], 0.0, 0.0
    for i in range(exact):
        z = (space.points[i] - location) * precision
        first += pulls[i] * values[i] * z
        second += pulls[i] * values[i] * (z * z - 1)
    for i in range(len(ends)):
        z = (ends[i] - location) * precision
        pull = end_pulls[i] * exp(-z * z / 2 - LOG_ROOT_2PI, LOG_FLOOR)
        first += pull
        second += pull * z if abs(z) < 30 else 0.0
    first, second, row = mass * first, mass * second, space.rows[atom.anchor]
    if atom.anchor < exact:
        z = (row.centre - location) * precision
        return first + z, second + z * z - 1
    if atom.anchor < space.state.seen:
        for end, sign in ((row.lower, 1.0), (row.upper, -1.0)):
            z = (ends[end] - location) * precision
            pull = sign * math.exp(-z * z / 2 - LOG_ROOT_2PI) / values[atom.anchor]
            first, second = first + pull, second + pull * z
    return first, second


@routine
def _difference(space: Space, atom: Any, shift: float, stretch: float) -> float:
    """The same derivatives for any kernel, one at a time, by a finite difference."""
    line, pulls = len(space.table) - 1, space.lines[PULLS]
    values, moved = space.table[atom.line], space.table[line]
    location, scale = atom.location + shift * atom.scale, atom.scale * (1 + stretch)
    tabulate(space, location, scale, line)
    change = moved[atom.anchor] / values[atom.anchor] - 1 if atom.anchor < space.state.seen else 0.0
    for i in range(len(values)):
        change += atom.mass * pulls[i] * (moved[i] - values[i])
    return float(change / DIFFERENCE)


@routine
def kick(space: Space, time: float, threshold: float) -> None:
    """Apply the forces. Small ones are left out, which costs acceptance but not exactness."""
    state, rows = space.state, space.rows
    pulls, end_pulls = space.lines[PULLS], space.lines[END_PULLS]
    free, mixture = space.lines[FREE], space.lines[MIXTURE]
    for i in range(len(end_pulls)):
        pulls[i], end_pulls[i] = free[i] / mixture[i], 0.0
    if state.run:
        run, changes = pulls[state.exact :], end_pulls[rows[state.exact].lower :]
        changes[0], changes[state.run] = run[0], -run[state.run - 1]
        for i in range(state.run - 1):
            changes[i + 1] = run[i + 1] - run[i]
    for i in range(state.exact + state.run, len(rows)):
        end_pulls[rows[i].lower] += pulls[i]
        end_pulls[rows[i].upper] -= pulls[i]
    for k in range(state.occupied):
        atom = space.atoms[k]
        if not atom.chosen:
            continue
        if state.callback:
            first = _difference(space, atom, DIFFERENCE, 0.0)
            second = (
                _difference(space, atom, 0.0, DIFFERENCE) if state.scales != FIXED_SCALE else 0.0
            )
        else:
            first, second = _normal_slopes(space, atom)
        mass, values = atom.mass, space.table[atom.line]
        by_mass = -1 - (1 + space.hyper[DISCOUNT].value) / (mass + atom.spare)
        by_mass += (2 - 2 * _chance(mass, threshold) - 0.5 * (state.scales == OWN_SCALES)) / mass
        for i in range(len(values)):
            by_mass += pulls[i] * values[i]
        atom.p_root += time * by_mass * math.sqrt(mass)
        atom.p_location += time * (first / atom.scale + atom.by_location)
        atom.p_scale += time * (second + atom.by_scale + 1)
        state.p_scale += time * (second + atom.by_scale + 1)
