"""A log-linear model with a ridge of unknown strength: its evidence, and draws from its posterior.

The coefficients are independent normals: the first few standard, and the rest with standard
deviation `amplitude × profile`. Near its mode the log likelihood is almost quadratic, and one
eigendecomposition of that quadratic gives the posterior for every amplitude at once.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from stickbreak.numerics.arrays import Array
from stickbreak.priors.log_density.runs import Runs

AMPLITUDES = np.append(1e-5, np.geomspace(0.02, 300, 28))
# The first amplitude stands for none at all.
LOG_PRIOR = np.log(np.append(0.4, np.full(28, 0.6 / 28)))
MOST_LEAPS = 120


@dataclass(frozen=True, eq=False)
class Likelihood:
    """totals·θ + constant + Σ counts·log(mass of a run of nodes) − size·log(mass of all nodes).

    A node's mass is exp(features·θ + log_weights). Late entry is a run with a negative count.
    """

    features: Array  # (nodes, coefficients)
    log_weights: Array
    totals: Array
    constant: float
    size: float
    runs: Runs
    counts: Array

    def _masses(self, shares: Array) -> Array:
        return np.asarray(np.maximum(self.runs.sums(shares), 1e-280))

    def evaluate(self, theta: Array) -> tuple[Array, Array]:
        """The log likelihood and the nodes' shares of the mass; theta is (coefficients, ...)."""
        shares = self.features @ theta
        shares += self.log_weights.reshape(-1, *[1] * (theta.ndim - 1))
        top = shares.max(axis=0)
        shares -= top
        np.exp(np.maximum(shares, -600, out=shares), out=shares)  # underflow is slow
        total = shares.sum(axis=0)
        shares /= total
        points = self.size - self.counts.sum()
        value = self.totals @ theta + self.constant - points * (top + np.log(total))
        if len(self.counts):
            value = value + self.counts @ np.log(self._masses(shares))
        return value, shares

    def residuals(self, shares: Array) -> Array:
        """At each node, the count imputed from runs less the count that the model expects."""
        if not len(self.counts):
            return -self.size * shares
        pull = (self.counts / self._masses(shares).T).T
        return np.asarray((self.runs.spread(pull) - self.size) * shares)

    def derivatives(self, shares: Array, *, complete: bool = False) -> tuple[Array, Array]:
        """The gradient and the information, which `complete` keeps positive by ignoring runs."""
        residuals, centred = self.residuals(shares), self.features - shares @ self.features
        gradient = self.totals + residuals @ self.features
        if complete or not len(self.counts):
            size = self.size - self.counts[self.counts < 0].sum()
            centred *= np.sqrt(size * shares)[:, None]
            return gradient, centred.T @ centred
        means = self.runs.sums(centred * shares[:, None]) / self._masses(shares)[:, None]
        return gradient, (means.T * self.counts) @ means - (centred.T * residuals) @ centred


@dataclass(frozen=True, eq=False)
class Approximation:
    """The posterior if the likelihood were quadratic: θ = axes·z, with independent normal z."""

    mode: Array
    amplitude: int  # the most probable one
    log_evidence: float
    chances: Array  # (amplitudes,)
    axes: Array
    means: Array  # (amplitudes, coefficients), of z
    precisions: Array
    ridges: Array  # (amplitudes, coefficients): the prior's precisions for θ

    @property
    def complexity(self) -> float:
        """The effective number of coefficients."""
        variances = self.axes**2 @ (1 / self.precisions[self.amplitude])
        return float(np.sum(1 - variances * self.ridges[self.amplitude]))


def approximate(
    likelihood: Likelihood, profile: Array, start: Array, amplitude: int
) -> Approximation | None:
    """Alternate between the mode and the best amplitude. None if the model can't fit the data."""
    free = len(start) - len(profile)
    roughness = np.append(np.zeros(free), profile**-2.0)
    ridges = (roughness == 0) + roughness / AMPLITUDES[:, None] ** 2
    log_prior = LOG_PRIOR + 0.5 * np.log(ridges).sum(axis=1)
    theta = start
    for _ in range(8):
        if (found := _mode(likelihood, ridges[amplitude], theta)) is None:
            return None
        theta, value, gradient, information, factor = found
        if len(likelihood.counts) and lapack.dpotrf(information + np.eye(len(theta)) * 1e-6)[1]:
            # Intervals can bend the likelihood upwards, which would make the evidence unbounded.
            curvatures, directions = np.linalg.eigh(information)
            information = (directions * abs(curvatures)) @ directions.T
            factor = lapack.dpotrf(information + np.diag(ridges[amplitude]), lower=True)[0]
        whitening = lapack.dtrtri(factor, lower=True)[0]
        strength = AMPLITUDES[amplitude] ** -2
        prior_share, turn = np.linalg.eigh((whitening * (strength * roughness)) @ whitening.T)
        prior_share[:free] = 0
        axes, prior_share = whitening.T @ turn, np.clip(prior_share, 0, 1 - 1e-12)
        precisions = 1 - prior_share + prior_share / (strength * AMPLITUDES[:, None] ** 2)
        pull = (gradient + information @ theta) @ axes
        means = pull / precisions
        logs = log_prior + 0.5 * (means @ pull - np.log(precisions).sum(axis=1))
        # The quadratic can't be trusted to favour a much weaker ridge than it was made at.
        far = min(max(amplitude + 6, 11), len(logs) - 1)
        logs[far:] = np.minimum.accumulate(logs[far:])
        used, amplitude = amplitude, max(1, int(logs.argmax()))
        if abs(amplitude - used) <= 1 or logs[amplitude] - logs[used] < 1:
            break
        theta = axes @ means[amplitude] if amplitude < used else theta
    else:
        return None
    total = np.logaddexp.reduce(logs)
    at_zero = value - gradient @ theta - 0.5 * theta @ information @ theta
    evidence = at_zero + total - np.log(np.diag(factor)).sum()
    chances = np.exp(logs - logs.max())
    chances /= chances.sum()
    return Approximation(theta, amplitude, evidence, chances, axes, means, precisions, ridges)


