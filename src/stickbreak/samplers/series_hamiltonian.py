"""Exact draws of a series' coefficients, preconditioned by the Laplace approximation.

Given the hyperparameters, the approximation makes z = Lᵀ(θ/σ) − centre standard normal, where
L·Lᵀ = I + σ·quadratic·σ. Hamiltonian steps follow that normal exactly, as a rotation, and are
kicked only by what it misses. Hyperparameters move with z held still, so θ follows them and there
is no funnel. Both moves are accepted on the true likelihood.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stickbreak.arrays import Array
from stickbreak.jit import kernel
from stickbreak.samplers.scores import REACH
from stickbreak.samplers.series_laplace import Laplace, Scales, scales_at
from stickbreak.samplers.series_likelihood import Likelihood, log_likelihood

TURN = 0.58 * np.pi  # a quarter turn makes a normal z independent; the rest offsets rejections
MAX_STEPS = 64
ACCEPTANCE = 0.9


class Frame(NamedTuple):
    """The coordinates z that belong to one value of the hyperparameters."""

    sigma: Array
    lower: Array
    centre: Array
    log_weight: float  # the hyperprior's density and the Jacobian


@dataclass
class SeriesChain:
    """One chain, which starts at the mode."""

    model: Likelihood
    scales: Scales
    laplace: Laplace
    rng: np.random.Generator

    def __post_init__(self) -> None:
        self.scores = self.laplace.scores.copy()
        self.z = np.zeros_like(self.laplace.theta)
        self.step = 0.5

    def advance(self, draws: int, thin: int, tune: bool) -> dict[str, Array]:
        theta, scores = np.empty((draws, len(self.z))), np.empty((draws, len(self.scores)))
        problem = self.model, self.scales, self.laplace
        self.z, self.scores, self.step = _run(
            *problem, self.z, self.scores, self.step, thin, tune, self.rng, theta, scores
        )
        return {"theta": theta, "scores": scores}


@kernel
def _run(
    model: Likelihood,
    scales: Scales,
    laplace: Laplace,
    z: Array,
    scores: Array,
    step: float,
    thin: int,
    tune: bool,
    rng: np.random.Generator,
    kept_theta: Array,
    kept_scores: Array,
) -> tuple[Array, Array, float]:
    frame = _frame(scales, laplace, scores)
    excess, force, theta = _excess(model, frame, z)
    for sweep in range(len(kept_theta) * thin):
        # Steps of varied length get a chain out of a steep corner.
        steps = min(int(TURN / (step * (0.4 + rng.random()))) + 1, MAX_STEPS)
        angle = min(TURN / steps, step * 1.4)
        position, momentum, pull = z.copy(), np.empty(len(z)), force
        for j in range(len(z)):
            momentum[j] = rng.standard_normal()
        gain = (np.dot(z, z) + np.dot(momentum, momentum)) / 2 - excess
        cos, sin, reached, proposed = np.cos(angle), np.sin(angle), excess, theta
        for _ in range(steps):
            for j in range(len(z)):
                kicked = momentum[j] + angle / 2 * pull[j]
                momentum[j] = cos * kicked - sin * position[j]
                position[j] = cos * position[j] + sin * kicked
            reached, pull, proposed = _excess(model, frame, position)
            for j in range(len(z)):
                momentum[j] += angle / 2 * pull[j]
        gain += reached - (np.dot(position, position) + np.dot(momentum, momentum)) / 2
        if gain > -rng.standard_exponential():
            z, excess, force, theta = position, reached, pull, proposed
        if tune:
            chance = np.exp(min(gain, 0.0)) if np.isfinite(gain) else 0.0
            step = min(step * np.exp((chance - ACCEPTANCE) * 3 / (sweep + 8) ** 0.75), 4.0)

        for _ in range(len(scores)):
            moved, inside = scores.copy(), True
            for k in range(len(scores)):
                noise = 1.5 * rng.standard_normal()
                for i in range(k, len(scores)):
                    moved[i] += laplace.score_factor[i, k] * noise
                inside = inside and abs(moved[k]) < REACH
            if inside:
                other = _frame(scales, laplace, moved)
                reached, pull, proposed = _excess(model, other, z)
                gain = reached + other.log_weight - excess - frame.log_weight
                if gain > -rng.standard_exponential():
                    scores, frame, excess, force, theta = moved, other, reached, pull, proposed

        for j in range(len(theta)):
            kept_theta[sweep // thin, j] = theta[j]
        for k in range(len(scores)):
            kept_scores[sweep // thin, k] = scores[k]
    return z, scores, step


@kernel
def _frame(scales: Scales, laplace: Laplace, scores: Array) -> Frame:
    sigma = scales_at(scales, scores)
    precision, centre = np.empty_like(laplace.quadratic), np.empty_like(sigma)
    for i in range(len(sigma)):
        for j in range(len(sigma)):
            precision[i, j] = sigma[i] * laplace.quadratic[i, j] * sigma[j]
        precision[i, i] += 1
        centre[i] = sigma[i] * laplace.linear[i]
    lower = np.ascontiguousarray(np.linalg.cholesky(precision))
    _solve_lower(lower, centre)
    log_weight = -np.dot(scores, scores) / 2
    for j in range(len(sigma)):
        log_weight -= np.log(lower[j, j])
    return Frame(sigma, lower, centre, log_weight)


@kernel
def _excess(model: Likelihood, frame: Frame, z: Array) -> tuple[float, Array, Array]:
    """The log posterior of z above the standard normal's, its gradient, and θ."""
    phi, theta = np.empty_like(z), np.empty_like(z)
    for j in range(len(z)):
        phi[j] = frame.centre[j] + z[j]
    for j in range(len(z) - 1, -1, -1):
        solved = phi[j] = phi[j] / frame.lower[j, j]
        theta[j] = frame.sigma[j] * solved
        for i in range(j):
            phi[i] -= frame.lower[j, i] * solved
    value, force = log_likelihood(model, theta)
    for j in range(len(z)):
        force[j] = frame.sigma[j] * force[j] - phi[j]
    _solve_lower(frame.lower, force)
    for j in range(len(z)):
        force[j] += z[j]
    return value + (np.dot(z, z) - np.dot(phi, phi)) / 2, force, theta


@kernel
def _solve_lower(lower: Array, vector: Array) -> None:
    for i in range(len(vector)):
        rest = vector[i]
        for j in range(i):
            rest -= lower[i, j] * vector[j]
        vector[i] = rest / lower[i, i]
