"""Rising factorials a^(n) = a(a + 1)…(a + n − 1), in logs, however large a is."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from stickbreak.numerics.arrays import Array


def log_excess(a: ArrayLike, n: ArrayLike) -> Array:
    """log(a^(n) / aⁿ) = Σ_{i<n} log1p(i/a), for a > 0. It is zero for an infinite a."""
    a, n = np.broadcast_arrays(np.minimum(a, 1e100), np.asarray(n, float))
    result = np.zeros(a.shape)
    small, large = (n > 1) & (a < 1e3), (n > 1) & (a >= 1e3)
    s, k = a[small], n[small]
    result[small] = special.gammaln(s + k) - special.gammaln(s) - k * np.log(s)
    # Differences of log-gammas lose all their digits here, so take that of Stirling's series.
    s, k = a[large], n[large]
    x = k / s
    series = x * x * (1 / 2 - x * (1 / 6 - x * (1 / 12 - x / 20)))
    leading = np.where(x < 1e-3, series, (1 + x) * np.log1p(x) - x)
    result[large] = s * leading - np.log1p(x) / 2 - x / (12 * (s + k))
    return result


def log_rising(a: ArrayLike, n: ArrayLike) -> Array:
    """log a^(n), for a ≥ 0."""
    return np.asarray(special.xlogy(n, a) + log_excess(np.where(np.greater(a, 0), a, 1), n))


def log_split_evidence(a: ArrayLike, b: ArrayLike, left: ArrayLike, right: ArrayLike) -> Array:
    """log E[Y^left (1 − Y)^right] for Y ~ Beta(a, b), less the same at Y's mean."""
    return np.asarray(
        log_excess(a, left) + log_excess(b, right) - log_excess(np.add(a, b), np.add(left, right))
    )
