"""Distances between distributions. Each takes `(p, q)`, with the truth first.

Either side may be a SciPy distribution (frozen or new-style, discrete or continuous), a predictive,
a posterior, or a prior's draws. The result is a float, or an `Estimate` if a side has many draws.

    comparing    a distance for each draw, or pair of draws
    laws         an operand as atoms and a smooth part, and what a pair of them has in common
    divergences  the distances that compare densities
    curves       those that compare distribution functions
"""

from collections.abc import Callable
from typing import Protocol, cast, overload

from stickbreak.distances.comparing import MEASURES, compare
from stickbreak.distances.laws import Operand, Single
from stickbreak.posterior.column import Posterior
from stickbreak.posterior.estimate import Estimate

__all__ = [
    "chi2", "hellinger", "kl", "kolmogorov", "l1", "levy", "total_variation", "v", "wasserstein",
]  # fmt: skip


class Distance(Protocol):
    """The signature of every distance."""

    @overload
    def __call__(self, p: Posterior, q: Operand) -> Estimate[float]: ...

    @overload
    def __call__(self, p: Operand, q: Posterior) -> Estimate[float]: ...

    @overload
    def __call__(self, p: Single, q: Single) -> float: ...

    @overload
    def __call__(self, p: Operand, q: Operand) -> float | Estimate[float]: ...


def _distance(function: Callable[[Operand, Operand], float | Estimate[float]]) -> Distance:
    return cast(Distance, function)


@_distance
def l1(p: Operand, q: Operand) -> float | Estimate[float]:
    """∫|p − q|, from 0 to 2."""
    return compare(MEASURES["l1"], p, q)


@_distance
def total_variation(p: Operand, q: Operand) -> float | Estimate[float]:
    """The most by which the chance of an event differs: half of `l1`."""
    return compare(MEASURES["total_variation"], p, q)


@_distance
def hellinger(p: Operand, q: Operand) -> float | Estimate[float]:
    """√∫(√p − √q)², from 0 to √2."""
    return compare(MEASURES["hellinger"], p, q)


@_distance
def kolmogorov(p: Operand, q: Operand) -> float | Estimate[float]:
    """sup|F − G|."""
    return compare(MEASURES["kolmogorov"], p, q)


@_distance
def levy(p: Operand, q: Operand) -> float | Estimate[float]:
    """The least ε with F(x − ε) − ε ≤ G(x) ≤ F(x + ε) + ε for all x."""
    return compare(MEASURES["levy"], p, q)


@_distance
def wasserstein(p: Operand, q: Operand) -> float | Estimate[float]:
    """∫|F − G|, in the data's units: the least mean distance that mass must be moved."""
    return compare(MEASURES["wasserstein"], p, q)


@_distance
def kl(p: Operand, q: Operand) -> float | Estimate[float]:
    """∫p·log(p/q); infinite if p has mass where q has none."""
    return compare(MEASURES["kl"], p, q)


@_distance
def v(p: Operand, q: Operand) -> float | Estimate[float]:
    """∫p·log²(p/q)."""
    return compare(MEASURES["v"], p, q)


@_distance
def chi2(p: Operand, q: Operand) -> float | Estimate[float]:
    """∫p²/q − 1."""
    return compare(MEASURES["chi2"], p, q)
