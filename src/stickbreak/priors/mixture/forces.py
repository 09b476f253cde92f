"""The log-likelihood's slopes, which steer trajectories.

A trajectory is accepted on the exact posterior, so errors here cost acceptance but not exactness.
Normal kernels use that to work in single precision. Slopes are by a component's mass, by its
location in units of its scale, and by its log scale.
"""

import math

import numpy as np

from stickbreak.numerics.elementary import rough_exp, rough_mills
from stickbreak.numerics.jit import routine
from stickbreak.priors.mixture.state import (
    BELLS,
    END_PULLS,
    FIXED_SCALE,
    FREE,
    MIXTURE,
    PULLS,
    SCORES,
    SCRATCH,
    TAILS,
    VALUE_PULLS,
    Space,
)
from stickbreak.priors.mixture.target import slack, tabulate

DIFFERENCE = 1e-6
PEAK = 1 / math.sqrt(2 * math.pi)
FARTHEST, LOG_LEAST = np.float32(10), np.float32(-50)  # of a standard score, and of its bell


@routine
def sketch_mixture(space: Space) -> None:
    """Tabulate all normal components roughly, and work out the mixture in each row."""
    state, points, rows, totals = space.state, space.points, space.rows, space.lines[SCRATCH]
    scores, bells, tails = space.sketch[SCORES], space.sketch[BELLS], space.sketch[TAILS]
    exact, width = state.exact, space.pulls.shape[1]
    for k in range(state.occupied):
        location, precision = space.atoms[k].location, 1 / space.atoms[k].scale
        line = scores[k * width :]
        for i in range(len(points)):
            line[i] = (points[i] - location) * precision
    for i in range(state.occupied * width):
        z = FARTHEST if scores[i] > FARTHEST else -FARTHEST if scores[i] < -FARTHEST else scores[i]
        bell = rough_exp(np.float32(-0.5) * z * z, LOG_LEAST)
        tail = bell * rough_mills(z)
        scores[i], bells[i], tails[i] = z, bell, tail if z < 0 else -tail

    ends = totals[exact:]  # densities at the values, then the CDF at the ends
    for i in range(len(points)):
        totals[i] = 0.0
    for k in range(state.occupied):
        mass, height = space.atoms[k].mass, PEAK / space.atoms[k].scale
        own_bells, own_tails = bells[k * width :], tails[k * width + exact :]
        for i in range(exact):
            totals[i] += mass * height * own_bells[i]
        for i in range(len(points) - exact):
            ends[i] += mass * (np.float64(own_tails[i]) + (own_tails[i] < 0))
    mixture, unused = space.lines[MIXTURE], slack(state, space.atoms)
    for i in range(exact):
        mixture[i] = totals[i]
    for i in range(exact, len(rows)):
        mass = abs(ends[rows[i].upper] - ends[rows[i].lower])
        mixture[i] = mass + (1e-9 if i < state.seen else unused)


@routine
def pull(space: Space) -> None:
    """The log-likelihood's slopes by the mixture in each row, and by its curves at each point."""
    rows, exact, pulls = space.rows, space.state.exact, space.lines[PULLS]
    free, mixture, ends = space.lines[FREE], space.lines[MIXTURE], space.lines[SCRATCH]
    for i in range(len(rows)):
        pulls[i] = free[i] / mixture[i]
    for i in range(len(space.points) - exact):
        ends[i] = 0.0
    for i in range(exact, len(rows)):
        ends[rows[i].lower] -= pulls[i]
        ends[rows[i].upper] += pulls[i]
    at_values, at_ends = space.pulls[VALUE_PULLS], space.pulls[END_PULLS][exact:]
    for i in range(exact):
        at_values[i] = pulls[i]
    for i in range(len(space.points) - exact):
        at_ends[i] = ends[i]


@routine
def normal_slopes(space: Space, k: int) -> tuple[float, float, float]:
    """For a normal component, from the sketch."""
    atom, start = space.atoms[k], k * space.pulls.shape[1]
    scores, bells = space.sketch[SCORES][start:], space.sketch[BELLS][start:]
    tails = space.sketch[TAILS][start:]
    at_values, at_ends = space.pulls[VALUE_PULLS], space.pulls[END_PULLS]
    precision = np.float32(1 / atom.scale)
    density = chance = first = second = np.float32(0)
    for i in range(len(at_values)):
        z, value = scores[i], at_values[i] * precision * bells[i]
        shift = value * z - at_ends[i] * bells[i]
        density += value
        chance += at_ends[i] * (tails[i] + (np.float32(1) if tails[i] < 0 else np.float32(0)))
        first += shift
        second += shift * z
    # The anchor's row is blurred into a normal curve.
    row, weight = space.rows[atom.anchor], PEAK * atom.mass
    share = 1 / (1 + row.variance / (atom.scale * atom.scale))
    z = (row.centre - atom.location) / atom.scale
    return (
        float(PEAK * density + chance),
        weight * first + share * z,
        weight * (second - density) + share * (share * z * z - 1),
    )


@routine
def tabulated_slopes(space: Space, k: int) -> tuple[float, float, float]:
    """For any kernel whose line of the table is up to date, by finite differences."""
    atom, pulls, spare = space.atoms[k], space.lines[PULLS], len(space.table) - 1
    values, moved = space.table[atom.line], space.table[spare]
    by_mass = first = second = 0.0
    for i in range(len(values)):
        by_mass += pulls[i] * values[i]
    for stretched in range(1 if space.state.scales == FIXED_SCALE else 2):
        location = atom.location + (1 - stretched) * DIFFERENCE * atom.scale
        tabulate(space, location, atom.scale * (1 + stretched * DIFFERENCE), spare)
        seen = atom.anchor < space.state.seen
        change = moved[atom.anchor] / values[atom.anchor] - 1 if seen else 0.0
        for i in range(len(values)):
            change += atom.mass * pulls[i] * (moved[i] - values[i])
        first, second = (first, change) if stretched else (change, 0.0)
    return by_mass, first / DIFFERENCE, second / DIFFERENCE
