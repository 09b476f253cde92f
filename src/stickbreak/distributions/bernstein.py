"""Densities on [0, 1] that are Bernstein polynomials."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from stickbreak.arrays import Array, Integers
from stickbreak.data.validation import Support
from stickbreak.distributions.base import Densities


@dataclass(frozen=True, eq=False)
class BernsteinDensities(Densities):
    """f = Σ w_j·BetaPdf(x; j, k − j + 1) over j = 1…k, where each draw has its own order k."""

    weights: Array  # (draws, the largest order), padded with zeros
    orders: Integers

    def __len__(self) -> int:
        return len(self.orders)

    @property
    def support(self) -> Support:
        return 0.0, 1.0

    def take(self, indices: Integers) -> Self:
        return replace(self, weights=self.weights[indices], orders=self.orders[indices])

    def _pdf(self, x: Array) -> Array:
        return self.orders[:, None] * _evaluate(self.weights, self.orders, x)

    def _logpdf(self, x: Array) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self._pdf(x))

    def _cdf(self, x: Array) -> Array:
        below = np.pad(np.cumsum(self.weights, axis=1), ((0, 0), (1, 0)))
        return np.where(x < 1, np.minimum(_evaluate(below, self.orders + 1, x), 1), 1.0)

    def _sf(self, x: Array) -> Array:
        above = np.pad(np.cumsum(self.weights[:, ::-1], axis=1)[:, ::-1], ((0, 0), (0, 1)))
        return np.where(x > 0, np.minimum(_evaluate(above, self.orders + 1, x), 1), 1.0)


def _evaluate(coefficients: Array, lengths: Integers, x: Array) -> Array:
    from stickbreak.samplers.bernstein_basis import polynomials

    return polynomials(np.ascontiguousarray(coefficients, float), lengths.astype(np.int64), x)
