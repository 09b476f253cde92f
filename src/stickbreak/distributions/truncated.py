"""Draws conditioned on lying within bounds."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stickbreak.data.validation import Support
from stickbreak.distributions.base import Densities, Function
from stickbreak.numerics.arrays import Array


@dataclass(frozen=True, eq=False)
class Truncated(Densities):
    inner: Densities
    bounds: Support

    per_draw = ("inner",)

    @property
    def support(self) -> Support:
        return self.bounds

    @cached_property
    def _kept(self) -> Array:
        return self.inner.mass(np.array(self.bounds[:1]), np.array(self.bounds[1:]))

    def _share(self, mass: Array) -> Array:
        return np.clip(mass / self._kept, 0, 1)

    def _cdf(self, x: Array) -> Array:
        return self._share(self.inner.cdf(x) - self.inner.cdf(self.bounds[0]))

    def _sf(self, x: Array) -> Array:
        return self._share(self.inner.sf(x) - self.inner.sf(self.bounds[1]))

    def breaks(self) -> Array:
        inner = self.inner.breaks()
        return inner[(inner > self.bounds[0]) & (inner < self.bounds[1])]

    def edges(self, f: Function | None = None) -> Array:
        return np.unique(self.inner.edges(f).clip(*self.bounds))

    def tail_indices(self) -> Array:
        return np.where(np.isinf(self.bounds), self.inner.tail_indices(), np.inf)

    def _logpdf(self, x: Array) -> Array:
        return self.inner.logpdf(x) - np.log(self._kept)

    def _ppf(self, p: Array) -> Array:
        levels = self.inner.cdf(self.bounds[0]) + p * self._kept
        return np.clip(self.inner.ppf(levels), *self.bounds)
