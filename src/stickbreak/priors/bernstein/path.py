"""A Hamiltonian path for positive weights h, which bounces off the walls h_j = 0.

Leapfrog steps make an error at every bounce, in proportion to the force that presses on the wall,
and a path has hundreds of bounces. So the steady part of that force is followed exactly, along
parabolas, and only the rest is given in kicks.
"""

from typing import NamedTuple

import numpy as np

from stickbreak.numerics.arrays import Array, Integers
from stickbreak.numerics.jit import kernel, routine
from stickbreak.numerics.linalg import add, dot, solve_lower, solve_upper
from stickbreak.priors.bernstein.basis import log_likelihood

MAX_BOUNCES = 20_000
INDEX_BITS = 1023  # more than the highest order


class Potential(NamedTuple):
    """log density = Σ counts_i·log(held_i + table_i·h) + Σ (powers_j·log h_j − rates_j·h_j)."""

    table: Array  # (rows, weights)
    spans: Integers  # (rows, 2): outside this range a row is too small to exert a force
    held: Array
    counts: Array
    powers: Array
    rates: Array


class Metric(NamedTuple):
    """The mass matrix, and the steady force."""

    factor: Array  # lower triangular
    starts: Integers  # the first entry of each of its rows that isn't zero
    inverse: Array
    steady: Array
    acceleration: Array  # inverse·steady


@kernel
def follow(
    potential: Potential, metric: Metric, h: Array, noise: Array, step: float, steps: int
) -> float:
    """Move h in place, from the momentum factor·noise. Returns the log of Metropolis's ratio."""
    momentum, velocity, force = np.zeros(len(h)), np.empty(len(h)), np.empty(len(h))
    gain, bounces = dot(noise, noise) / 2 - _height(potential, h), 0
    for j in range(len(h)):
        start = metric.starts[j]
        momentum[j] = dot(metric.factor[j, start : j + 1], noise[start : j + 1])
    for leap in range(steps + 1):
        _force(potential, h, force)
        length = step if 0 < leap < steps else step / 2
        for j in range(len(h)):
            momentum[j] += length * (force[j] - metric.steady[j])
            velocity[j] = momentum[j]
        solve_lower(metric.factor, metric.starts, velocity)
        solve_upper(metric.factor, metric.starts, velocity)
        if leap < steps:
            bounces += _drift(metric, h, momentum, velocity, step)
            if bounces > MAX_BOUNCES:
                return -np.inf
    return float(gain + _height(potential, h) - dot(momentum, velocity) / 2)


@kernel
def _height(potential: Potential, h: Array) -> float:
    fitted = np.dot(potential.table, h)
    for m in range(len(fitted)):
        fitted[m] += potential.held[m]
    height = log_likelihood(potential.counts, fitted)
    for j in range(len(h)):
        power = potential.powers[j]
        height += (power * np.log(h[j]) if power > 0 else 0.0) - potential.rates[j] * h[j]
    return height


@routine
def _force(potential: Potential, h: Array, force: Array) -> None:
    """The gradient, nearly. Its error can cost acceptance, but not exactness."""
    powers, rates = potential.powers, potential.rates
    for j in range(len(h)):
        force[j] = (powers[j] / h[j] if powers[j] > 0 else 0.0) - rates[j]
    for m in range(len(potential.counts)):
        start, stop = potential.spans[m, 0], potential.spans[m, 1]
        row = potential.table[m, start:stop]
        pull = potential.counts[m] / (potential.held[m] + dot(row, h[start:stop]))
        add(force[start:stop], pull, row)


@routine
def _drift(metric: Metric, h: Array, momentum: Array, velocity: Array, time: float) -> int:
    """Fall under the steady force for this time. Returns the number of bounces."""
    acceleration = metric.acceleration
    add(momentum, time, metric.steady)
    for bounces in range(MAX_BOUNCES + 1):
        # Positive floats sort like their bits. With j in the last ones, one minimum finds both.
        first = np.float64(np.inf).view(np.int64)
        for j in range(len(h)):
            bits = np.float64(_time_to_wall(h[j], velocity[j], acceleration[j])).view(np.int64)
            first = min(first, bits & ~INDEX_BITS | j)
        wall = first & INDEX_BITS
        flight = min(_time_to_wall(h[wall], velocity[wall], acceleration[wall]), time)
        arrival = velocity[wall] + flight * acceleration[wall]
        turn = -2 * arrival / metric.inverse[wall, wall] if flight < time else 0.0
        rebound = metric.inverse[wall]
        for j in range(len(h)):
            h[j] = max(h[j] + flight * (velocity[j] + flight / 2 * acceleration[j]), 0.0)
            velocity[j] += flight * acceleration[j] + turn * rebound[j]
        momentum[wall] += turn
        if flight == time:
            return bounces
        time -= flight
    return MAX_BOUNCES + 1


@routine
def _time_to_wall(h: float, velocity: float, acceleration: float) -> float:
    """The first positive root of h + velocity·t + acceleration·t²/2, or infinity."""
    speeds = abs(velocity) + np.sqrt(velocity * velocity - 2 * acceleration * h)  # NaN if no root
    time = (2 * h if velocity < 0 else speeds) / (speeds if velocity < 0 else -acceleration)
    return abs(time) if time >= 0 else np.inf
