"""The steps that all Hamiltonian Monte Carlo samplers here share (Neal, 2011).

Numba's disk cache copes badly with functions that are passed as arguments, so each model keeps its
own short leapfrog loop, of this form:

    log_ratio = draw_momentum(momentum, rng) - log_density(position)
    for k in range(steps + 1):
        kick(momentum, gradient(position), step, k, steps)
        if k < steps:
            add(position, step, momentum)
    log_ratio += log_density(position) - kinetic_energy(momentum)
"""

import math

import numpy as np

from stickbreak.numerics.arrays import Array
from stickbreak.numerics.jit import kernel, routine
from stickbreak.numerics.linalg import add, dot


@routine
def kinetic_energy(momentum: Array) -> float:
    return dot(momentum, momentum) / 2


@routine
def draw_momentum(momentum: Array, rng: np.random.Generator) -> float:
    """Fill it with standard normals, and return their kinetic energy."""
    for j in range(len(momentum)):
        momentum[j] = rng.standard_normal()
    return kinetic_energy(momentum)


@routine
def kick(momentum: Array, gradient: Array, step: float, k: int, steps: int) -> None:
    """The leapfrog's update of the momentum at point k of 0…steps: a half step at either end."""
    add(momentum, step if 0 < k < steps else step / 2, gradient)


@kernel
def acceptance(log_ratio: float) -> float:
    """The chance of accepting a proposal with this log Metropolis ratio; zero if it diverged."""
    return math.exp(min(log_ratio, 0.0)) if math.isfinite(log_ratio) else 0.0


@kernel
def adapted(step: float, chance: float, goal: float, tuned: int, largest: float) -> float:
    """The step size after a proposal had this chance, moved so that `goal` of them are accepted.

    This is Robbins and Monro's rule on the log scale. `tuned` counts the earlier adaptations.
    """
    rate = 1 / math.sqrt(tuned + 2)
    return min(step * math.exp(rate * (chance - goal)), largest)
