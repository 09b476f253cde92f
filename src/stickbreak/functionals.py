"""Numbers that describe a distribution, computed for every draw of a batch."""

import numpy as np

from stickbreak.arrays import Array
from stickbreak.distributions.base import Distributions


def variance(draws: Distributions) -> Array:
    mean = draws.moment(1)
    return draws.moment(2, np.where(np.isfinite(mean), mean, 0))
