"""Distances between distributions. Each takes `(p, q)`, with the truth first.

Either side may be a SciPy distribution (frozen or new-style, discrete or continuous), a predictive,
a posterior, or a prior's draws. The result is a float, or an `Estimate` if a side has many draws.
"""

from typing import Any

from stickbreak.distances.comparing import MEASURES, compare

__all__ = [
    "chi2", "hellinger", "kl", "kolmogorov", "l1", "levy", "total_variation", "v", "wasserstein",
]  # fmt: skip


def l1(p: Any, q: Any) -> Any:
    """∫|p − q|, from 0 to 2."""
    return compare(MEASURES["l1"], p, q)


def total_variation(p: Any, q: Any) -> Any:
    """The most by which the chance of an event differs: half of `l1`."""
    return compare(MEASURES["total_variation"], p, q)


def hellinger(p: Any, q: Any) -> Any:
    """√∫(√p − √q)², from 0 to √2."""
    return compare(MEASURES["hellinger"], p, q)


def kolmogorov(p: Any, q: Any) -> Any:
    """sup|F − G|."""
    return compare(MEASURES["kolmogorov"], p, q)


def levy(p: Any, q: Any) -> Any:
    """The least ε with F(x − ε) − ε ≤ G(x) ≤ F(x + ε) + ε for all x."""
    return compare(MEASURES["levy"], p, q)


def wasserstein(p: Any, q: Any) -> Any:
    """∫|F − G|, in the data's units: the least mean distance that mass must be moved."""
    return compare(MEASURES["wasserstein"], p, q)


def kl(p: Any, q: Any) -> Any:
    """∫p·log(p/q); infinite if p has mass where q has none."""
    return compare(MEASURES["kl"], p, q)


def v(p: Any, q: Any) -> Any:
    """∫p·log²(p/q)."""
    return compare(MEASURES["v"], p, q)


def chi2(p: Any, q: Any) -> Any:
    """∫p²/q − 1."""
    return compare(MEASURES["chi2"], p, q)
