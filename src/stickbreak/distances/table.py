"""A discrete SciPy distribution as a table of its atoms."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from stickbreak.data.validation import Support
from stickbreak.distributions.base import Distributions, Function
from stickbreak.distributions.fixed import describe
from stickbreak.numerics.arrays import Array, Integers

MAX_REACH = 2**20  # atoms on each side of the median


@dataclass(frozen=True, eq=False)
class Table(Distributions):
    """SciPy sums some CDFs afresh at each point, which a heavy tail makes endless."""

    distribution: Any

    def __len__(self) -> int:
        return 1

    @property
    def support(self) -> Support:
        low, high = self.distribution.support()
        return float(low), float(high)

    def take(self, indices: Integers) -> Self:
        return self

    @cached_property
    def points(self) -> Array:
        """The atoms, to well past the last that matters."""
        family = getattr(self.distribution, "dist", self.distribution)
        if hasattr(family, "xk"):
            return np.asarray(family.xk + (self.support[0] - family.xk[0]), float)
        median, reach = float(self.distribution.median()), 256
        while (held := self.distribution.pmf(self._window(median, reach // 4)).sum()) < 1 - 1e-9:
            if reach < MAX_REACH:
                reach *= 4
            elif held > 0.99:
                break
            else:
                raise ValueError(
                    f"{describe(self.distribution)} spreads over more than {MAX_REACH // 2:,} "
                    "values; use a continuous approximation of it."
                )
        return self._window(median, reach)

    def _window(self, median: float, reach: int) -> Array:
        low, high = self.support
        return np.arange(max(low, median - reach), min(high, median + reach) + 0.5)

    @cached_property
    def _masses(self) -> Array:
        return np.asarray(self.distribution.pmf(self.points))

    @cached_property
    def _power_tail(self) -> tuple[float, float]:
        """The mass beyond the table and its tail index, if it lasts as a power law does."""
        _, inner, outer = map(np.sum, np.split(self._masses, len(self.points) // np.array([4, 2])))
        if np.isfinite(self.support[1]) or not inner / 1000 < outer < inner:
            return 0.0, 1.0
        return outer**2 / (inner - outer), np.log2(inner / outer)

    @cached_property
    def _above(self) -> Array:
        """The mass from each atom on, then that beyond the last."""
        return np.cumsum(np.append(self._masses, self._power_tail[0])[::-1])[::-1]

    def breaks(self) -> Array:
        return np.asarray(self.points[self._masses > 1e-12])

    def _sf(self, x: Array) -> Array:
        above = self._above[np.searchsorted(self.points, x, side="right")] / self._above[0]
        if not self._above[-1]:
            return np.asarray(above)
        reach = (x - self.points[0]) / (self.points[-1] - self.points[0])
        return np.asarray(above / np.maximum(reach, 1) ** self._power_tail[1])

    def _cdf(self, x: Array) -> Array:
        return 1 - self._sf(x)

    def quadrature(self, f: Function | None = None) -> tuple[Array, Array]:
        return self.points[None], self._masses[None]
