"""Stand-ins for the SciPy distributions in a mixture's default hyperpriors.

The default prior never shows its mixtures' hyperpriors, and importing `scipy.stats` for them would
take longer than a small fit.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from stickbreak.arrays import Array
from stickbreak.data.validation import Support


class Law(NamedTuple):
    ppf: Callable[[Array], Array]
    cdf: Callable[[Array], Array]

    def support(self) -> Support:
        with np.errstate(divide="ignore"):
            low, high = self.ppf(np.array([0.0, 1.0]))
        return low, high


def lognorm(s: float, scale: float) -> Law:
    return Law(
        lambda p: np.exp(s * special.ndtri(p)) * scale,
        lambda x: special.ndtr(np.log(x / scale) / s),
    )


def uniform(loc: float, scale: float) -> Law:
    return Law(lambda p: p * scale + loc, lambda x: np.clip((x - loc) / scale, 0, 1))


def expon(scale: float) -> Law:
    return Law(lambda p: -special.log1p(-p) * scale, lambda x: -special.expm1(-x / scale))
