"""Hyperpriors inside kernels: a value is a tabulated function of a standard normal score."""

import numpy as np

from stickbreak.arrays import Array
from stickbreak.jit import kernel

REACH = 6.0
SCORES = np.linspace(-REACH, REACH, 241)


@kernel
def at_score(values: Array, score: float) -> float:
    """Interpolate values that are given at SCORES."""
    position = (score + REACH) / (2 * REACH) * (len(values) - 1)
    i = min(max(int(position), 0), len(values) - 2)
    return float(values[i] + (position - i) * (values[i + 1] - values[i]))
