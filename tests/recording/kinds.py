"""Samples from one gamma law, recorded in several ways. Each is data and options for `sb.fit`."""

import numpy as np
from scipy import stats

import stickbreak as sb

SHAPE, SCALE = 3, 2
LAW = stats.gamma(SHAPE, scale=SCALE)
ZERO_SHARE = 0.3


def exact(n, rng):
    return rng.gamma(SHAPE, SCALE, n), {}


def rounded(n, rng):
    return rng.gamma(SHAPE, SCALE, n).round(), {}


def zeros(n, rng):
    x = rng.gamma(SHAPE, SCALE, n)
    return np.where(rng.random(n) > ZERO_SHARE, x, 0), {}


def censored(n, rng):
    x, stop = rng.gamma(SHAPE, SCALE, n), rng.exponential(10.8, n)  # censors 40%
    return sb.Observations.censored(np.minimum(x, stop), right=stop < x), {}


def tilted(n, rng, tilt):
    """Rows are picked with a chance ∝ exp(−tilt·x), and weighted by its inverse."""
    x = rng.gamma(SHAPE, 1 / (1 / SCALE + tilt), n)
    return x, {"weights": np.exp(tilt * x)}


KINDS = {
    "exact": exact,
    "rounded": rounded,
    "30% zeros": zeros,
    "40% censored": censored,
    "weights rise": lambda n, rng: tilted(n, rng, 0.12),
    "weights fall": lambda n, rng: tilted(n, rng, -0.2),
}


def sample(kind, n, seed):
    return KINDS[kind](n, np.random.default_rng([seed, list(KINDS).index(kind)]))


def true_quantile(kind, level):
    """Before rounding, and with the zeros."""
    if kind == "30% zeros":
        level = (level - ZERO_SHARE) / (1 - ZERO_SHARE)
    return LAW.ppf(level)
