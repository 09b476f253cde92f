"""Checks of a sampler against something independent, with limits from Monte Carlo error.

Each check returns a `Verdict`. Assert `verdict.passed` for the real sampler, and `verdict.failed`
for one with a planted mistake, which shows that the check has power.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

FALSE_ALARM = 1e-3  # the chance that a correct sampler doesn't pass a check
BATCHES = 40


@dataclass(frozen=True)
class Verdict:
    """Scores that are standard normal if the sampler is right."""

    z: np.ndarray

    @property
    def limit(self):
        return -special.ndtri(FALSE_ALARM / (2 * self.z.size))

    @property
    def passed(self):
        return bool(np.all(np.abs(self.z) < self.limit))

    @property
    def failed(self):
        """Not the opposite of `passed`: a NaN score is neither."""
        return bool(np.any(np.abs(self.z) >= self.limit))

    def __repr__(self):
        return f"Verdict(z={np.round(self.z, 1).tolist()}, limit={self.limit:.1f})"


def simulation_based(experiment, replicates, rng=0):
    """Simulation-based calibration: the truth's rank among posterior draws must be uniform.

    `experiment(rng)` draws parameters from the prior and data from them, fits, and returns the true
    quantities, shape (k,), and their posterior draws, shape (draws, k), of effective size 50 or
    more. Include a quantity that depends on the data, such as the log-likelihood: a sampler that
    ignores the data passes on all others. The rows of `z` test for bias and for a wrong spread.
    """
    rng = np.random.default_rng(rng)
    ranks = []
    for _ in range(replicates):
        truth, draws = map(np.asarray, experiment(rng))
        below, tied = np.sum(draws < truth, axis=0), np.sum(draws == truth, axis=0)
        ranks.append((below + rng.random(truth.shape) * (tied + 1)) / (len(draws) + 1))
    normal = special.ndtri(ranks)
    bias = normal.sum(axis=0) / np.sqrt(replicates)
    spread = special.ndtri(special.chdtr(replicates, np.sum(normal**2, axis=0)))
    return Verdict(np.array([bias, spread]))


def geweke(forward, chain):
    """Geweke's test: two ways to simulate parameters and data together must agree.

    `forward`, shape (m, k), holds statistics of independent draws from the prior and then the
    likelihood. `chain`, shape (n, k), holds the same statistics from alternating one step of the
    sampler with fresh data. Both are compared on the scale of `forward`'s ranks, so heavy tails
    do no harm. The rows of `z` test the location and the spread.
    """
    forward, chain = _columns(forward), _columns(chain)
    reference = np.sort(forward, axis=0).T

    def scores(sample):
        pairs = zip(reference, sample.T, strict=True)
        ranks = [np.searchsorted(r, s, "left") + np.searchsorted(r, s, "right") for r, s in pairs]
        centred = np.transpose(ranks) / (2 * len(forward)) - 0.5
        return np.hstack([centred, centred**2])

    exact = scores(forward)
    error = exact.std(axis=0) / np.sqrt(len(exact))
    return Verdict(matches(scores(chain), exact.mean(axis=0), error).z.reshape(2, -1))


def matches(chain, expected, error=0.0):
    """Do the means of a chain, shape (n, k), equal values known to within a standard `error`?

    The chain's own error comes from batch means, so n / 40 must exceed its autocorrelation time
    several times over.
    """
    means = np.array([batch.mean(axis=0) for batch in np.array_split(_columns(chain), BATCHES)])
    difference = means.mean(axis=0) - expected
    spread = np.sqrt(means.var(axis=0, ddof=1) / BATCHES + np.square(error))
    with np.errstate(divide="ignore"):
        t = np.divide(difference, spread, out=np.zeros_like(difference), where=difference != 0)
    return Verdict(-np.sign(t) * special.ndtri(special.stdtr(BATCHES - 1, -np.abs(t))))


def _columns(values):
    values = np.asarray(values, dtype=float)
    return values.reshape(len(values), -1)
