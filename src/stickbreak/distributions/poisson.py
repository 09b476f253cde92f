"""Batches of mixtures of Poisson distributions."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from stickbreak.data.validation import POSITIVE
from stickbreak.distributions.base import Distributions, Function
from stickbreak.numerics.arrays import Array

MAX_NODES = 2000


def poisson_logpmf(count: Array, rate: Array) -> Array:
    return np.asarray(special.xlogy(count, rate) - rate - special.gammaln(count + 1))


def poisson_cdf(x: Array, rate: Array) -> Array:
    return np.where(x < 0, 0, special.pdtr(np.floor(np.maximum(x, 0)), rate))


def poisson_sf(x: Array, rate: Array) -> Array:
    return np.where(x < 0, 1, special.pdtrc(np.floor(np.maximum(x, 0)), rate))


@dataclass(frozen=True, eq=False)
class PoissonMixture(Distributions):
    """Σ weights·Poisson(rates), with arrays of shape (draws, components) padded by zero weights."""

    weights: Array
    rates: Array

    support = POSITIVE
    per_draw = ("weights", "rates")

    def _sum(self, curve: Callable[[Array, Array], Array], x: Array) -> Array:
        total = np.zeros((len(self), x.shape[1]))
        for weights, rates in zip(self.weights.T, self.rates.T, strict=True):
            used = np.flatnonzero(weights)
            total[used] += weights[used, None] * curve(x[used % len(x)], rates[used, None])
        return np.minimum(total, 1)

    def _cdf(self, x: Array) -> Array:
        return self._sum(poisson_cdf, x)

    def _sf(self, x: Array) -> Array:
        return self._sum(poisson_sf, x)

    def _pmf(self, x: Array) -> Array:
        whole = (x >= 0) & (x == np.floor(x))
        chances = self._sum(lambda k, rate: np.exp(poisson_logpmf(k, rate)), np.where(whole, x, 0))
        return np.where(whole, chances, 0)

    def _ppf(self, p: Array) -> Array:
        largest = np.max(self.rates, axis=1, where=self.weights > 0, initial=0, keepdims=True)
        high = np.ceil(largest + 9 * np.sqrt(largest) + 30) + np.zeros_like(p)
        low = np.full_like(high, -1)
        for _ in range(math.ceil(math.log2(high.max() + 1))):
            middle = np.ceil((low + high) / 2)
            reached = self._cdf(middle) >= p
            low, high = np.where(reached, low, middle), np.where(reached, middle, high)
        return np.asarray(high + 0.0)  # not −0

    def breaks(self) -> Array:
        """The whole numbers that hold mass, or evenly spaced ones in √x if there are very many."""
        roots = np.sqrt(self.rates[self.weights > 0])
        first, last = max(roots.min() - 4, 0), roots.max() + 4
        if last**2 - first**2 <= MAX_NODES:
            return np.arange(math.floor(first**2), last**2)
        return np.unique(np.round(np.linspace(first, last, MAX_NODES) ** 2))

    def quadrature(self, f: Function | None = None) -> tuple[Array, Array]:
        ends = self.breaks()
        middles = np.round((np.append(ends[0] - 1, ends[:-1]) + 1 + ends) / 2)
        return middles[None], np.diff(self.cdf(ends[:-1]), axis=1, prepend=0, append=1)

    def _moment(self, order: int, about: Array) -> Array:
        moments = [np.ones_like(self.rates)]  # from the cumulants: rate − about, rate, rate, …
        for k in range(order):
            terms = sum(math.comb(k, j) * moments[j] for j in range(k + 1))
            moments.append(self.rates * terms - about[:, None] * moments[k])
        return np.asarray(np.sum(self.weights * moments[-1], axis=1))
