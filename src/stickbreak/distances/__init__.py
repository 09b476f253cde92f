"""Distances between distributions. Each takes `(p, q)`, with the truth first.

Either side may be a SciPy distribution (frozen or new-style, discrete or continuous), a predictive,
a posterior, or a prior's draws. The result is a float, or an `Estimate` if a side has many draws.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from stickbreak.arrays import Array
from stickbreak.distances import curves, divergences
from stickbreak.distances.laws import law_of
from stickbreak.distances.pair import Pair
from stickbreak.estimate import Estimate
from stickbreak.posterior import Posterior

__all__ = [
    "chi2", "hellinger", "kl", "kolmogorov", "l1", "levy", "total_variation", "v", "wasserstein",
]  # fmt: skip

DRAWS_AT_ONCE = 250


def l1(p: Any, q: Any) -> Any:
    """∫|p − q|, from 0 to 2."""
    return compare(partial(divergences.divergence, divergences.L1), p, q)


def total_variation(p: Any, q: Any) -> Any:
    """The most by which the chance of an event differs: half of `l1`."""
    return l1(p, q) / 2


def hellinger(p: Any, q: Any) -> Any:
    """√∫(√p − √q)², from 0 to √2."""
    return compare(partial(divergences.divergence, divergences.SQUARED_HELLINGER), p, q) ** 0.5


def kolmogorov(p: Any, q: Any) -> Any:
    """sup|F − G|."""
    return compare(curves.kolmogorov, p, q)


def levy(p: Any, q: Any) -> Any:
    """The least ε with F(x − ε) − ε ≤ G(x) ≤ F(x + ε) + ε for all x."""
    return compare(curves.levy, p, q)


def wasserstein(p: Any, q: Any) -> Any:
    """∫|F − G|, in the data's units: the least mean distance that mass must be moved."""
    return compare(curves.wasserstein, p, q)


def kl(p: Any, q: Any) -> Any:
    """∫p·log(p/q); infinite if p has mass where q has none."""
    return compare(partial(divergences.divergence, divergences.KL), p, q)


def v(p: Any, q: Any) -> Any:
    """∫p·log²(p/q)."""
    return compare(partial(divergences.divergence, divergences.V), p, q)


def chi2(p: Any, q: Any) -> Any:
    """∫p²/q − 1."""
    return compare(partial(divergences.divergence, divergences.CHI2), p, q)


def compare(measure: Callable[[Pair], Array], p: Any, q: Any) -> Any:
    """Apply a measure to each draw. Two posteriors' draws pair up as their estimates do."""
    first, second = law_of(p), law_of(q)
    one, other = _draw_numbers(p, len(first)), _draw_numbers(q, len(second))
    rows, columns = (
        np.atleast_1d(getattr(e, "draws", e)) for e in (one + 0 * other, 0 * one + other)
    )
    chunks = np.array_split(np.arange(len(rows)), -(-len(rows) // DRAWS_AT_ONCE))
    values = np.empty(len(rows))
    with np.errstate(all="ignore"):  # logs of zero and overflows are answers here
        for chunk in chunks:
            values[chunk] = measure(Pair(first.take(rows[chunk]), second.take(columns[chunk])))
    if first.batch is second.batch and np.array_equal(rows, columns):
        values[:] = 0  # even atoms that differ from draw to draw are then shared
    posteriors = [operand for operand in (p, q) if isinstance(operand, Posterior)]
    if len({posterior.origin for posterior in posteriors}) == 1:
        return posteriors[0].estimate(values)
    return Estimate(values) if posteriors or len(values) > 1 else float(values[0])


def _draw_numbers(operand: Any, count: int) -> Any:
    if count == 1:
        return 0
    return (operand.estimate if isinstance(operand, Posterior) else Estimate)(np.arange(count))
