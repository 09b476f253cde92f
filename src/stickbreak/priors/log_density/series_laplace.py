"""The Laplace approximation to the posterior of a series with coefficients θ_j ~ N(0, σ_j²)."""

from typing import NamedTuple

import numpy as np

from stickbreak.inference.hyperpriors import REACH, SCORES, at_score
from stickbreak.numerics.arrays import Array
from stickbreak.numerics.jit import kernel
from stickbreak.priors.log_density.series_likelihood import Likelihood, information, log_likelihood

MAX_ITERATIONS = 100


class Scales(NamedTuple):
    """log σ = offset + η·slopes, where each hyperparameter η_k is a function of a normal score."""

    offset: Array  # (terms,)
    slopes: Array  # (learnt, terms)
    quantiles: Array  # (learnt, len(SCORES)): η_k at each score


class Laplace(NamedTuple):
    """log L(θ) ≈ θ·linear − θ·quadratic·θ/2 near the mode, and the hyperparameters' posterior."""

    theta: Array
    linear: Array
    quadratic: Array
    scores: Array
    score_factor: Array  # the Cholesky factor of the scores' covariance
    learnt: Array  # for each coefficient, the share of its prior variance that the data remove


@kernel
def scales_at(scales: Scales, scores: Array) -> Array:
    """The σ_j."""
    sigma = scales.offset.copy()
    for k in range(len(scores)):
        value = at_score(scales.quantiles[k], scores[k])
        for j in range(len(sigma)):
            sigma[j] += value * scales.slopes[k, j]
    for j in range(len(sigma)):
        sigma[j] = np.exp(sigma[j])
    return sigma


def approximate(model: Likelihood, scales: Scales, start: Laplace | None = None) -> Laplace:
    """Alternate Newton steps on θ with scoring steps on the hyperparameters' marginal posterior.

    `start` may have fewer terms. The algebra is in φ = θ/σ, which stays well posed as σ_j → 0.
    """
    identity = np.eye(len(scales.offset))
    theta, scores = np.zeros(len(identity)), np.zeros(len(scales.slopes))
    if start is not None:
        theta[: len(start.theta)], scores = start.theta, start.scores
    for _ in range(MAX_ITERATIONS):
        sigma = scales_at(scales, scores)
        value, gradient, _ = log_likelihood(model, theta)
        quadratic = information(model, theta)
        linear = gradient + quadratic @ theta
        covariance = np.linalg.inv(identity + sigma[:, None] * quadratic * sigma)
        phi = np.divide(theta, sigma, out=np.zeros_like(theta), where=sigma > 0)
        ascent = sigma * gradient - phi
        newton = covariance @ ascent
        move, precision = _scoring_step(scales, scores, phi + newton, identity - covariance)
        if newton @ ascent < 0.01 and move @ precision @ move < 0.02:
            break
        length, height = 1.0, value - phi @ phi / 2
        while length > 1e-9 and not _height(model, sigma, phi + length * newton) >= height:
            length /= 2
        theta = sigma * (phi + length * newton)
        scores = np.clip(scores + length * move, 1 - REACH, REACH - 1)
    factor = np.linalg.cholesky(np.linalg.inv(precision))
    return Laplace(theta, linear, quadratic, scores, factor, 1 - np.diag(covariance))


def _height(model: Likelihood, sigma: Array, phi: Array) -> float:
    return float(log_likelihood(model, sigma * phi)[0] - phi @ phi / 2)


def _scoring_step(scales: Scales, scores: Array, phi: Array, learnt: Array) -> tuple[Array, Array]:
    """A damped Fisher scoring step for the scores, and their precision, with θ integrated out."""
    if not len(scores):
        return scores, np.empty((0, 0))
    rates = np.gradient(scales.quantiles, SCORES, axis=1)
    at_scores = [at_score(rate, score) for rate, score in zip(rates, scores, strict=True)]
    jacobian = np.reshape(at_scores, (-1, 1)) * scales.slopes
    precision = 2 * jacobian @ learnt**2 @ jacobian.T + np.eye(len(scores))
    move = np.linalg.solve(precision, jacobian @ (phi**2 - np.diag(learnt)) - scores)
    return 0.7 * move / max(1.0, np.abs(move @ jacobian).max()), precision
