"""The divergence from the truth of a prior's non-centred draws, by quadrature at fixed nodes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from stickbreak.distances.laws import Law
from stickbreak.distributions.fixed import Fixed, ScipyDistribution
from stickbreak.distributions.scipy_adapter import HoldsScipy
from stickbreak.distributions.warps import Warp
from stickbreak.numerics.arrays import Array
from stickbreak.numerics.normals import Normals
from stickbreak.numerics.quadrature import gauss_legendre
from stickbreak.priors.non_centred import Nodes, Part, Quadrature, draw_learnable

Ball: TypeAlias = Literal["kl", "kl-v", "chi2"]

BALLS = ("kl", "kl-v", "chi2")


def divergence(part: Part, ball: Ball, z: Array) -> Array:
    """KL, max(KL, V) or χ² for each row of normals."""
    used = part.nodes.truth > 0
    truth, weights = part.nodes.truth[used], part.nodes.weights[used]
    masses = truth * weights
    with np.errstate(all="ignore"):  # far from the truth, the answer is infinity
        logs, remainder = part.evaluate(z)
        ratios = np.log(truth) - (logs if used.all() else logs[:, used])
        if ball == "chi2":
            values = np.expm1(np.log1p(np.expm1(ratios) @ masses) + 2 * remainder)
        else:
            values = ratios @ masses + remainder
        if ball == "kl-v":
            v = ratios**2 @ masses + remainder * (2 + 2 * values - remainder)
            values = np.maximum(values, v)
    return np.where(np.isnan(values), np.inf, values)


@dataclass(frozen=True)
class TruthQuadrature(Quadrature):
    """Panels that follow the truth's quantiles."""

    truth: Law

    def on_line(self) -> Nodes:
        edges = np.unique(self.truth.landmarks)
        for _ in range(3):  # a panel that spans a valley between modes is much wider than the next
            widths = np.diff(edges)
            neighbours = np.maximum(np.append(widths[1:], np.inf), np.append(np.inf, widths[:-1]))
            edges = np.union1d(edges, (edges[:-1] + widths / 2)[widths > neighbours])
        points, weights = gauss_legendre(6, edges)
        return _nodes(points, weights, np.exp(self.truth.logpdf(points)[0]))

    def on_unit_axis(self, axis: Warp, cuts: Array, order: int) -> Nodes:
        marks = np.clip(axis.forward(self.truth.landmarks), 1e-7, 1 - 1e-7)
        # Extra cuts only where the truth's quantiles crowd together, as near an end or in a spike.
        crowded = np.diff(marks) < 0.5 / len(cuts)
        extra = marks[np.append(crowded, False) | np.append(False, crowded)]
        points, weights = gauss_legendre(order, np.union1d(cuts, extra))
        x = axis.inverse(points)
        densities = np.exp(self.truth.logpdf(x)[0] - axis.log_slope(x))
        return _nodes(points, weights, np.nan_to_num(densities))


def _nodes(points: Array, weights: Array, densities: Array) -> Nodes:
    return Nodes(points, weights, densities / (densities @ weights))


class HasDensity(Protocol):
    def logpdf(self, x: Array, /) -> ArrayLike: ...


@dataclass(frozen=True, init=False)
class Parametric(HoldsScipy):
    """`family(*parameters)`, each parameter with its own independent prior.

    `Parametric(stats.norm, stats.norm())` is N(θ, 1) with θ ~ N(0, 1). The family takes arrays of
    parameters and gives a SciPy distribution.
    """

    family: Callable[..., HasDensity]
    priors: tuple[ScipyDistribution, ...]

    def __init__(self, family: Callable[..., HasDensity], *priors: ScipyDistribution) -> None:
        if not callable(family) or not priors:
            raise TypeError("Give a family and its priors: Parametric(stats.norm, stats.norm()).")
        object.__setattr__(self, "family", family)
        object.__setattr__(self, "priors", tuple(Fixed(prior).distribution for prior in priors))

    def non_centred(self, quadrature: Quadrature, resolution: float) -> list[Part]:
        """The prior as a map from standard normals, one for each parameter."""
        nodes = quadrature.on_line()

        def evaluate(z: Array) -> tuple[Array, float]:
            normals = Normals(z)
            values = [draw_learnable(prior, len(z), normals)[:, None] for prior in self.priors]
            return np.asarray(self.family(*values).logpdf(nodes.points)), 0.0

        return [Part(len(self.priors), nodes, evaluate)]
