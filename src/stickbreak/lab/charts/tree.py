"""The Pólya tree: a score for each split of its first levels, and one for each deeper level."""

from typing import Any

import numpy as np
from scipy import special

from stickbreak.distributions.fixed import Fixed
from stickbreak.distributions.warps import Unit
from stickbreak.lab.charts.chart import Chart, Nodes
from stickbreak.lab.charts.quantiles import log_gamma, logit_beta
from stickbreak.numerics.arrays import Array
from stickbreak.priors.trees import layout
from stickbreak.priors.trees.polya_tree import PolyaTree

FEWEST_LEVELS, MOST_LEVELS = 6, 8
EVEN = 10.0  # from this strength on, a level's splits act as lognormal noise
LEFT_OUT = 0.05  # the share of the resolution that the truth's finer detail may make up


def tree_chart(prior: PolyaTree, truth: Any, resolution: float) -> Chart | None:
    """None for uneven cuts, or for a tree too deep to list its splits and too rough to sum them."""
    if prior.anchors or prior.tails:
        return None
    base = layout.own_base(prior.base)
    strengths, axis = prior.strengths(), Unit(base, Fixed(base).support)
    for depth in range(min(len(strengths), FEWEST_LEVELS), MOST_LEVELS + 1):
        nodes = Nodes.on_unit_axis(truth, axis, np.linspace(0, 1, 2**depth + 1), 3)
        leaf, deep = (nodes.points * 2**depth).astype(int), strengths[depth:]
        masses = nodes.truth * nodes.weights
        in_leaves = np.bincount(leaf, masses)
        detail = (
            special.xlogy(masses, nodes.truth).sum()
            - special.xlogy(in_leaves, in_leaves * 2**depth).sum()
        )
        # The next level must be listed if it could follow detail of the truth that matters.
        follows = len(deep) and detail > LEFT_OUT * resolution and deep[0] < 2 / resolution
        if not follows and np.all(deep >= EVEN):
            break
    if np.any(deep < EVEN):
        return None
    # A deep level adds Σ (cell's mass)·(−½ log 4Y(1 − Y)) to KL: nearly a gamma variable.
    means = 1 / (4 * deep) + 1 / (16 * deep) / deep
    shapes = np.minimum(2.0 ** np.arange(len(deep)) / (2 * np.sum(in_leaves**2)), 1e5)

    def draw(z: Array) -> tuple[Array, Array]:
        logs = np.zeros((len(z), 1))
        for level, strength in enumerate(strengths[:depth].tolist()):
            logits = logit_beta(strength, z[:, 2**level - 1 : 2 ** (level + 1) - 1])
            left = logs + np.log(2) - np.logaddexp(0, -logits)
            logs = np.stack([left, left - logits], axis=2).reshape(len(z), -1)
        haze = np.exp(log_gamma(shapes, z[:, 2**depth - 1 :])) @ (means / shapes)
        return logs[:, leaf], haze

    return Chart(2**depth - 1 + len(deep), nodes, draw, axis.support)
