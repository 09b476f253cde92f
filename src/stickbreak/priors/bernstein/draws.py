"""Densities on [0, 1] that are Bernstein polynomials."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from stickbreak.data.validation import Support
from stickbreak.distributions.base import Densities
from stickbreak.numerics import roots
from stickbreak.numerics.arrays import Array, Integers, arcsine_grid

TAIL = np.geomspace(1e-12, 1e-4, 9)
BRACKETS = np.concatenate([TAIL, arcsine_grid(49)[1:-1], 1 - TAIL[::-1]])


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

    def mean(self) -> Self:
        """The mean of the draws as one polynomial, since every order holds the lower ones."""
        total = np.zeros(0)
        for order in range(1, self.orders.max() + 1):
            upper = total * np.arange(1, order) / order
            total = np.append(total - upper, 0) + np.append(0, upper)
            total += self.weights[self.orders == order, :order].sum(axis=0)
        return replace(self, weights=total[None] / len(self), orders=np.array([len(total)]))

    @cached_property
    def _below(self) -> Array:
        return np.hstack([np.zeros((len(self), 1)), np.cumsum(self.weights, axis=1)])

    def _pdf(self, x: Array) -> Array:
        return self.orders[:, None] * _evaluate(self.weights, self.orders, x)

    def _logpdf(self, x: Array) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self._pdf(x))

    def _cdf(self, x: Array) -> Array:
        return np.where(x < 1, np.minimum(_evaluate(self._below, self.orders + 1, x), 1), 1.0)

    def _sf(self, x: Array) -> Array:
        above = np.pad(np.cumsum(self.weights[:, ::-1], axis=1)[:, ::-1], ((0, 0), (0, 1)))
        return np.where(x > 0, np.minimum(_evaluate(above, self.orders + 1, x), 1), 1.0)

    def _ppf(self, p: Array) -> Array:
        return roots.newton(self.cdf, self.pdf, p, BRACKETS, self.support)


def _evaluate(coefficients: Array, lengths: Integers, x: Array) -> Array:
    from stickbreak.priors.bernstein.basis import polynomials

    return polynomials(np.ascontiguousarray(coefficients, float), lengths.astype(np.int64), x)
