"""A Langevin step of all large components at once, preconditioned by the Gauss–Newton matrix.

Overlapping components are known well only together, so their posterior is a thin, curved ridge.
Steps are straight lines in each component's moments (v, v·μ, v·(μ² + σ²)), where the ridge bends
least. Locally these are (a, b, c) = (dv/v, dμ/σ, dσ/σ). A damping of order √v, as in
Levenberg–Marquardt, keeps steps along the ridge short enough not to leave it.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from stickbreak.arrays import Array
from stickbreak.samplers.mixture.elementary import routine
from stickbreak.samplers.mixture.state import (
    DISCOUNT,
    FREE,
    LEARNT_SCALE,
    MIXTURE,
    MOVED,
    OWN_SCALES,
    Space,
)
from stickbreak.samplers.mixture.target import log_base, tabulate

DIFFERENCE = 1e-6
DRIFT = 0.7  # the share of the way to the mode that a step goes; at 1, draws are independent
NOISE = math.sqrt(DRIFT * (2 - DRIFT))


class Algebra(NamedTuple):
    """Scratch for d = 3·NEWTON_LIMIT coordinates."""

    jacobian: Array  # of the log mixture, (d, rows)
    factor: Array  # the Cholesky factor L of the metric, (d, d)
    pull: Array  # L⁻¹·gradient, (d,)
    step: Array  # (d,)


@routine
def linearise(space: Space, algebra: Algebra, size: int, damping: float) -> float:
    """Factor the metric of the chosen components' `size` coordinates. Returns log det L."""
    state, hyper, rows = space.state, space.hyper, len(space.rows)
    free, mixture = space.lines[FREE], space.lines[MIXTURE]
    jacobian, factor, pull = algebra.jacobian, algebra.factor, algebra.pull
    width, spare_line = (3 if state.scales == OWN_SCALES else 2), len(space.table) - 1
    for j in range(size):
        pull[j], factor[j, j] = 0.0, 0.0
        for i in range(rows):
            jacobian[j, i] = 0.0
    first = 0
    for k in range(state.size):
        atom = space.atoms[k]
        if not atom.chosen:
            continue
        mass, values, moved = atom.mass, space.table[atom.line], space.table[spare_line]
        base = log_base(state, hyper, atom.location, atom.scale)
        for i in range(rows):
            jacobian[first, i] = mass * values[i] / mixture[i]
        pull[first] = -mass - hyper[DISCOUNT].value - width
        factor[first, first] = damping * math.sqrt(mass)
        for axis in range(1, 3 if state.scales == LEARNT_SCALE else width):
            j = first + axis if axis < width else size - 1
            location = atom.location + (DIFFERENCE * atom.scale if axis == 1 else 0.0)
            scale = atom.scale * (1 + DIFFERENCE if axis == 2 else 1.0)
            tabulate(space, location, scale, spare_line)
            for i in range(rows):
                jacobian[j, i] += mass / DIFFERENCE * (moved[i] - values[i]) / mixture[i]
            change = log_base(state, hyper, location, scale) - base
            if atom.anchor < state.seen:
                change += moved[atom.anchor] / values[atom.anchor] - 1
            pull[j] += change / DIFFERENCE - (2.0 if axis == 2 and width == 3 else 0.0)
            factor[j, j] += damping * math.sqrt(mass) * axis * axis
        first += width

    log_determinant, weighted = 0.0, jacobian[-1]
    for j in range(size):
        gradient, diagonal = pull[j], factor[j, j]
        for i in range(rows):
            weighted[i] = jacobian[j, i] * free[i]
            gradient += weighted[i]
        for m in range(j + 1):
            total = 0.0
            for i in range(state.seen):  # entries only lessen the information, so they're left out
                total += weighted[i] * jacobian[m, i]
            for i in range(m):
                total -= factor[j, i] * factor[m, i]
            if m < j:
                factor[j, m] = total / factor[m, m]
                gradient -= factor[j, m] * pull[m]
            else:
                factor[j, j] = math.sqrt(total + diagonal)
        pull[j] = gradient / factor[j, j]
        log_determinant += math.log(factor[j, j])
    return log_determinant


@routine
def choose(state: Any, atoms: Any, threshold: float) -> int:
    """Mark the components that are heavier than the threshold, and count their coordinates."""
    count = 0
    for k in range(state.size):
        atoms[k].chosen = atoms[k].mass > threshold
        count += atoms[k].chosen
    if state.scales == OWN_SCALES:
        return 3 * count
    return 2 * count + int(state.scales == LEARNT_SCALE)


@routine
def leap(
    state: Any, atoms: Any, algebra: Algebra, size: int, threshold: float, rng: np.random.Generator
) -> float:
    """Take the step, and leave the way back in `algebra.step`.

    Returns the log Jacobian less the log density of the noise.
    """
    factor, step, ratio = algebra.factor, algebra.step, 0.0
    for j in range(size - 1, -1, -1):
        noise = rng.standard_normal()
        ratio += noise * noise / 2
        total = DRIFT * algebra.pull[j] + NOISE * noise
        for i in range(j + 1, size):
            total -= factor[i, j] * step[i]
        step[j] = total / factor[j, j]

    common, j = 1.0, 0
    if state.scales == LEARNT_SCALE:
        common, step[size - 1] = math.exp(step[size - 1]), -step[size - 1]
    for k in range(state.size):
        atom = atoms[k]
        if not atom.chosen:
            if state.scales == LEARNT_SCALE:
                atom.scale *= common
                atom.stale = MOVED
            continue
        growth, stretch = 1 + step[j], common
        shift = step[j + 1] / growth
        if state.scales == OWN_SCALES:
            stretch = math.sqrt(1 + 2 * step[j + 2] / growth - shift * shift)
        if not (growth * atom.mass > threshold and stretch > 0):
            return -math.inf
        atom.mass *= growth
        atom.location += shift * atom.scale
        atom.scale *= stretch
        atom.stale = MOVED
        step[j], step[j + 1] = 1 / growth - 1, -shift / (stretch * growth)
        if state.scales == OWN_SCALES:
            step[j + 2] = ((1 + shift * shift) / (stretch * stretch) - 1) / (2 * growth)
            ratio -= 5 * math.log(growth * stretch)
            j += 3
        else:
            ratio -= 3 * math.log(growth) + math.log(stretch)
            j += 2
    return ratio


@routine
def log_return(algebra: Algebra, size: int) -> float:
    """The log density of the noise that would undo the step."""
    total = 0.0
    for j in range(size):
        noise = -DRIFT * algebra.pull[j]
        for i in range(j, size):
            noise += algebra.factor[i, j] * algebra.step[i]
        total -= noise * noise
    return total / (2 * NOISE * NOISE)
