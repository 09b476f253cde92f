"""A batch of drawn mixtures of multivariate normals."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from stickbreak.numerics.arrays import CHUNK_VALUES, Array, Integers
from stickbreak.priors.joint.tiles import TILE, normal_logpdfs


@dataclass(frozen=True, eq=False)
class JointMixtures:
    """The components of all draws, one draw after another.

    A covariance Σ is stored as the lower triangular W with Σ⁻¹ = WᵀW.
    """

    lengths: Integers  # (draws,) components in each draw
    weights: Array  # (components,)
    means: Array  # (components, d)
    whiteners: Array  # (components, d, d)
    diagonal: bool = False

    @classmethod
    def of(cls, draws: Sequence[tuple[Array, Array, Array]], diagonal: bool) -> JointMixtures:
        """From each draw's weights, means and whiteners."""
        weights, means, whiteners = map(np.concatenate, zip(*draws, strict=True))
        return cls(np.array([len(draw[0]) for draw in draws]), weights, means, whiteners, diagonal)

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def factors(self) -> Array:
        """The Cholesky factors of the covariances."""
        return np.linalg.inv(self.whiteners)

    @cached_property
    def _log_peaks(self) -> Array:
        """log(weight × density) of each component at its mean."""
        diagonals = np.diagonal(self.whiteners, axis1=1, axis2=2)
        with np.errstate(divide="ignore"):  # a weight may underflow
            log_weights = np.log(self.weights)
        return np.asarray(log_weights + np.log(diagonals / np.sqrt(2 * np.pi)).sum(axis=1))

    def padded(self, values: Array, fill: float) -> Array:
        """Values of shape (components, …) as (draws, most components in a draw, …)."""
        present = np.arange(self.lengths.max()) < self.lengths[:, None]
        result = np.full(present.shape + values.shape[1:], fill, values.dtype)
        result[present] = values
        return result

    def take(self, indices: Integers) -> JointMixtures:
        """The draws with these numbers."""
        numbers = self.padded(np.arange(len(self.weights)), -1)[indices]
        kept = numbers[numbers >= 0]
        parts = self.weights[kept], self.means[kept], self.whiteners[kept]
        return JointMixtures(self.lengths[indices], *parts, self.diagonal)

    def average(self, values: Array) -> Array:
        """Each draw's weighted mean of values of shape (components, …)."""
        return np.add.reduceat((self.weights * values.T).T, np.cumsum(self.lengths) - self.lengths)

    def mean(self) -> Array:
        """(draws, d)."""
        return self.average(self.means)

    def covariance(self) -> Array:
        """(draws, d, d)."""
        offsets = self.means - np.repeat(self.mean(), self.lengths, axis=0)
        terms = self.factors @ self.factors.mT + offsets[:, None] * offsets[:, :, None]
        return self.average(terms)

    def marginal(self, columns: Sequence[int]) -> JointMixtures:
        """The mixtures of some columns, in the order given."""
        # QR gives the Cholesky factor of Σ's block without squaring its condition number.
        upper = np.linalg.qr(self.factors[:, columns].mT, mode="r")
        upper *= np.sign(np.diagonal(upper, axis1=1, axis2=2))[:, :, None]
        whiteners = np.ascontiguousarray(np.linalg.inv(upper).mT)
        means = np.ascontiguousarray(self.means[:, columns])
        return JointMixtures(self.lengths, self.weights, means, whiteners, self.diagonal)

    def last_given(self, values: Array) -> tuple[Array, Array, Array]:
        """The last column's mixtures given the others' values: padded weights, means and sds."""
        residuals = np.einsum("kij,kj->ki", self.whiteners[:, :, :-1], values - self.means[:, :-1])
        sds = 1 / self.whiteners[:, -1, -1]
        logs = self._log_peaks + np.log(sds) - np.sum(residuals[:, :-1] ** 2, axis=1) / 2
        weights = special.softmax(self.padded(logs, -np.inf), axis=1)
        means = self.means[:, -1] - sds * residuals[:, -1]
        return weights, self.padded(means, means[0]), self.padded(sds, sds[0])

    def log_components(self, rows: Array) -> Array:
        """log(weight × density) of each component: (draws, most components in a draw, rows)."""
        return self.padded(self._log_terms(rows), -np.inf)

    def logpdf(self, rows: Array) -> Array:
        """Each draw's log density: (draws, rows)."""
        parts = [_log_sum(self.log_components(chunk), axis=1) for chunk in self._chunks(rows)]
        return np.concatenate(parts, axis=1)

    def log_mean_pdf(self, rows: Array) -> Array:
        """The log of the draws' mean density: (rows,)."""
        parts = [_log_sum(self._log_terms(chunk), axis=0) for chunk in self._chunks(rows)]
        return np.asarray(np.concatenate(parts) - np.log(len(self)))

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        """Rows from the draws' mean density."""
        chosen = rng.choice(len(self.weights), size, p=self.weights / self.weights.sum())
        rows = rng.standard_normal((size, self.means.shape[1]))
        step = max(1, CHUNK_VALUES // self.whiteners[0].size)
        for start in range(0, size, step):
            part = slice(start, start + step)
            rows[part] = np.einsum("kij,kj->ki", self.factors[chosen[part]], rows[part])
        return rows + self.means[chosen]

    def _log_terms(self, rows: Array) -> Array:
        block = 1 if self.diagonal else self.means.shape[1]
        rows = np.array(rows, float, order="C")
        return normal_logpdfs(rows, self.means, self.whiteners, self._log_peaks, block)

    def _chunks(self, rows: Array) -> Iterator[Array]:
        step = max(TILE, CHUNK_VALUES // len(self.weights))
        return (rows[start : start + step] for start in range(0, max(1, len(rows)), step))


def _log_sum(logs: Array, axis: int) -> Array:
    """log Σ exp(logs), overwriting them: several times as fast as SciPy's logsumexp."""
    top = logs.max(axis=axis, keepdims=True)
    logs -= np.where(np.isinf(top), 0, top)
    np.exp(np.maximum(logs, -100, out=logs), out=logs)  # underflow is slow
    return np.asarray(np.log(logs.sum(axis=axis)) + top.squeeze(axis))
