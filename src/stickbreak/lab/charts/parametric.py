"""A prior on a few parameters, such as N(θ, 1) with θ ~ N(0, 1)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from stickbreak.distributions.fixed import Fixed
from stickbreak.lab.charts.chart import Chart, Nodes
from stickbreak.lab.charts.quantiles import at_scores
from stickbreak.numerics.arrays import Array


@dataclass(frozen=True, init=False)
class Parametric:
    """`family(*parameters)`, each parameter with its own independent prior.

    `Parametric(stats.norm, stats.norm())` is N(θ, 1) with θ ~ N(0, 1). The family takes arrays of
    parameters and gives a SciPy distribution.
    """

    family: Callable[..., Any]
    priors: tuple[Any, ...]

    def __init__(self, family: Callable[..., Any], *priors: Any) -> None:
        if not callable(family) or not priors:
            raise TypeError("Give a family and its priors: Parametric(stats.norm, stats.norm()).")
        object.__setattr__(self, "family", family)
        object.__setattr__(self, "priors", tuple(Fixed(prior).distribution for prior in priors))


def parametric_chart(prior: Parametric, truth: Any) -> Chart:
    nodes = Nodes.under(truth)

    def draw(z: Array) -> tuple[Array, float]:
        values = (at_scores(law, row)[:, None] for law, row in zip(prior.priors, z.T, strict=True))
        return np.asarray(prior.family(*values).logpdf(nodes.points)), 0.0

    return Chart(len(prior.priors), nodes, draw)
