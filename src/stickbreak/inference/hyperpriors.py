"""Positive arguments that are either a number (fixed) or a SciPy distribution (a hyperprior)."""

from typing import Any, TypeAlias

import numpy as np
from scipy import special

from stickbreak.data.validation import is_number
from stickbreak.distributions.fixed import Fixed, ScipyDistribution, describe, is_scipy
from stickbreak.numerics.arrays import Array
from stickbreak.numerics.jit import kernel

Learnable: TypeAlias = float | ScipyDistribution  # a fixed number, or its hyperprior

SMALLEST, LARGEST = 1e-100, 1e100
REACH = 6.0
SCORES = np.linspace(-REACH, REACH, 241)


def check_learnable(value: Any, name: str) -> None:
    if value is None:
        return
    if is_scipy(value):
        valid = Fixed(value).support[0] >= 0 and not Fixed(value).is_discrete
    else:
        valid = is_number(value) and SMALLEST <= float(value) <= LARGEST
    if not valid:
        raise ValueError(
            f"{name} is {describe(value)}; give a positive number, or a continuous SciPy "
            "distribution on the positive numbers to learn it."
        )


def at_scores(value: Any, scores: Array) -> Array:
    """A hyperprior's quantiles at these normal scores; a fixed number at all of them."""
    if not is_scipy(value):
        return np.full(len(scores), float(value))
    return np.asarray(Fixed(value).ppf(special.ndtr(scores))[0].clip(SMALLEST, LARGEST))


@kernel
def at_score(values: Array, score: float) -> float:
    """Interpolate values that are given at SCORES."""
    position = (score + REACH) / (2 * REACH) * (len(values) - 1)
    i = min(max(int(position), 0), len(values) - 2)
    return float(values[i] + (position - i) * (values[i + 1] - values[i]))
