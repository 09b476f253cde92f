"""Exact draws of a series' coefficients, preconditioned by the Laplace approximation.

Given the hyperparameters, the approximation makes z = Lᵀ(θ/σ) − centre standard normal, where
L·Lᵀ = I + σ·quadratic·σ. Hamiltonian steps follow that normal exactly, as a rotation, and are
kicked only by what it misses. Hyperparameters move with z held still, so θ follows them and there
is no funnel. Both moves are accepted on the true likelihood.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stickbreak.inference.hyperpriors import REACH
from stickbreak.numerics.arrays import Array
from stickbreak.numerics.jit import kernel, routine
from stickbreak.numerics.linalg import dot
from stickbreak.priors.log_density.series_laplace import Laplace, Scales, scales_at
from stickbreak.priors.log_density.series_likelihood import Likelihood, log_likelihood

# A quarter turn makes a normal z independent. A little more anticorrelates the draws, which
# sharpens means and medians and hardly affects the ends of intervals; much more would blur spreads.
TURN = 0.62 * np.pi
MAX_STEPS = 64
ACCEPTANCE = 0.9


class Frame(NamedTuple):
    """The coordinates z that belong to one value of the hyperparameters."""

    sigma: Array
    lower: Array
    centre: Array
    log_weight: float  # the hyperprior's density and the Jacobian


class Point(NamedTuple):
    """What the posterior is like at one z."""

    excess: float  # its log density above the standard normal's
    force: Array  # the gradient of that
    theta: Array
    log_normalizer: float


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
        normalizers = np.empty(draws)
        problem = self.model, self.scales, self.laplace
        self.z, self.scores, self.step = _run(
            *problem,
            self.z,
            self.scores,
            self.step,
            thin,
            tune,
            self.rng,
            theta,
            scores,
            normalizers,
        )
        return {"theta": theta, "scores": scores, "log_normalizer": normalizers}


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
    kept_normalizers: Array,
) -> tuple[Array, Array, float]:
    frame = _frame(scales, laplace, scores)
    here = _point(model, frame, z)
    for sweep in range(len(kept_theta) * thin):
        # Steps of varied length get a chain out of a steep corner.
        steps = min(int(TURN / (step * (0.4 + rng.random()))) + 1, MAX_STEPS)
        angle = min(TURN / steps, step * 1.4)
        position, momentum = z.copy(), np.empty(len(z))
        for j in range(len(z)):
            momentum[j] = rng.standard_normal()
        gain = (dot(z, z) + dot(momentum, momentum)) / 2 - here.excess
        cos, sin, there = np.cos(angle), np.sin(angle), here
        for _ in range(steps):
            for j in range(len(z)):
                kicked = momentum[j] + angle / 2 * there.force[j]
                momentum[j] = cos * kicked - sin * position[j]
                position[j] = cos * position[j] + sin * kicked
            there = _point(model, frame, position)
            for j in range(len(z)):
                momentum[j] += angle / 2 * there.force[j]
        gain += there.excess - (dot(position, position) + dot(momentum, momentum)) / 2
        if gain > -rng.standard_exponential():
            z, here = position, there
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
                there = _point(model, other, z)
                gain = there.excess + other.log_weight - here.excess - frame.log_weight
                if gain > -rng.standard_exponential():
                    scores, frame, here = moved, other, there

        kept_normalizers[sweep // thin] = here.log_normalizer
        for j in range(len(z)):
            kept_theta[sweep // thin, j] = here.theta[j]
        for k in range(len(scores)):
            kept_scores[sweep // thin, k] = scores[k]
    return z, scores, step


@kernel
def _frame(scales: Scales, laplace: Laplace, scores: Array) -> Frame:
    sigma = scales_at(scales, scores)
    # An odd size, padded if need be: at 256 terms, the columns would collide in the CPU's cache.
    size = len(sigma) | 1
    precision, centre = np.zeros((size, size)), np.empty_like(sigma)
    precision[-1, -1] = 1
    for i in range(len(sigma)):
        for j in range(i + 1):  # only this triangle is read
            precision[i, j] = sigma[i] * laplace.quadratic[i, j] * sigma[j]
        precision[i, i] += 1
        centre[i] = sigma[i] * laplace.linear[i]
    lower = np.ascontiguousarray(np.linalg.cholesky(precision))
    _solve_lower(lower, centre)
    log_weight = -dot(scores, scores) / 2
    for j in range(len(sigma)):
        log_weight -= np.log(lower[j, j])
    return Frame(sigma, lower, centre, log_weight)


@kernel
def _point(model: Likelihood, frame: Frame, z: Array) -> Point:
    phi, theta = np.empty_like(z), np.empty_like(z)
    for j in range(len(z)):
        phi[j] = frame.centre[j] + z[j]
    _solve_upper(frame.lower, phi)
    for j in range(len(z)):
        theta[j] = frame.sigma[j] * phi[j]
    value, force, log_normalizer = log_likelihood(model, theta)
    for j in range(len(z)):
        force[j] = frame.sigma[j] * force[j] - phi[j]
    _solve_lower(frame.lower, force)
    for j in range(len(z)):
        force[j] += z[j]
    return Point(value + (dot(z, z) - dot(phi, phi)) / 2, force, theta, log_normalizer)


@routine
def _solve_lower(lower: Array, vector: Array) -> None:
    for i in range(len(vector)):
        known = 0.0
        for j in range(i):
            known += lower[i, j] * vector[j]
        vector[i] = (vector[i] - known) * (1 / lower[i, i])  # so as not to wait for a division


@routine
def _solve_upper(lower: Array, vector: Array) -> None:
    """With the transpose of `lower`."""
    for j in range(len(vector) - 1, -1, -1):
        solved = vector[j] = vector[j] * (1 / lower[j, j])
        for i in range(j):
            vector[i] -= lower[j, i] * solved