def _mode(
    likelihood: Likelihood, ridge: Array, theta: Array
) -> tuple[Array, float, Array, Array, Array] | None:
    """Newton's method with step halving. Also the Cholesky factor of the posterior precision."""
    value, shares = likelihood.evaluate(theta)
    for _ in range(100):
        for complete in (False, True):
            gradient, information = likelihood.derivatives(shares, complete=complete)
            factor, failed = lapack.dpotrf(information + np.diag(ridge), lower=True)
            if not failed:
                break
        slope = gradient - ridge * theta
        step = lapack.dpotrs(factor, slope, lower=True)[0]
        if failed or not np.isfinite(gain := slope @ step):
            return None
        if gain < 0.02 + 1e-9 * likelihood.size:
            return theta, float(value), gradient, information, factor
        height = value - 0.5 * ridge @ theta**2
        for _ in range(30):
            trial = theta + step
            value, shares = likelihood.evaluate(trial)
            if value - 0.5 * ridge @ trial**2 > height:
                break
            step = step / 3
        else:
            return None
        theta = trial
    return None


def draw(likelihood: Likelihood, fit: Approximation, size: int, rng: np.random.Generator) -> Array:
    """Coefficients of shape (size, coefficients), corrected to the exact likelihood.

    Proposals from the approximation are resampled by their importance weights, and each then
    takes Hamiltonian steps of its own, which separate the repeats. They shorten if most fail.
    """

    def energy(z: Array, ridge: Array) -> tuple[Array, Array]:
        theta = fit.axes @ z.T
        value, shares = likelihood.evaluate(theta)
        gradient = likelihood.totals + likelihood.residuals(shares).T @ likelihood.features
        return 0.5 * np.sum(ridge * theta.T**2, axis=1) - value, (
            ridge * theta.T - gradient
        ) @ fit.axes

    pool = 2 * size + 30
    level = rng.choice(len(fit.chances), pool, p=fit.chances)
    noise = rng.standard_normal((pool, len(fit.mode)))
    z = fit.means[level] + noise / np.sqrt(fit.precisions[level])
    potential, force = energy(z, fit.ridges[level])
    proposal = np.log(fit.chances[level]) + 0.5 * np.sum(
        np.log(fit.precisions[level]) - noise**2, 1
    )
    logs = LOG_PRIOR[level] + 0.5 * np.log(fit.ridges[level]).sum(axis=1) - potential - proposal
    weights = np.nan_to_num(np.exp(logs - np.nanmax(logs)))
    marks = (rng.random() + np.arange(size)) / size * weights.sum()
    kept = rng.permutation(np.minimum(np.searchsorted(np.cumsum(weights), marks), pool - 1))
    z, level, potential, force = z[kept], level[kept], potential[kept], force[kept]

    effective = weights.sum() ** 2 / (weights @ weights) / pool
    scale, ridge = fit.precisions[level] ** -0.5, fit.ridges[level]
    rounds, leaps, spent = 1 if effective > 0.8 else 3 if effective > 0.3 else 6, 4, 0
    while rounds and spent < MOST_LEAPS:
        step = scale * rng.uniform(0.6, 2, (size, 1)) / leaps
        momentum = rng.standard_normal(z.shape)
        start = potential + 0.5 * np.sum(momentum**2, axis=1)
        moved, new_force = z, force
        for _ in range(leaps):
            momentum = momentum - step * new_force / 2
            moved = moved + step * momentum
            new_potential, new_force = energy(moved, ridge)
            momentum = momentum - step * new_force / 2
        accept = new_potential + 0.5 * np.sum(momentum**2, axis=1) < start + rng.exponential(
            size=size
        )
        z[accept], potential[accept], force[accept] = (
            moved[accept],
            new_potential[accept],
            new_force[accept],
        )
        spent += leaps
        if accept.sum() + 2 < 0.4 * size:
            leaps *= 2
        else:
            rounds -= 1
    return np.asarray(z @ fit.axes.T)
