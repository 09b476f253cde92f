"""Draws whose mass has been moved between bins."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stickbreak.data.validation import Support
from stickbreak.distributions.base import Densities, Distributions, Function
from stickbreak.numerics.arrays import Array, count_below, pick

ROUNDING = 1 - 2.0**-46  # so that the quantile of a count's own CDF is that count


@dataclass(frozen=True, eq=False)
class _Moved(Distributions):
    """The bins between `cuts` get `masses` (draws, cuts + 1), and keep `inner`'s shape within."""

    inner: Distributions
    cuts: Array
    masses: Array

    per_draw = ("masses", "inner")

    @property
    def support(self) -> Support:
        return self.inner.support

    @cached_property
    def _tables(self) -> tuple[Array, Array, Array]:
        """The old and the new CDF at each bin's start, and the factor on its density."""
        old = self.inner.cdf(np.concatenate([[-np.inf], self.cuts, [np.inf]]))
        within = np.diff(old, axis=1)
        within[:, -1:] = self.inner.sf(self.cuts[-1:])  # the CDF has no digits left for a thin tail
        factors = self.masses / np.maximum(within, 1e-300)
        return old[:, :-1], np.cumsum(self.masses, axis=1) - self.masses, factors

    def _at(self, bins: Array) -> list[Array]:
        return [pick(table, bins) for table in self._tables]

    def _cdf(self, x: Array) -> Array:
        old, new, factor = self._at(np.searchsorted(self.cuts, x))
        return np.asarray(np.clip(new + factor * (self.inner.cdf(x) - old), 0, 1))

    def _sf(self, x: Array) -> Array:
        tail = self._tables[2][:, -1:] * self.inner.sf(x)
        return np.where(x > self.cuts[-1], tail, 1 - self._cdf(x))

    def breaks(self) -> Array:
        return np.union1d(self.cuts, self.inner.breaks())

    def tail_indices(self) -> Array:
        return self.inner.tail_indices()


@dataclass(frozen=True, eq=False)
class ReweightedCounts(_Moved):
    """For draws on the whole numbers."""

    def _pmf(self, x: Array) -> Array:
        return self._at(np.searchsorted(self.cuts, x))[2] * self.inner.pmf(x)

    def _ppf(self, p: Array) -> Array:
        old, new, factor = self._at(count_below(self._tables[1][:, 1:], p * ROUNDING))
        return self.inner.ppf((old + (p - new) / factor) * ROUNDING)

    def quadrature(self, f: Function | None = None) -> tuple[Array, Array]:
        nodes, weights = self.inner.quadrature(f)
        weights = weights * self._at(np.searchsorted(self.cuts, nodes))[2]
        return nodes, weights / weights.sum(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Reweighted(_Moved, Densities):
    inner: Densities

    def _logpdf(self, x: Array) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self._at(np.searchsorted(self.cuts, x))[2]) + self.inner.logpdf(x)

    def _ppf(self, p: Array) -> Array:
        old, new, factor = self._at(count_below(self._tables[1][:, 1:], p))
        return self.inner.ppf(old + (p - new) / factor)

    def edges(self, f: Function | None = None) -> Array:
        return np.union1d(self.cuts, self.inner.edges(f))


def reweighted(inner: Distributions, cuts: Array, masses: Array) -> Distributions:
    if isinstance(inner, Densities):
        return Reweighted(inner, cuts, masses)
    return ReweightedCounts(inner, cuts, masses)
