"""What is recorded when a smooth quantity is rounded to a lattice."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from stickbreak.data.validation import WHOLE_LINE, Support
from stickbreak.distributions.base import Densities, Distributions, Function
from stickbreak.numerics import quadrature
from stickbreak.numerics.arrays import Array, Integers
from stickbreak.recording.lattice import Lattice


@dataclass(frozen=True, eq=False)
class Rounded(Distributions):
    """Each value of `latent` goes to the nearest point of the lattice within `bounds`."""

    latent: Densities
    lattice: Lattice
    bounds: Support = WHOLE_LINE

    def __len__(self) -> int:
        return len(self.latent)

    @cached_property
    def _ends(self) -> tuple[float, float]:
        """The first and last lattice points that can be recorded."""
        low, high = self.lattice.position(np.array(self.bounds))
        return np.ceil(low - self.lattice.slack), np.floor(high + self.lattice.slack)

    @property
    def support(self) -> Support:
        # Wide enough that a value recorded with some slack counts as inside.
        low, high = self.round(np.array(self.latent.support))
        return max(float(low) - self.lattice.noise, self.bounds[0]), float(high)

    def take(self, indices: Integers) -> Self:
        return replace(self, latent=self.latent.take(indices))

    def round(self, x: Array) -> Array:
        nearest = np.ceil(self.lattice.position(x) - 0.5)
        return np.asarray(
            np.clip(self.lattice.value(np.clip(nearest, *self._ends)), *self.bounds) + 0.0
        )

    def _threshold(self, x: Array) -> Array:
        """The latent value below which the record is at most x."""
        with np.errstate(over="ignore"):
            k = np.floor(self.lattice.position(x) + self.lattice.slack)
            inside = self.lattice.value(k + 0.5)
        return np.where(k < self._ends[0], -np.inf, np.where(k >= self._ends[1], np.inf, inside))

    def _cdf(self, x: Array) -> Array:
        return self.latent.cdf(self._threshold(x))

    def _sf(self, x: Array) -> Array:
        return self.latent.sf(self._threshold(x))

    def _pmf(self, x: Array) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            on = self.lattice.holds(x)
        return np.where(on, self.mass(x - self.lattice.step / 2, x), 0)

    def _ppf(self, p: Array) -> Array:
        return self.round(self.latent.ppf(p))

    def pdf(self, x: Any) -> Array:
        """The density before rounding."""
        return self.latent.pdf(x)

    def logpdf(self, x: Any) -> Array:
        return self.latent.logpdf(x)

    def quadrature(self, f: Function | None = None) -> tuple[Array, Array]:
        # Cut between lattice points, so that the rule is exact wherever the lattice is coarse.
        cells = self.lattice.position(self.round(self.latent.edges()))
        cells = np.rint(cells[np.isfinite(cells)])
        if np.ptp(cells) < quadrature.MAX_CELLS:
            cells = np.arange(cells.min(), cells.max() + 1)
        elif f is not None:
            cells = np.rint(self.lattice.position(self.latent.edges(lambda x: f(self.round(x)))))
        edges = self.lattice.value(np.unique(np.append(cells + 0.5, cells.min() - 0.5)))
        latent = self.latent
        nodes, weights = quadrature.rule(edges, latent.cdf, latent.sf, latent.pdf)
        return self.round(nodes), weights

    def tail_indices(self) -> Array:
        return self.latent.tail_indices()
