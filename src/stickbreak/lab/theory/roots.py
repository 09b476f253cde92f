"""Solve for a rate."""

from collections.abc import Callable

import numpy as np
from scipy import optimize

MOST_N = 10**15


def smallest_radius(slack: Callable[[float], float]) -> float:
    """Where an increasing function of the radius reaches zero; infinite if it never does."""
    low, high = 1e-9, 1e9
    if not slack(high) >= 0:
        return np.inf
    if slack(low) >= 0:
        return low
    # On these scales the function is nearly straight, and finite.
    root = optimize.brentq(
        lambda t: np.arcsinh(max(slack(np.exp(t)), -1e300)), np.log(low), np.log(high), xtol=1e-12
    )
    return float(np.exp(root))
