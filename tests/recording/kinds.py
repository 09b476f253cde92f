"""Samples of 500 rows from one gamma law, recorded in several ways."""

import time

import numpy as np
from scipy import stats

import stickbreak as sb

SIZE, SHAPE, SCALE = 500, 3, 2
LAW = stats.gamma(SHAPE, scale=SCALE)
LEVELS = np.array([0.5, 0.9])


def exact(rng):
    return rng.gamma(SHAPE, SCALE, SIZE), {}


def rounded(rng):
    return exact(rng)[0].round(), {}


def zeros(rng):
    return exact(rng)[0] * (rng.random(SIZE) > 0.3), {}


def censored(rng):
    x, stop = exact(rng)[0], rng.exponential(10.8, SIZE)  # censors 40%
    return sb.Observations.censored(np.minimum(x, stop), right=stop < x), {}


def tilted(rng, tilt):
    """Rows are picked with a chance ∝ exp(−tilt·x), and weighted by its inverse."""
    x = rng.gamma(SHAPE, 1 / (1 / SCALE + tilt), SIZE)
    return x, {"weights": np.exp(tilt * x)}


KINDS = {
    "exact": exact,
    "rounded": rounded,
    "30% zeros": zeros,
    "40% censored": censored,
    "weights rise": lambda rng: tilted(rng, 0.12),
    "weights fall": lambda rng: tilted(rng, -0.2),
}


def run(kind, prior, seed):
    data, options = KINDS[kind](np.random.default_rng([seed, list(KINDS).index(kind)]))
    start = time.process_time()
    post = sb.fit(data, prior, rng=seed, **options)
    seconds = time.process_time() - start
    truth = LAW.ppf((LEVELS - 0.3) / 0.7 if kind == "30% zeros" else LEVELS)
    low, high = post.latent.quantile(LEVELS).interval()
    return [*((low <= truth) & (truth <= high)), seconds]
