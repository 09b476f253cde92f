"""The probability of a rare event, by multilevel splitting (subset simulation).

The event is {objective(z) < target} for a standard normal vector z. Each level keeps the quarter of
the particles with the lowest values, copies them, and moves the copies by Metropolis steps that
leave the normal law restricted to {objective < threshold} unchanged. The probability is the product
of the shares kept, so the cost grows with its logarithm. Separate runs share thresholds but never
particles, and their disagreement gives the error.

Au and Beck (2001), Estimation of small failure probabilities in high dimensions by subset
simulation, Probabilistic Engineering Mechanics. Cérou, Del Moral, Furon and Guyader (2012),
Sequential Monte Carlo for rare event estimation, Statistics and Computing.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from stickbreak.numerics.arrays import Array

Objective = Callable[[Array], Array]  # (particles, dimension) -> (particles,)
Proposal = tuple[Array, Array]  # new particles, and the log Metropolis ratio of each

RUNS = 10
KEPT_SHARE = 0.25
MOST_MOVES = 30
TRENDING = 0.15  # the share of the values' variance that one direction must explain
MOST_CORRELATION = 0.25  # of the particles and their values with their start, when moves stop


@dataclass(frozen=True)
class Level:
    """Each run's estimate of log P(objective < threshold)."""

    threshold: float
    log_masses: Array


def descend(
    objective: Objective, dimension: int, target: float, particles: int, rng: np.random.Generator
) -> Iterator[Level]:
    """Yield ever lower thresholds down to `target`; the caller may stop sooner."""
    size = particles // RUNS
    points = rng.standard_normal((RUNS * size, dimension))
    values = objective(points)
    log_masses = np.zeros(RUNS)
    metropolis = _Metropolis(objective, rng)
    # The first draws also give the mass at larger thresholds.
    for threshold in np.quantile(values, np.linspace(1, KEPT_SHARE, 12)[:-1], method="lower"):
        if np.inf > threshold > max(target, _next_threshold(values)):
            yield Level(threshold, _log_shares(values < threshold))
    while True:
        threshold = max(_next_threshold(values), target)
        kept = (values < threshold).reshape(RUNS, size)
        log_masses = log_masses + _log_shares(kept)
        yield Level(threshold, log_masses)
        if threshold == target or not kept.any():
            return
        parents = _parents(kept, rng)
        points, values = points[parents], values[parents]
        metropolis.move(points, values, threshold)


def _log_shares(kept: Array) -> Array:
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(kept.reshape(RUNS, -1).mean(axis=1)))


def _next_threshold(values: Array) -> float:
    """The kept quantile, moved up so that someone survives even if most values tie."""
    threshold = float(np.quantile(values, KEPT_SHARE, method="lower"))
    above_best = values[values > values.min()]
    return max(threshold, float(above_best.min())) if above_best.size else threshold


def _parents(kept: Array, rng: np.random.Generator) -> Array:
    """Refill each run evenly from its survivors. An extinct run borrows, and has mass zero."""
    runs, size = kept.shape
    parents = []
    for run in range(runs):
        own = run * size + np.flatnonzero(kept[run])
        parents.append(np.resize(rng.permutation(own if own.size else np.flatnonzero(kept)), size))
    return np.concatenate(parents)


def _autocorrelation(before: Array, after: Array) -> float:
    """The correlation of `after` with `before`, as a root mean square over the coordinates."""
    variance = np.maximum(before.var(axis=0) + after.var(axis=0), 1e-300)
    return float(np.sqrt(np.mean((1 - np.mean((after - before) ** 2, axis=0) / variance) ** 2)))


