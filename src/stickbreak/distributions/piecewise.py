"""Densities that follow a base distribution within each cell of a partition: the trees' draws."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stickbreak.data.validation import Support
from stickbreak.distributions.base import Densities, Function
from stickbreak.distributions.fixed import Fixed
from stickbreak.distributions.partition import Partition
from stickbreak.numerics import quadrature
from stickbreak.numerics.arrays import Array, count_below, pick


@dataclass(frozen=True, eq=False)
class Piecewise(Densities):
    """f(x) = masses[draw, cell of x] × the base's density, conditioned on that cell."""

    partition: Partition
    masses: Array  # (draws, cells)

    per_draw = ("masses",)

    @property
    def support(self) -> Support:
        return self.partition.support

    def breaks(self) -> Array:
        return np.unique(self.partition.edges[1:-1])

    @cached_property
    def _before(self) -> Array:
        return np.pad(np.cumsum(self.masses[:, :-1], axis=1), ((0, 0), (1, 0)))

    @cached_property
    def _beyond(self) -> Array:
        return np.pad(np.cumsum(self.masses[:, :0:-1], axis=1), ((0, 0), (1, 0)))[:, ::-1]

    def _cdf(self, x: Array) -> Array:
        cell = self.partition.locate(x)
        inside = pick(self.masses, cell) * self.partition.shares(x, cell)[0]
        return np.asarray(np.minimum(pick(self._before, cell) + inside, 1))

    def _sf(self, x: Array) -> Array:
        cell = self.partition.locate(x)
        inside = pick(self.masses, cell) * self.partition.shares(x, cell)[1]
        return np.asarray(np.minimum(pick(self._beyond, cell) + inside, 1))

    def _logpdf(self, x: Array) -> Array:
        cell = self.partition.locate(x)
        base = self.partition.log_density(x) - np.log(self.partition.masses[cell] + 1e-308)
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(pick(self.masses, cell)) + base)

    def _pmf(self, x: Array) -> Array:
        """Zero, unless the base is discrete, as a Dirichlet process's may be."""
        cell, (low, high) = self.partition.locate(x), self.support
        base = Fixed(self.partition.base).pmf(x.ravel()).reshape(x.shape)
        share = base / np.maximum(self.partition.masses[cell], np.finfo(float).tiny)
        return np.where((low <= x) & (x <= high), pick(self.masses, cell) * share, 0)

    def _ppf(self, p: Array) -> Array:
        cell = count_below(self._before, p) - 1
        mass = np.maximum(pick(self.masses, cell), np.finfo(float).tiny)
        return self.partition.point((p - pick(self._before, cell)) / mass, cell)

    def edges(self, f: Function | None = None) -> Array:
        return np.union1d(self.partition.rule(f)[0][1::3], self.breaks())

    def quadrature(self, f: Function | None = None) -> tuple[Array, Array]:
        nodes, shares, cells = self.partition.rule(f)
        return nodes[None], self.masses[:, cells] * shares

    def expect(self, f: Function) -> Array:
        nodes, shares, cells = self.partition.rule(f)
        means = np.bincount(cells, shares * quadrature.call(f, nodes), self.masses.shape[1])
        with np.errstate(invalid="ignore"):  # f may be infinite where there is no mass
            return np.asarray(np.sum(self.masses * means, axis=1, where=self.masses > 0))

    def tail_indices(self) -> Array:
        return np.tile(self.partition.tail_indices, (len(self), 1))

    def _moment(self, order: int, about: Array) -> Array:
        nodes, shares, cells = self.partition.rule(None)
        centre, total = np.median(about), np.zeros(len(self))
        # The binomial theorem, so that the nodes are summed once for all draws
        for k in range(order + 1):
            means = np.bincount(cells, shares * (nodes - centre) ** k, self.masses.shape[1])
            total += math.comb(order, k) * (self.masses @ means) * (centre - about) ** (order - k)
        return total
