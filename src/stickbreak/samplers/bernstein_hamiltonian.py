"""Moves on Bernstein weights with the labels summed out, which still mix at n in the millions.

Given the rates, the unnormalised weights have the density Π h_j^(α_j − 1)·exp(−rate_j·h_j) times
Π (h·table_i)^count_i: a thin, nearly normal slab, cut off by the walls h_j = 0. Hamiltonian paths
run along the slab and bounce off the walls. Where α_j < 1 the wall has a pole, which is one more
power to turn into a rate.
"""

import numpy as np
from scipy import linalg

from stickbreak.arrays import Array
from stickbreak.jit import kernel
from stickbreak.samplers.bernstein_basis import Rows, log_likelihood, table

NEGLIGIBLE = 100.0  # a weight with a larger rate holds far less than one observation
MAX_STEPS = 50
MAX_BOUNCES = 20_000
MAX_ITERATIONS = 200


class Slab:
    """The posterior near its mode in log h, if every α_j were `shape`. h counts observations."""

    def __init__(self, rows: Rows, order: int, shape: float) -> None:
        self.columns = table(rows, order)
        self.seen = np.ascontiguousarray(self.columns[:, : rows.seen])
        self.counts = rows.counts[: rows.seen]
        self.centre = _centre(rows, self.columns, shape)
        fitted = self.centre @ self.columns
        self.information = (self.seen * (self.counts / fitted[: rows.seen] ** 2)) @ self.seen.T
        # Laplace's approximation in log h, over the same for the prior.
        scaled = self.centre[:, None] * self.columns / fitted
        curvature = np.eye(order) + (scaled * rows.counts) @ scaled.T / shape
        self.log_evidence = float(
            log_likelihood(rows.counts, fitted)
            + shape * np.log(self.centre / self.centre.mean()).sum()
            - np.log(np.maximum(np.linalg.eigvalsh(curvature), 1)).sum() / 2
        )
        self._last: tuple[bytes, Array, Array] | None = None

    def move(
        self, h: Array, shapes: Array, rates: Array, step: float, rng: np.random.Generator
    ) -> tuple[Array, float]:
        """One path from h. Returns the new h and the chance that the path had of acceptance."""
        with np.errstate(divide="ignore", over="ignore"):
            poles = np.where(shapes < 1, rng.standard_gamma(np.maximum(1 - shapes, 0)), 0.0)
            extra = np.divide(poles, h, out=np.zeros_like(h), where=shapes < 1)
        free = np.flatnonzero(extra < NEGLIGIBLE)
        if not len(free):
            return h, 1.0
        powers = np.maximum(shapes - 1, 0)
        factor, inverse = self._metric(free, extra[free] ** 2 + (shapes / self.centre**2)[free])
        held = np.where(extra < NEGLIGIBLE, 0.0, h) @ self.seen
        seen = self.seen if len(free) == len(h) else self.seen[free]
        velocity = inverse @ (factor @ rng.standard_normal(len(free)))
        step *= 0.5 + rng.random()
        steps = min(int(1.5 / step) + 1, MAX_STEPS)
        moved, start = h[free], np.sum((velocity @ factor) ** 2) / 2
        potential = seen, held, self.counts, powers[free], (rates + extra)[free]
        gain = _path(*potential, inverse, moved, velocity, step, steps)
        gain += start - np.sum((velocity @ factor) ** 2) / 2
        if gain > -rng.standard_exponential():
            h = h.copy()
            h[free] = moved
        return h, float(np.exp(min(gain, 0.0))) if np.isfinite(gain) else 0.0

    def _metric(self, free: Array, diagonal: Array) -> tuple[Array, Array]:
        """The mass matrix's Cholesky factor and inverse, kept while there are no poles."""
        key, last = free.tobytes() + diagonal.tobytes(), self._last
        if last is None or last[0] != key:
            mass = self.information[np.ix_(free, free)]
            mass[np.diag_indices(len(free))] = np.diag(mass) * (1 + 1e-12) + diagonal
            factor = linalg.cholesky(mass, lower=True, check_finite=False)
            half = linalg.lapack.dpotri(factor, lower=True)[0]
            last = self._last = key, factor, np.ascontiguousarray(half + np.tril(half, -1).T)
        return last[1:]


def _centre(rows: Rows, columns: Array, shape: float) -> Array:
    """Maximise log L(h) + shape·Σ log h_j by Newton's method, from a higher barrier down."""
    order, size = len(columns), rows.counts[: rows.seen].sum()
    seen, visible = columns[:, : rows.seen], columns[:, rows.seen :]
    counts, at_risk = rows.counts[: rows.seen], -rows.counts[rows.seen :]
    h, barrier = np.full(order, size / order), max(size / order, shape)
    for _ in range(MAX_ITERATIONS):
        rates = barrier * order / h.sum() + visible @ (at_risk / (h @ visible))
        scaled = h[:, None] * seen / (h @ seen)
        gradient = scaled @ counts + barrier - rates * h
        scaled *= np.sqrt(counts)
        relative = linalg.cho_solve(
            linalg.cho_factor(scaled @ scaled.T + barrier * np.eye(order)), gradient
        )
        h = h * (1 + relative * 0.9 / max(-relative.min(), 0.9))
        h *= size**2 / ((h @ visible) @ at_risk)
        gain = gradient @ relative / barrier
        if barrier == shape and gain < 0.1:
            break
        barrier = max(barrier / 4, shape) if gain < order else barrier
    return h


@kernel
def _path(
    columns: Array,
    held: Array,
    counts: Array,
    powers: Array,
    rates: Array,
    inverse: Array,
    h: Array,
    velocity: Array,
    step: float,
    steps: int,
) -> float:
    """Move h and its velocity in place by leapfrog steps. Returns the gain in log density."""
    gain, bounces = 0.0, 0
    for leap in range(steps + 1):
        fitted = np.dot(h, columns)
        for m in range(len(fitted)):
            fitted[m] += held[m]
        if leap == 0 or leap == steps:
            height = log_likelihood(counts, fitted)
            for j in range(len(h)):
                height += (powers[j] * np.log(h[j]) if powers[j] > 0 else 0.0) - rates[j] * h[j]
            gain = height - gain
        for m in range(len(fitted)):
            fitted[m] = counts[m] / fitted[m]
        force = np.dot(columns, fitted)
        for j in range(len(h)):
            force[j] += (powers[j] / h[j] if powers[j] > 0 else 0.0) - rates[j]
        kick = np.dot(inverse, force)
        for j in range(len(h)):
            velocity[j] += (step if 0 < leap < steps else step / 2) * kick[j]
        left = step if leap < steps else 0.0
        while left > 0:
            wall, time = -1, left
            for j in range(len(h)):
                if h[j] + time * velocity[j] < 0:
                    wall, time = j, -h[j] / velocity[j]
            for j in range(len(h)):
                h[j] = max(h[j] + time * velocity[j], 0.0)
            left -= time
            if wall >= 0:
                bounces += 1
                if bounces > MAX_BOUNCES:
                    return -np.inf
                turn = 2 * velocity[wall] / inverse[wall, wall]
                for j in range(len(h)):
                    velocity[j] -= turn * inverse[wall, j]
    return gain
