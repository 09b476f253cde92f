"""A prior's densities at fixed nodes, and their divergences from the truth."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial import legendre

from stickbreak.distances.laws import law_of
from stickbreak.distributions.warps import Warp
from stickbreak.numerics.arrays import Array

BALLS = ("kl", "kl-v", "chi2")


@dataclass(frozen=True, eq=False)
class Nodes:
    """Gauss nodes and weights, and the truth's density there, scaled to have mass one."""

    points: Array
    weights: Array
    truth: Array

    @classmethod
    def between(cls, edges: Array, density: Callable[[Array], Array], order: int) -> Nodes:
        roots, weights = legendre.leggauss(order)
        halves = np.diff(edges)[:, None] / 2
        points, weights = (
            (edges[:-1, None] + halves * (1 + roots)).ravel(),
            (halves * weights).ravel(),
        )
        heights = density(points)
        return cls(points, weights, heights / (heights @ weights))

    @classmethod
    def under(cls, truth: Any) -> Nodes:
        """Nodes that follow the truth, on its own axis."""
        law = law_of(truth)
        edges = np.unique(law.landmarks)
        for _ in range(3):  # a panel that spans a valley between modes is much wider than the next
            widths = np.diff(edges)
            neighbours = np.maximum(np.append(widths[1:], np.inf), np.append(np.inf, widths[:-1]))
            edges = np.union1d(edges, (edges[:-1] + widths / 2)[widths > neighbours])
        return cls.between(edges, lambda x: np.exp(law.logpdf(x))[0], 6)

    @classmethod
    def on_unit_axis(cls, truth: Any, axis: Warp, cuts: Array, order: int) -> Nodes:
        """Nodes between these cuts of [0, 1], for the law of axis.forward(X)."""
        law = law_of(truth)

        def density(u: Array) -> Array:
            x = axis.inverse(u)
            return np.asarray(np.nan_to_num(np.exp(law.logpdf(x)[0] - axis.log_slope(x))))

        marks = axis.forward(law.landmarks)
        # Extra cuts only where the truth's quantiles crowd together, as near an end or in a spike.
        crowded = np.diff(np.clip(marks, 1e-7, 1 - 1e-7)) < 0.5 / len(cuts)
        extra = np.clip(
            marks[np.append(crowded, False) | np.append(False, crowded)], 1e-7, 1 - 1e-7
        )
        return cls.between(np.union1d(cuts, extra), density, order)

    def normalised(self, logs: Array) -> Array:
        """Log densities with mass one under this rule, which keeps small divergences precise."""
        logs = logs - logs.max(axis=1, keepdims=True)
        return np.asarray(logs - np.log(np.exp(logs) @ self.weights)[:, None])


@dataclass(frozen=True, eq=False)
class Chart:
    """`draw` maps scores (draws, dimension) to log densities (draws, nodes) and a haze.

    The haze is the KL divergence added by detail that is too fine for the nodes, which acts as
    independent lognormal noise of mean one.
    """

    dimension: int
    nodes: Nodes
    draw: Callable[[Array], tuple[Array, Array | float]]
    support: tuple[float, float] = (-np.inf, np.inf)
    chance: float = 1.0  # of this part of the prior

    def score(self, ball: str, z: Array) -> Array:
        """KL, max(KL, V) or χ² for each row of scores."""
        used = self.nodes.truth > 0
        truth, masses = self.nodes.truth[used], (self.nodes.truth * self.nodes.weights)[used]
        with np.errstate(all="ignore"):  # far from the truth, the answer is infinity
            logs, haze = self.draw(z)
            ratios = np.log(truth) - (logs if used.all() else logs[:, used])
            if ball == "chi2":
                scores = np.expm1(np.log1p(np.expm1(ratios) @ masses) + 2 * haze)
            else:
                scores = ratios @ masses + haze
            if ball == "kl-v":
                scores = np.maximum(scores, ratios**2 @ masses + haze * (2 + 2 * scores - haze))
        return np.where(np.isnan(scores), np.inf, scores)
