"""The non-centred parameterisation: a prior as a map from standard normals to a drawn density.

This is the form in which the lab follows a prior's mass into balls that plain draws never reach.
A prior that has it defines `non_centred`, from the same code as its `draw`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np
from scipy import special

from stickbreak.data.validation import WHOLE_LINE, Support
from stickbreak.distributions.fixed import Fixed, is_scipy
from stickbreak.distributions.warps import Warp
from stickbreak.inference.hyperpriors import SMALLEST, Learnable
from stickbreak.numerics.arrays import Array
from stickbreak.numerics.normals import Variates


@runtime_checkable
class NonCentred(Protocol):
    def non_centred(self, quadrature: Quadrature, resolution: float) -> Iterable[Part] | None:
        """The prior's disjoint parts, from the simplest up; None if it can only be drawn from.

        An infinite prior is cut where the rest adds much less than `resolution` to a divergence.
        """


class Quadrature(Protocol):
    """Places nodes that suit the truth, on the axis that a prior asks for."""

    def on_line(self) -> Nodes:
        """On the data's own axis."""

    def on_unit_axis(self, axis: Warp, cuts: Array, order: int) -> Nodes:
        """`order` nodes between each two cuts of [0, 1], for the law of axis.forward(X)."""


@dataclass(frozen=True, eq=False)
class Nodes:
    """Gauss nodes and weights, and the truth's density there, scaled to have mass one."""

    points: Array
    weights: Array
    truth: Array

    def normalised(self, logs: Array) -> Array:
        """Log densities with mass one under this rule, which keeps small divergences precise."""
        logs = logs - logs.max(axis=1, keepdims=True)
        return np.asarray(logs - np.log(np.exp(logs) @ self.weights)[:, None])


@dataclass(frozen=True, eq=False)
class Part:
    """`evaluate` maps normals (draws, dimension) to log densities (draws, nodes) and a remainder.

    The truncation remainder is the KL divergence that the detail left out adds to each draw. That
    detail is too fine for the nodes, and acts as independent lognormal noise of mean one.
    """

    dimension: int
    nodes: Nodes
    evaluate: Callable[[Array], tuple[Array, Array | float]]
    support: Support = WHOLE_LINE
    chance: float = 1.0  # of this part of the prior


def draw_learnable(value: Learnable, size: int, rng: Variates) -> Array:
    """Draws of a hyperprior, from one normal each; or a fixed number, which takes none."""
    if not is_scipy(value):
        return np.full(size, value, float)
    law, z = Fixed(value), rng.standard_normal(size)
    tail, draws = special.ndtr(-abs(z)), np.empty(size)
    draws[z < 0], draws[z >= 0] = law.ppf(tail[z < 0])[0], law.isf(tail[z >= 0])
    if draws.min() >= SMALLEST or law.support[0] < 0 or law.is_discrete:
        return draws
    # A vague hyperprior's lowest quantiles underflow. The floor is relative, as values have units.
    return np.asarray(np.maximum(draws, SMALLEST * law.isf(np.array(1e-9))))
