"""The map from the data's axis to [0, 1], where the series priors are defined."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stickbreak.arrays import Array
from stickbreak.data.validation import Support
from stickbreak.distributions.warps import Cdf


@dataclass(frozen=True, eq=False)
class Unit(Cdf):
    """The CDF of a distribution that is cut back to `support`."""

    support: Support

    @cached_property
    def window(self) -> tuple[float, float]:
        """The distribution's mass below the support, and within it."""
        start, stop = super().forward(np.array(self.support))
        return start, stop - start

    @cached_property
    def _is_linear(self) -> bool:
        """SciPy's own uniform is several times slower than the arithmetic."""
        return getattr(getattr(self.distribution, "dist", None), "name", None) == "uniform" and (
            self.support == self._base.support
        )

    def forward(self, x: Array) -> Array:
        if self._is_linear:
            low, high = self.support
            return np.asarray(np.clip((np.asarray(x, float) - low) / (high - low), 0, 1))
        below, within = self.window
        return np.clip((super().forward(x) - below) / within, 0, 1)

    def inverse(self, t: Array) -> Array:
        (below, within), (low, high) = self.window, self.support
        x = np.clip(super().inverse(below + within * t), low, high)
        return np.where(t <= 0, low, np.where(t >= 1, high, x))

    def log_slope(self, x: Array) -> Array:
        if self._is_linear:
            low, high = self.support
            return np.where((x < low) | (x > high), -np.inf, -np.log(high - low))
        return np.asarray(super().log_slope(x) - np.log(self.window[1]))
