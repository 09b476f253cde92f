"""Moves on Bernstein weights with the labels summed out, which still mix at n in the millions.

Given the rates, the unnormalised weights have the density Π h_j^(α_j − 1)·exp(−rate_j·h_j) times
Π (h·table_i)^count_i: a thin, nearly normal slab, cut off by the walls h_j = 0. Hamiltonian paths
run along the slab and bounce off the walls. Where α_j < 1 the wall has a pole, which is one more
power to turn into a rate.
"""

from functools import cached_property

import numpy as np
from scipy import linalg

from stickbreak.numerics.arrays import Array, Integers
from stickbreak.numerics.jit import kernel
from stickbreak.numerics.linalg import cholesky, find_envelope, invert
from stickbreak.priors.bernstein.basis import Rows, log_likelihood, table
from stickbreak.priors.bernstein.path import Metric, Potential, follow

NEGLIGIBLE = 100.0  # a weight with a larger rate holds far less than one observation
MAX_STEPS = 50
FAINT = 0.9e-3  # a coupling too weak to steer by; times the highest order, it is less than one
MAX_ITERATIONS = 200


class Slab:
    """The posterior near its mode in log h, if every α_j were `shape`. h counts observations."""

    def __init__(self, rows: Rows, order: int, shape: float) -> None:
        self.rows, self.columns = rows, table(rows, order)
        self.seen = np.ascontiguousarray(self.columns[:, : rows.seen].T)
        self.counts, self.shape = rows.counts[: rows.seen], shape
        self.centre = _centre(rows, self.columns, shape)
        self._last: tuple[bytes, Metric] | None = None

    @property
    def log_evidence(self) -> float:
        """Laplace's approximation in log h, over the same for the prior."""
        fitted = self.centre @ self.columns
        scaled = self.centre[:, None] * self.columns / fitted
        curvature = np.eye(len(scaled)) + (scaled * self.rows.counts) @ scaled.T / self.shape
        return float(
            log_likelihood(self.rows.counts, fitted)
            + self.shape * np.log(self.centre / self.centre.mean()).sum()
            - np.log(np.maximum(np.linalg.eigvalsh(curvature), 1)).sum() / 2
        )

    @cached_property
    def information(self) -> Array:
        roots = self.seen * (np.sqrt(self.counts) / (self.seen @ self.centre))[:, None]
        return np.asarray(roots.T @ roots)

    @cached_property
    def spans(self) -> Integers:
        """For each row, the range of components that could take even a faint share of one value."""
        felt = self.seen >= self.seen.max(axis=1, keepdims=True) * FAINT / self.counts.sum()
        return np.column_stack([felt.argmax(axis=1), felt.shape[1] - felt[:, ::-1].argmax(axis=1)])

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
        metric = self._metric(
            free,
            extra[free] ** 2 + (shapes / self.centre**2)[free],
            ((powers - self.shape) / self.centre - extra)[free],  # the force at the centre
        )
        if len(free) == len(h):
            rows = self.seen, self.spans, np.zeros(len(self.seen))
        else:
            held = self.seen @ np.where(extra < NEGLIGIBLE, 0.0, h)
            rows = self.seen.take(free, axis=1), np.searchsorted(free, self.spans), held
        potential = Potential(*rows, self.counts, powers[free], (rates + extra)[free])
        step *= 0.5 + rng.random()
        moved, steps = h[free], min(int(1.5 / step) + 1, MAX_STEPS)
        gain = follow(potential, metric, moved, rng.standard_normal(len(free)), step, steps)
        if gain > -rng.standard_exponential():
            h = h.copy()
            h[free] = moved
        return h, float(np.exp(min(gain, 0.0))) if np.isfinite(gain) else 0.0

    def _metric(self, free: Array, diagonal: Array, steady: Array) -> Metric:
        """It is kept while there are no poles."""
        key, last = free.tobytes() + diagonal.tobytes() + steady.tobytes(), self._last
        if last is None or last[0] != key:
            factor, starts, inverse = factorize(_mass(self.information, free, diagonal))
            last = self._last = key, Metric(factor, starts, inverse, steady, inverse @ steady)
        return last[1]


@kernel
def factorize(matrix: Array) -> tuple[Array, Integers, Array]:
    """The lower Cholesky factor, where each of its rows starts, and the matrix's inverse."""
    factor, starts = np.tril(matrix), np.empty(len(matrix), np.int64)
    inverse = np.zeros(matrix.shape)
    find_envelope(factor, starts)
    cholesky(factor, starts)
    invert(factor, inverse)
    return factor, starts, inverse


@kernel
def _mass(information: Array, free: Integers, diagonal: Array) -> Array:
    """The mass matrix's lower triangle. Without its faint couplings it is a band."""
    mass = np.zeros((len(free), len(free)))
    for i in range(len(free)):
        for j in range(i):
            coupling = information[free[i], free[j]]
            if coupling**2 > FAINT**2 * diagonal[i] * diagonal[j]:
                mass[i, j] = coupling
        mass[i, i] = information[free[i], free[i]] * (1 + 1e-12) + diagonal[i]
    return mass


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
        scaled[scaled < 1e-30] = 0  # their products would be subnormal, which is slow
        curvature = scaled @ scaled.T
        curvature.flat[:: order + 1] += barrier
        relative = linalg.cho_solve(linalg.cho_factor(curvature.T, overwrite_a=True), gradient)
        h = h * (1 + relative * 0.9 / max(-relative.min(), 0.9))
        h *= size**2 / ((h @ visible) @ at_risk)
        gain = gradient @ relative / barrier
        if barrier == shape and gain < 0.1:
            break
        barrier = max(barrier / 4, shape) if gain < order else barrier
    return h
