"""The Metropolis–Hastings loop."""

import math

import numpy as np

from stickbreak.arrays import Array, Integers
from stickbreak.jit import kernel
from stickbreak.samplers.mixture import moves, newton
from stickbreak.samplers.mixture.state import REWEIGHED, Space
from stickbreak.samplers.mixture.target import log_posterior

# The steps of a sweep. RETUNE + i moves hyperparameter i.
JUMP, NUDGE, REANCHOR, RESCALE, REMAINDER, NEWTON, RETUNE = range(7)
NEWTON_ACCEPTANCE = 0.45


@kernel
def sweep(
    space: Space,
    algebra: newton.Algebra,
    quantiles: Array,
    steps: Integers,
    tune: bool,
    kept_atoms: Array,
    kept_states: Array,
    kept_hyper: Array,
    rng: np.random.Generator,
) -> None:
    """Run the `steps` once for each kept draw, and record the draw.

    While tuning, the Newton steps' damping adapts and those that gain much are always taken.
    """
    state, atoms, hyper = space.state, space.atoms, space.hyper
    copies = atoms[state.capacity :]
    current, mixed = log_posterior(space), True
    for draw in range(len(kept_states)):
        for step in steps:
            size, log_remainder = state.size, state.log_remainder
            parameter = hyper[max(step - RETUNE, 0)]
            value, score = parameter.value, parameter.score
            last, other = size - 1, int(rng.random() * size)
            copies[0] = atoms[other]  # the moves act on the last component, so make it a random one
            atoms[other] = atoms[last]
            atoms[last] = copies[0]
            for k in range(size):
                copies[k] = atoms[k]

            offset, coordinates, damping = rng.random() < 0.5, 0, 0.0
            if step == JUMP and rng.random() < 0.5:
                ratio = moves.birth(state, atoms, space.rows, offset, rng)
            elif step == JUMP:
                ratio = moves.death(state, atoms, space.rows, offset, rng)
            elif step == NUDGE:
                ratio = moves.nudge(state, atoms, space.rows, offset, rng)
            elif step == REANCHOR:
                ratio = moves.reanchor(atoms[last], len(space.rows), rng)
            elif step == RESCALE:
                ratio = moves.rescale(state, atoms, rng)
            elif step == REMAINDER:
                ratio = moves.remainder(state, hyper, rng)
            elif step == NEWTON:
                threshold = 5 * math.exp(3 * rng.random())
                coordinates = newton.choose(state, atoms, threshold)
                if not 0 < coordinates < len(algebra.step):
                    continue
                if not mixed:
                    log_posterior(space)
                damping = state.damping * math.exp(2 * rng.random() - 1)
                ratio = -newton.linearise(space, algebra, coordinates, damping)
                ratio += newton.leap(state, atoms, algebra, coordinates, threshold, rng)
            else:
                ratio = moves.retune(parameter, quantiles[step - RETUNE], rng)
                for k in range(size):
                    atoms[k].stale = REWEIGHED

            proposed = log_posterior(space) if ratio > -math.inf else -math.inf
            if step == NEWTON and proposed > current - 3 * coordinates - 30:
                ratio += newton.linearise(space, algebra, coordinates, damping)
                ratio += newton.log_return(algebra, coordinates)
                if tune and proposed > current + 5 + coordinates:
                    ratio = 0.0
            elif step == NEWTON:
                ratio = -math.inf
            mixed = math.log(rng.random()) < proposed - current + ratio
            if mixed:
                current = proposed
            else:
                state.size, state.log_remainder = size, log_remainder
                parameter.value, parameter.score = value, score
                for k in range(size):
                    atoms[k] = copies[k]
            if tune and step == NEWTON:
                change = math.exp(0.2 * (NEWTON_ACCEPTANCE - mixed))
                state.damping = max(state.damping * change, 0.01)

        kept_states[draw] = state
        for k in range(state.size):
            kept_atoms[draw, k] = atoms[k]
        for i in range(len(hyper)):
            kept_hyper[draw, i] = hyper[i].value
