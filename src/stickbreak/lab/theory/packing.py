"""Packing numbers: of a list of points, of a Hölder ball, and of the bulk of a product prior."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from stickbreak.data.validation import check_positive
from stickbreak.distances.comparing import MEASURES, each_draw
from stickbreak.distances.laws import Law, law_of
from stickbreak.distributions.base import Distributions
from stickbreak.lab.studies.metrics import metric, metric_name
from stickbreak.lab.studies.replicates import check_size
from stickbreak.lab.theory.product import product_of
from stickbreak.lab.theory.results import Quantity
from stickbreak.lab.theory.roots import MOST_N, smallest_radius
from stickbreak.lab.theory.walker import good_shares


@dataclass(frozen=True)
class Packing:
    """Points at least `radius` apart, to which no other can be added: D(2ε) ≤ size ≤ D(ε)."""

    centres: list[int]  # positions in the list of points
    radius: float

    @property
    def packing_number(self) -> Quantity:
        """D(radius) is at least this."""
        return Quantity(len(self.centres), "lower bound")

    @property
    def covering_number(self) -> Quantity:
        """N(radius), and with it D(2·radius), is at most this."""
        return Quantity(len(self.centres), "upper bound")


def greedy_packing(points: Any, radius: float, distance: Any = "hellinger") -> Packing:
    """Pack a list of distributions, a batch of draws, or anything that `distance(a, b)` takes."""
    radius = check_positive(radius, "radius")
    apart = _distances_from(points, distance)
    centres, left = [], np.arange(len(points))
    while len(left):
        centres.append(int(left[0]))
        left = left[1:][apart(left[0], left[1:]) >= radius] if len(left) > 1 else left[:0]
    return Packing(centres, radius)


def _distances_from(points: Any, distance: Any) -> Callable[[int, Any], Any]:
    """`f(i, js)`: the distances from one of the points to several others."""
    measure = distance if callable(distance) else metric(distance)
    if isinstance(points, Distributions) and not callable(distance):
        law, between = Law(points), MEASURES[metric_name(distance)]
        return lambda i, others: each_draw(between, law.take(np.array([i])), law.take(others))
    items: Sequence[Any] = points if callable(distance) else [law_of(each) for each in points]
    return lambda i, others: np.array([measure(items[i], items[j]) for j in others])


@dataclass(frozen=True)
class Sieve:
    """A set of densities: a bound on log D(ε) for each ε, and the log prior mass outside it."""

    log_packing: Callable[[float], float]
    log_outside: float = -np.inf

    def entropy_rate(self, n: int) -> Quantity:
        """The smallest ε at which the bound on log D(ε) is at most nε²."""
        n = check_size(n, most=MOST_N)
        return Quantity(smallest_radius(lambda e: n * e**2 - self.log_packing(e)), "upper bound")


def holder_sieve(smoothness: float, bound: float = 1.0, *, log_outside: float = -np.inf) -> Sieve:
    """Densities on [0, 1] whose square root has Hölder norm at most `bound`: log D ≍ ε^(−1/s).

    The norm is the greatest of the derivatives' sizes below order s, and the last one's Hölder
    constant. By default the prior is taken to have no mass outside.
    """
    orders = math.ceil(check_positive(smoothness, "smoothness"))
    check_positive(bound, "bound")

    def log_packing(radius: float) -> float:
        # Round derivative i to a step of η/hⁱ at points h = (η/bound)^(1/s) apart. Each has at most
        # six values given the last point's, and Taylor's polynomial is off by under 2.4η < ε/2.
        eta = min(check_positive(radius, "radius") / 5, bound)
        with np.errstate(over="ignore"):
            points = np.ceil(np.float64(bound / eta) ** (1 / smoothness))
        return Quantity(orders * (points * np.log(6) + np.log(2 * bound / eta + 2)), "upper bound")

    return Sieve(log_packing, log_outside)


def box_sieve(prior: Any, log_outside: float) -> Sieve:
    """A box around 0 in the coordinates of an `ExponentialFamily` or a `PolyaTree`."""
    product = product_of(prior)
    check_positive(-log_outside, "minus log_outside")
    j = np.arange(1, len(product.spread) + 1)
    sides = 2 * product.reach(log_outside - np.log(2 * j * (j + 1) * product.copies))
    choices = good_shares(product)

    def log_packing(radius: float) -> float:
        # Cells with widths that sum to under 2ε have diameters under ε, so each holds one point.
        widths = 1.999 * check_positive(radius, "radius") * np.reshape(choices, (-1, len(j)))
        with np.errstate(all="ignore"):
            terms = np.log(np.fmax(np.ceil(sides / widths), 1)) * product.copies
        return Quantity(min(map(product.total, terms), default=np.inf), "upper bound")

    return Sieve(log_packing, log_outside)