@dataclass(frozen=True)
class _Approximation:
    """A Student t approximation of the particles, which shapes the proposals."""

    mean: Array
    root: Array  # Cholesky factor of the covariance
    whitening: Array  # its inverse
    trend: Array  # the whitened coordinates' correlations with the objective's rank

    @classmethod
    def fit(cls, points: Array, ranks: Array) -> "_Approximation":
        count, dimension = points.shape
        mean = points.mean(axis=0)
        spread = np.maximum(points.std(axis=0), 1e-150)
        scaled = (points - mean) / spread
        correlation = scaled.T @ scaled / count
        np.fill_diagonal(correlation, 0)
        # Shrink the correlations by the share of their size that sampling noise would explain.
        noise = dimension**2 / (KEPT_SHARE * count)
        correlation *= 1 - noise / max(np.sum(correlation**2), noise)
        np.fill_diagonal(correlation, 1)
        root = np.linalg.cholesky(correlation)
        inverse = np.linalg.inv(root)
        trend = inverse @ (ranks @ scaled) / count / max(ranks.std(), 1)
        return cls(mean, spread[:, None] * root, inverse / spread, trend)

    def propose(self, points: Array, rng: np.random.Generator, step: float) -> Proposal:
        """A Crank–Nicolson step, which would leave the t law unchanged."""
        dimension = points.shape[1]
        freedom = 2 + 4 * dimension
        old = (points - self.mean) @ self.whitening.T
        old_size = freedom + _squared(old)
        scale = np.sqrt(old_size / rng.chisquare(freedom + dimension, len(points)))
        new = np.sqrt(1 - step**2) * old + step * scale[:, None] * rng.standard_normal(old.shape)
        proposed = self.mean + new @ self.root.T
        correction = (freedom + dimension) * np.log((freedom + _squared(new)) / old_size)
        return proposed, (_squared(points) - _squared(proposed) + correction) / 2

    def along_trend(self, points: Array, rng: np.random.Generator) -> Proposal:
        """A random walk along the trend. The next level lies in the particles' tail that way, and
        `propose` alone would thin that tail out, level after level, until nothing was left."""
        direction = self.root @ self.trend / max(np.linalg.norm(self.trend), 1e-300)
        proposed = points + 2 * rng.standard_t(3, (len(points), 1)) * direction
        return proposed, (_squared(points) - _squared(proposed)) / 2


def _squared(points: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->i", points, points))


def _move_coordinates(points: Array, rng: np.random.Generator) -> Proposal:
    """Move a few coordinates by steps of any size, reversibly for the standard normal."""
    count, dimension = points.shape
    rows, columns = np.nonzero(rng.random(points.shape) < max(0.15, 1 / dimension))
    steps, proposed = np.power(10, rng.uniform(-2, 0, count))[rows], points.copy()
    proposed[rows, columns] *= np.sqrt(1 - steps**2)
    proposed[rows, columns] += steps * rng.standard_normal(len(rows))
    return proposed, np.zeros(count)


@dataclass
class _Metropolis:
    """Metropolis moves, whose step size carries over from level to level."""

    objective: Objective
    rng: np.random.Generator
    step: float = 1.0

    def move(self, points: Array, values: Array, threshold: float) -> None:
        """Move the particles in place, until they have forgotten where they started."""
        start, ordered = points.copy(), np.sort(values)
        ranks, halves = np.searchsorted(ordered, values), np.split(points, 2)
        # Each half is guided by the other: a particle that shaped its own proposal would be biased.
        fits = list(map(_Approximation.fit, halves, np.split(ranks, 2)))[::-1]
        trending = fits[0].trend @ fits[1].trend > TRENDING

        def attempt(propose: Callable[[_Approximation, Array], Proposal]) -> float:
            proposed, log_ratio = map(np.concatenate, zip(*map(propose, fits, halves), strict=True))
            hopeful = np.flatnonzero(-self.rng.exponential(size=len(points)) < log_ratio)
            new_values = self.objective(proposed[hopeful]) if hopeful.size else np.empty(0)
            moved = hopeful[new_values < threshold]
            points[moved], values[moved] = proposed[moved], new_values[new_values < threshold]
            return len(moved) / len(points)

        for _ in range(MOST_MOVES):
            accepted = attempt(lambda fit, half: fit.propose(half, self.rng, self.step))
            self.step = min(1.0, self.step * np.exp(accepted - 0.3))
            for _ in range(2 if trending else 0):
                attempt(lambda fit, half: fit.along_trend(half, self.rng))
            if self.step < 0.3:  # the particles are far from normal, as with a mixture's labels
                attempt(lambda _, half: _move_coordinates(half, self.rng))
            new_ranks = np.searchsorted(ordered, values)
            correlations = _autocorrelation(start, points), _autocorrelation(ranks, new_ranks)
            if max(correlations) < MOST_CORRELATION:
                break
