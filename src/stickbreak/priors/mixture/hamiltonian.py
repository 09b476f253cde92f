"""Hamiltonian trajectories of all the components at once.

Overlapping components are known well only together, and can trade places along long, curved ridges.
Three things let a chain run along those:

- The metric is the Fisher information that the data would have if their labels were known, so no
  frequency exceeds one, whatever the data. Small components are made heavier than that, or they
  would race about and upset the trajectory. With v = (mass − pivot)/√mass and s = log scale, a
  component has the inertia I = v² + 4·pivot, which tends to its mass, and the kinetic energy

      p_2v²/2 + p_location²/(2·(I/scale² + c)) + p_s²/(4·I),

  where c is 1 under the bounded base, whose density varies over one unit however wide a component
  is, and otherwise 0. Each term's flow is known exactly, so a symmetric composition of them is
  explicit, reversible and keeps volume.
- Steps swell at the start of a trajectory and fade at its end. The energy that large steps lend to
  the stiff directions is then handed back, so steps can be nearly as long as stability allows.
- Momenta outlive a trajectory. In between they are kept as standard scores, which are independent
  of the components, so other moves needn't mind them.
"""

import math
from typing import Any

import numpy as np

from stickbreak.numerics.jit import inlined, routine
from stickbreak.priors.mixture import forces
from stickbreak.priors.mixture.state import DISCOUNT, LEARNT_SCALE, MOVED, OWN_SCALES, Space
from stickbreak.priors.mixture.target import log_base, log_posterior, log_scale_prior

# A momentum carries a chain about LEAPS·LIFETIME·√n steps, the length of a ridge.
LEAPS = 1.8  # in a trajectory, over n^¼
LIFETIME = 0.6  # of a momentum, in trajectories, over n^¼
PIVOT = 2.0  # over √n


@routine
def refresh(state: Any, atoms: Any, rng: np.random.Generator) -> None:
    """Mix some noise into the momenta."""
    memory = math.exp(-1 / (LIFETIME * math.sqrt(math.sqrt(state.observed))))
    noise = math.sqrt(1 - memory * memory)
    for k in range(state.occupied):
        atom = atoms[k]
        atom.p_mass = memory * atom.p_mass + noise * rng.standard_normal()
        atom.p_location = memory * atom.p_location + noise * rng.standard_normal()
        atom.p_scale = memory * atom.p_scale + noise * rng.standard_normal()
    state.p_scale = rng.standard_normal()


@routine
def _inertias(state: Any, atom: Any) -> tuple[float, float, float]:
    """v, I, and the inertia of the location in units of the scale."""
    v = (atom.mass - state.pivot) / math.sqrt(atom.mass)
    inertia = v * v + 4 * state.pivot
    return v, inertia, inertia + state.bounded * atom.scale * atom.scale


@routine
def _convert(state: Any, atoms: Any, power: float) -> None:
    """Turn standard scores into momenta with a power of 1, or back with −1."""
    for k in range(state.occupied):
        atom = atoms[k]
        _, inertia, located = _inertias(state, atom)
        first, second = math.sqrt(located) / atom.scale, math.sqrt(2 * inertia)
        atom.p_location *= first**power
        atom.p_scale *= second**power * (state.scales == OWN_SCALES)
    common = math.sqrt(2 * state.observed)
    state.p_scale *= common**power * (state.scales == LEARNT_SCALE)


@routine
def _log_momenta(state: Any, atoms: Any) -> float:
    """Their log density, given their scores, and the Jacobian of mass against v."""
    total = -state.p_scale * state.p_scale / 2 if state.scales == LEARNT_SCALE else 0.0
    for k in range(state.occupied):
        atom = atoms[k]
        _, inertia, located = _inertias(state, atom)
        total += math.log(atom.mass * atom.scale / math.sqrt(inertia * located))
        total -= (atom.p_mass * atom.p_mass + atom.p_location * atom.p_location) / 2
        if state.scales == OWN_SCALES:
            total -= (atom.p_scale * atom.p_scale + math.log(inertia)) / 2
    return total


