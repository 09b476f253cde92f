"""Draws made on a warped axis, read on the data's own."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stickbreak.data.validation import Support
from stickbreak.distributions.base import Densities, Function
from stickbreak.distributions.fixed import Fixed
from stickbreak.distributions.warps import Affine, Asinh, Log, Unit, Warp
from stickbreak.numerics.arrays import Array


@dataclass(frozen=True, eq=False)
class Warped(Densities):
    """The law of warp.inverse(T), where T follows `inner`."""

    inner: Densities
    warp: Warp

    per_draw = ("inner",)

    @cached_property
    def support(self) -> Support:
        low, high = self.warp.inverse(np.array(self.inner.support, float))
        return float(low), float(high)

    def _cdf(self, x: Array) -> Array:
        return self.inner.cdf(self.warp.forward(x))

    def _sf(self, x: Array) -> Array:
        return self.inner.sf(self.warp.forward(x))

    def _logpdf(self, x: Array) -> Array:
        slope = self.warp.log_slope(x)
        # Rounding can carry a point on a bound just outside the inner support.
        t = np.clip(self.warp.forward(x), *self.inner.support)
        return self.inner.logpdf(t) + np.where(slope == np.inf, -np.inf, slope)

    def _ppf(self, p: Array) -> Array:
        return self.warp.inverse(self.inner.ppf(p))

    def quadrature(self, f: Function | None = None) -> tuple[Array, Array]:
        inverse = self.warp.inverse
        nodes, weights = self.inner.quadrature(inverse if f is None else lambda t: f(inverse(t)))
        nodes = inverse(nodes)
        # An end node can round to an infinite bound; the mass there is below 1e-12.
        return nodes, np.where(np.isfinite(nodes), weights, 0)

    def breaks(self) -> Array:
        return self.warp.inverse(self.inner.breaks())

    def tail_indices(self) -> Array:
        if isinstance(self.warp, Asinh | Log):
            return np.where(np.isinf(self.support), self.inner.decay_rates(), np.inf)
        if isinstance(self.warp, Unit):
            return Fixed(self.warp.distribution, len(self)).tail_indices()
        linear = isinstance(self.warp, Affine)
        return self.inner.tail_indices() if linear else super().tail_indices()

    def _moment(self, order: int, about: Array) -> Array:
        if isinstance(self.warp, Affine):
            return self.warp.scale**order * self.inner.moment(order, self.warp.forward(about))
        return super()._moment(order, about)
