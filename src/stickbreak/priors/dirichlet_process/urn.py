"""The predictive of a Dirichlet process: an old value again, or a new one from the base."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from stickbreak.data.validation import Support
from stickbreak.distributions.base import Distributions, Function
from stickbreak.distributions.discrete import ROUNDING, exact_row, latest_row
from stickbreak.distributions.piecewise import Piecewise
from stickbreak.numerics.arrays import Array, Integers


@dataclass(frozen=True, eq=False)
class Urn(Distributions):
    """A batch of one: `masses` on rows as in `Discrete`, and what they leave following `fresh`."""

    lower: Array
    upper: Array
    masses: Array
    fresh: Piecewise | None
    fresh_mass: float
    bounds: Support

    def __len__(self) -> int:
        return 1

    @property
    def support(self) -> Support:
        return self.bounds

    def take(self, indices: Integers) -> Self:
        return self

    def breaks(self) -> Array:
        return self.upper

    @cached_property
    def _before(self) -> Array:
        running = np.append(0.0, np.cumsum(self.masses))
        return np.asarray(running / (running[-1] or 1) * (1 - self.fresh_mass))

    def _on_rows(self, x: Array) -> Array:
        row, share = latest_row(self.lower, self.upper, x)
        return np.asarray((1 - share) * self._before[row] + share * self._before[row + 1])

    def _cdf(self, x: Array) -> Array:
        new = 0 if self.fresh is None else self.fresh_mass * self.fresh.cdf(x)
        return np.minimum(self._on_rows(x) + new, 1)

    def _sf(self, x: Array) -> Array:
        new = 0 if self.fresh is None else self.fresh_mass * self.fresh.sf(x)
        return np.asarray(np.clip(self._before[-1] - self._on_rows(x) + new, 0, 1))

    def _pmf(self, x: Array) -> Array:
        row, on_row = exact_row(self.lower, self.upper, x)
        new = 0 if self.fresh is None else self.fresh_mass * self.fresh.pmf(x)
        return np.where(on_row, self.masses[row], 0) + new

    @cached_property
    def _reached(self) -> Array:
        return np.asarray(self.cdf(self.upper)[0])

    def _ppf(self, p: Array) -> Array:
        row = np.searchsorted(self._reached, p * ROUNDING)
        near = np.minimum(row, len(self.masses) - 1)
        low, high = self.lower[near], self.upper[near]
        start = self.cdf(low)
        share = np.clip((p - start) / np.maximum(self._reached[near] - start, 1e-300), 0, 1)
        on_row = low + share * (high - low)
        if self.fresh is None:
            return np.asarray(on_row)
        new = self.fresh.ppf((p * ROUNDING - self._before[row]) / self.fresh_mass)
        return np.where((row > near) | (new < low), new, on_row)

    def quadrature(self, f: Function | None = None) -> tuple[Array, Array]:
        nodes, weights = (self.lower + (self.upper - self.lower) / 2)[None], self.masses[None]
        if self.fresh is None:
            return nodes, weights
        new_nodes, new_weights = self.fresh.quadrature(f)
        return np.hstack([nodes, new_nodes]), np.hstack([weights, self.fresh_mass * new_weights])

    def tail_indices(self) -> Array:
        return super().tail_indices() if self.fresh is None else self.fresh.tail_indices()