@routine
def _slide(state: Any, atom: Any, time: float) -> None:
    """The flow of the location's term."""
    v, inertia, located = _inertias(state, atom)
    rate = atom.p_location * atom.scale / located
    atom.location += time * rate * atom.scale
    atom.p_mass += time * rate * rate * v / 2
    atom.p_scale -= time * rate * rate * inertia
    state.p_scale -= time * rate * rate * inertia


@routine
def _drift(state: Any, atoms: Any, time: float) -> None:
    """Move without forces."""
    for k in range(state.occupied):
        _slide(state, atoms[k], time / 2)
    common = atoms[0].scale * math.exp(time * state.p_scale / (2 * state.observed))
    for k in range(state.occupied):
        atom = atoms[k]
        v = _inertias(state, atom)[0] + time * atom.p_mass / 4
        if state.scales == LEARNT_SCALE:
            atom.scale = common
        elif state.scales == OWN_SCALES:
            rate = atom.p_scale / (2 * v * v + 8 * state.pivot)
            atom.scale *= math.exp(time * rate)
            atom.p_mass += time * rate * rate * v
        v += time * atom.p_mass / 4
        root = (v + math.sqrt(v * v + 4 * state.pivot)) / 2
        atom.mass, atom.stale = root * root, MOVED
    for k in range(state.occupied):
        _slide(state, atoms[k], time / 2)


@routine
def _kick(space: Space, time: float) -> bool:
    """Apply the forces. Returns whether the components are still where the base allows."""
    state, own = space.state, space.state.scales == OWN_SCALES
    if not state.callback:
        forces.sketch_mixture(space)
    forces.pull(space)
    for k in range(state.occupied):
        atom = space.atoms[k]
        base, by_location, by_scale = log_base(state, space.hyper, atom.location, atom.scale)
        if not base > -math.inf:
            return False
        by_mass, first, second = (
            forces.tabulated_slopes(space, k) if state.callback else forces.normal_slopes(space, k)
        )
        by_mass -= 1 + (1 + space.hyper[DISCOUNT].value) / (atom.mass + atom.spare)
        v, inertia, located = _inertias(state, atom)
        atom.p_mass += time * (by_mass * atom.mass + 1) / math.sqrt(inertia)
        atom.p_mass -= time * v / 2 * ((1 + own) / inertia + 1 / located)
        atom.p_location += time * (first / atom.scale + by_location)
        atom.p_scale += time * (second + by_scale + inertia / located)
        state.p_scale += time * (second + by_scale + inertia / located)
    if state.scales == LEARNT_SCALE:
        state.p_scale += time * log_scale_prior(state, space.hyper, 0.0, space.atoms[0].scale)[2]
    return True


@inlined
def glide(space: Space, rng: np.random.Generator) -> float:
    """Follow a trajectory, and return the log of its Hastings ratio.

    The copies of the components, to which the chain falls back, get their momenta reversed.
    """
    state, atoms, copies = space.state, space.atoms, space.atoms[space.state.capacity :]
    for k in range(state.occupied):
        copy = copies[k]
        copy.p_mass, copy.p_location, copy.p_scale = -copy.p_mass, -copy.p_location, -copy.p_scale
    state.pivot = PIVOT * math.sqrt(state.observed)
    leaps = 1 + int(LEAPS * math.sqrt(math.sqrt(state.observed)) * (0.5 + rng.random()))
    swell, ratio = math.sqrt(leaps) / 2, -_log_momenta(state, atoms)
    _convert(state, atoms, 1.0)
    last = 0.0
    for leap in range(leaps + 1):
        edge = leap + 1 if 2 * leap < leaps else leaps - leap
        time = state.time_step * math.tanh(edge / swell)
        if state.callback:
            log_posterior(space, np.int64(0))
        if not _kick(space, (last + time) / 2):
            return -math.inf
        if leap < leaps:
            for k in range(state.occupied):  # so that the copy's line isn't written over
                atoms[k].line = copies[k].line
            _drift(state, atoms, time)
        last = time
    _convert(state, atoms, -1.0)
    return ratio + _log_momenta(state, atoms)
