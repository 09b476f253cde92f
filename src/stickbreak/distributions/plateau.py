"""The default base of the series priors on an unbounded support."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from stickbreak.arrays import Array
from stickbreak.data.validation import WHOLE_LINE, Support
from stickbreak.distributions.warps import Asinh

ROOT_TWO_PI = np.sqrt(2 * np.pi)


@dataclass(frozen=True, repr=False)
class Plateau:
    """In z = asinh((x − centre)/scale): flat from `start` to `stop`, with half-normal shoulders.

    It has the methods of a frozen SciPy distribution that a base needs.
    """

    centre: float
    scale: float
    start: float
    stop: float
    shoulder: float  # the half-normals' sd

    @property
    def _warp(self) -> Asinh:
        return Asinh(self.centre, self.scale)

    @property
    def _area(self) -> float:
        return float(self.stop - self.start + self.shoulder * ROOT_TWO_PI)

    @property
    def _mirrored(self) -> "Plateau":
        return Plateau(-self.centre, self.scale, -self.stop, -self.start, self.shoulder)

    def _parts(self, x: Array) -> tuple[Array, Array]:
        """The nearest point of the flat part, and how many shoulders x lies beyond it."""
        with np.errstate(over="ignore"):
            z = self._warp.forward(np.asarray(x, float))
        nearest = np.clip(z, self.start, self.stop)
        return nearest, (z - nearest) / self.shoulder

    def support(self) -> Support:
        return WHOLE_LINE

    def cdf(self, x: Array) -> Array:
        nearest, beyond = self._parts(x)
        area = nearest - self.start + self.shoulder * ROOT_TWO_PI * special.ndtr(beyond)
        return np.asarray(area / self._area)

    def logpdf(self, x: Array) -> Array:
        beyond = self._parts(x)[1]
        return np.asarray(self._warp.log_slope(x) - beyond**2 / 2 - np.log(self._area))

    def ppf(self, p: Array) -> Array:
        area, shoulders = np.asarray(p) * self._area, self.shoulder * ROOT_TWO_PI
        flat = np.clip(area - shoulders / 2, 0, self.stop - self.start)
        beyond = special.ndtri(np.clip((area - flat) / shoulders, 0, 1))
        return self._warp.inverse(self.start + flat + self.shoulder * beyond)

    def sf(self, x: Array) -> Array:
        return self._mirrored.cdf(np.negative(x))

    def isf(self, p: Array) -> Array:
        return -self._mirrored.ppf(p)

    def __repr__(self) -> str:
        return f"Plateau({', '.join(f'{name}={value:.4g}' for name, value in vars(self).items())})"
