"""The Metropolis–Hastings loop."""

import math

import numpy as np

from stickbreak.numerics.arrays import Array, Integers
from stickbreak.numerics.jit import kernel
from stickbreak.priors.mixture import hamiltonian, moves
from stickbreak.priors.mixture.state import REWEIGHED, Space
from stickbreak.priors.mixture.target import keep, log_posterior

# The steps of a sweep. RETUNE + i moves hyperparameter i.
JUMP, NUDGE, REANCHOR, REMAINDER, RESCALE, GLIDE, RETUNE = range(7)
GLIDE_ACCEPTANCE = 0.8
STABLE = 1.8  # the longest time step; at 2, a frequency of one would blow up


@kernel
def sweep(
    space: Space,
    quantiles: Array,
    steps: Integers,
    tune: bool,
    kept_atoms: Array,
    kept_states: Array,
    kept_hyper: Array,
    rng: np.random.Generator,
) -> None:
    """Run the `steps` once for each kept draw, and record the draw."""
    state, atoms, hyper = space.state, space.atoms, space.hyper
    copies = atoms[state.capacity :]
    afresh = np.int64(0)  # a literal would have `log_posterior` compiled twice
    current, accepted = log_posterior(space, afresh), True
    keep(space)
    for draw in range(len(kept_states)):
        for step in steps:
            if step == GLIDE:
                hamiltonian.refresh(state, atoms, rng)
            size, log_remainder = state.occupied, state.log_remainder
            parameter = hyper[step - RETUNE if step > RETUNE else 0]
            value, score = parameter.value, parameter.score
            last, other = size - 1, int(rng.random() * size)
            for k in range(size):  # the moves act on the last component, so make it a random one
                copies[k] = atoms[other if k == last else last if k == other else k]
            atoms[other] = copies[other]
            atoms[last] = copies[last]

            offset = rng.random() < 0.5
            if step == JUMP and rng.random() < 0.5:
                ratio = moves.birth(state, atoms, space.rows, hyper, offset, rng)
            elif step == JUMP:
                ratio = moves.death(state, atoms, space.rows, hyper, offset, rng)
            elif step == NUDGE:
                ratio = moves.nudge(state, atoms, space.rows, hyper, offset, rng)
            elif step == REANCHOR:
                ratio = moves.reanchor(atoms[last], len(space.rows), rng)
            elif step == RESCALE:
                ratio = moves.rescale(state, atoms, rng)
            elif step == REMAINDER:
                ratio = moves.remainder(state, hyper, rng)
            elif step == GLIDE:
                if not accepted:  # the free counts are those of a rejected proposal
                    log_posterior(space, afresh)
                ratio = hamiltonian.glide(space, rng)
            else:
                ratio = moves.retune(parameter, quantiles[step - RETUNE], rng)
                for k in range(size):
                    atoms[k].stale = REWEIGHED

            # The steps up to REMAINDER change two components at most.
            known = np.int64(size) if step <= REMAINDER else afresh
            proposed = log_posterior(space, known) if ratio > -math.inf else -math.inf
            accepted = math.log(rng.random()) < proposed - current + ratio
            if accepted:
                current = proposed
                keep(space)
            else:
                state.occupied, state.log_remainder = size, log_remainder
                parameter.value, parameter.score = value, score
                for k in range(size):
                    atoms[k] = copies[k]
            if tune and step == GLIDE:
                time = state.time_step * math.exp(0.2 * (accepted - GLIDE_ACCEPTANCE))
                state.time_step = 0.1 if time < 0.1 else time if time < STABLE else STABLE

        kept_states[draw] = state
        for k in range(state.occupied):
            kept_atoms[draw, k] = atoms[k]
        for i in range(len(hyper)):
            kept_hyper[draw, i] = hyper[i].value
