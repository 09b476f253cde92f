"""Densities on [0, 1] whose logarithm is a series."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from stickbreak.data.validation import Support
from stickbreak.distributions.base import Densities
from stickbreak.numerics.arrays import CHUNK_VALUES, Array, Integers, pick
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
        return self._tables[0]

    @cached_property
    def _tables(self) -> tuple[Array, Array, Array]:
        """c(θ), and at each node log f and the mass below."""
        terms = self.coefficients.shape[1]
        chunks = np.array_split(self.nodes, 1 + len(self.nodes) * terms // CHUNK_VALUES)
        tables = (_design(self.basis, u.astype(float).tobytes(), terms) for u in chunks)
        logs = np.hstack([self.coefficients @ table.T for table in tables])
        top = logs.max(axis=1, keepdims=True)
        logs -= top
        below = _running_mass(logs, np.diff(self.nodes))
        log_total = np.log(below[:, -1:])
        normalizer = (top + log_total)[:, 0]
        return normalizer, logs - log_total, below / below[:, -1:]

    @cached_property
    def _above(self) -> Array:
        above = _running_mass(self._tables[1][:, ::-1], np.diff(self.nodes)[::-1])[:, ::-1]
        return above / above[:, :1]

    def _locate(self, x: Array) -> tuple[Integers, Array]:
        """The panel that holds each point, and log f there."""
        panel = np.searchsorted(self.nodes[1:-1], x, side="right")
        share = (x - self.nodes[panel]) / (self.nodes[panel + 1] - self.nodes[panel])
        logs = self._tables[1]
        return panel, pick(logs, panel) * (1 - share) + pick(logs, panel + 1) * share

    def _logpdf(self, x: Array) -> Array:
        return self._locate(x)[1]

    def _cdf(self, x: Array) -> Array:
        (panel, here), (_, logs, below) = self._locate(x), self._tables
        part = _area(pick(logs, panel), here, x - self.nodes[panel])
        return np.where(x < 1, np.minimum(pick(below, panel) + part, 1), 1.0)

    def _sf(self, x: Array) -> Array:
        (panel, here), logs, above = self._locate(x), self._tables[1], self._above
        part = _area(here, pick(logs, panel + 1), self.nodes[panel + 1] - x)
        return np.where(x > 0, np.minimum(pick(above, panel + 1) + part, 1), 1.0)

    def _ppf(self, p: Array) -> Array:
        _, logs, below = self._tables
        p = np.broadcast_to(p, (len(self), p.shape[1]))
        panel = np.array([row.searchsorted(own) for row, own in zip(below, p, strict=True)]) - 1
        start, stop = pick(below, panel), pick(below, panel + 1)
        rise = np.clip(pick(logs, panel + 1) - pick(logs, panel), -700, 700)
        rise[rise == 0] = 1e-30
        with np.errstate(divide="ignore"):  # at the far end of a steep fall
            share = np.log1p((p - start) / (stop - start) * np.expm1(rise)) / rise
        return np.asarray(self.nodes[panel] + np.minimum(share, 1) * np.diff(self.nodes)[panel])


@lru_cache(2)
def _design(basis: str, nodes: bytes, terms: int) -> Array:
    """Kept, since for a single draw it costs far more than the rest."""
    return bases.design(basis, np.frombuffer(nodes), terms)


def _running_mass(logs: Array, widths: Array) -> Array:
    total = np.zeros(logs.shape)
    np.cumsum(_area(logs[:, :-1], logs[:, 1:], widths), axis=1, out=total[:, 1:])
    return total


def _area(left: Array, right: Array, width: Array) -> Array:
    """The integral of the exponential of a line between these two values."""
    fall = -np.maximum(np.abs(right - left), 1e-300)
    return np.asarray(np.exp(np.maximum(left, right)) * (np.expm1(fall) / fall) * width)
