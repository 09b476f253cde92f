"""Densities on [0, 1] whose logarithm is a series."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from stickbreak.data.validation import Support
from stickbreak.distributions.base import Densities
from stickbreak.distributions.log_linear import LogLinear
from stickbreak.numerics.arrays import CHUNK_VALUES, Array, Integers
from stickbreak.priors.log_density import bases


@dataclass(frozen=True, eq=False)
class LogSeries(Densities):
    """f = exp(Σ θ_j·b_j − c(θ)) at the nodes, with log f a straight line between them.

    So the mass of every draw is exactly one, and its CDF and quantiles have closed forms.
    """

    coefficients: Array  # (draws, terms)
    basis: str
    nodes: Array  # rising from 0 to 1

    def __len__(self) -> int:
        return len(self.coefficients)

    @property
    def support(self) -> Support:
        return 0.0, 1.0

    def take(self, indices: Integers) -> Self:
        return replace(self, coefficients=self.coefficients[indices])

    @property
    def log_normalizer(self) -> Array:
        """c(θ) for each draw."""
        return self._tabulated.log_normalizer

    @cached_property
    def _tabulated(self) -> LogLinear:
        terms = self.coefficients.shape[1]
        chunks = np.array_split(self.nodes, 1 + len(self.nodes) * terms // CHUNK_VALUES)
        tables = (_design(self.basis, u.astype(float).tobytes(), terms) for u in chunks)
        logs = np.hstack([self.coefficients @ table.T for table in tables])
        return LogLinear(self.nodes, logs, np.full((len(self), 2), np.inf))

    def _logpdf(self, x: Array) -> Array:
        return self._tabulated._logpdf(x)

    def _cdf(self, x: Array) -> Array:
        return self._tabulated._cdf(x)

    def _sf(self, x: Array) -> Array:
        return self._tabulated._sf(x)

    def _ppf(self, p: Array) -> Array:
        return self._tabulated._ppf(p)


@lru_cache(2)
def _design(basis: str, nodes: bytes, terms: int) -> Array:
    """Kept, since for a single draw it costs far more than the rest."""
    return bases.design(basis, np.frombuffer(nodes), terms)
