"""The mean of a batch of draws, as a batch of one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stickbreak.data.validation import Support
from stickbreak.distributions.base import Densities, Distributions, Function
from stickbreak.numerics.arrays import CHUNK_VALUES, Array


@dataclass(frozen=True, eq=False)
class Average(Distributions):
    draws: Distributions

    per_draw = ()

    @property
    def support(self) -> Support:
        return self.draws.support

    def _mean(self, curve: Callable[[Array], Array], x: Array) -> Array:
        chunks = np.array_split(x[0], 1 + x.size * len(self.draws) // CHUNK_VALUES)
        return np.concatenate([curve(chunk).mean(axis=0) for chunk in chunks])[None]

    def _cdf(self, x: Array) -> Array:
        return self._mean(self.draws.cdf, x)

    def _sf(self, x: Array) -> Array:
        return self._mean(self.draws.sf, x)

    def _pmf(self, x: Array) -> Array:
        return self._mean(self.draws.pmf, x)

    def quadrature(self, f: Function | None = None) -> tuple[Array, Array]:
        nodes, weights = self.draws.quadrature(f)
        if len(nodes) == 1:
            return nodes, weights.mean(axis=0, keepdims=True)
        return nodes.reshape(1, -1), weights.reshape(1, -1) / len(weights)

    def breaks(self) -> Array:
        return self.draws.breaks()

    def tail_indices(self) -> Array:
        return np.asarray(self.draws.tail_indices().min(axis=0, keepdims=True))

    def _moment(self, order: int, about: Array) -> Array:
        return np.asarray(self.draws.moment(order, about[0]).mean(keepdims=True))


@dataclass(frozen=True, eq=False)
class AverageDensity(Average, Densities):
    draws: Densities

    def _pdf(self, x: Array) -> Array:
        return self._mean(self.draws.pdf, x)

    def _logpdf(self, x: Array) -> Array:
        with np.errstate(divide="ignore"):
            result = np.log(self._pdf(x))
        # Far in the tails the densities underflow, though their logs are finite.
        far = np.flatnonzero(result[0] < -600)
        for chunk in np.array_split(far, 1 + len(far) * len(self.draws) // CHUNK_VALUES):
            logs = self.draws.logpdf(x[:, chunk])
            result[0, chunk] = np.logaddexp.reduce(logs, axis=0) - np.log(len(logs))
        return np.asarray(result)

    def _ppf(self, p: Array) -> Array:
        return self._newton(p, self.draws.spread(4))

    def edges(self, f: Function | None = None) -> Array:
        return self.draws.edges(f)


def average(draws: Distributions) -> Distributions:
    return AverageDensity(draws) if isinstance(draws, Densities) else Average(draws)
