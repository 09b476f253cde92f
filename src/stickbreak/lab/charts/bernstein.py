"""The Bernstein prior: a score for each gamma variable, the concentration and the order."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import special

from stickbreak.distributions.warps import Unit
from stickbreak.lab.charts.chart import Chart, Nodes
from stickbreak.lab.charts.quantiles import at_scores, log_gamma
from stickbreak.numerics.arrays import Array, arcsine_grid
from stickbreak.priors import base_measure
from stickbreak.priors.bernstein import prior as bernstein
from stickbreak.priors.bernstein.draws import BernsteinDensities

BLOCK = 1.3  # a change of order moves all weights, so chains travel only between similar orders


def bernstein_charts(prior: bernstein.Bernstein, truth: Any) -> Iterator[Chart]:
    """A chart for each block of orders, from the lowest up."""
    prior, placed = prior.with_hyperpriors(), base_measure.own_axis(prior)
    chances = bernstein.order_chances(prior.order)
    orders = np.flatnonzero(chances)
    blocks = np.floor(np.log(orders) / np.log(BLOCK))
    for block in np.split(orders, np.flatnonzero(np.diff(blocks)) + 1):
        yield _chart(block, chances[block], prior.concentration, placed, truth)


def _chart(orders: Array, chances: Array, concentration: Any, placed: Unit, truth: Any) -> Chart:
    axis, largest = bernstein.polynomial_axis(placed), int(orders[-1])
    # A polynomial can come close to zero at either end, so the panels narrow there.
    cuts = arcsine_grid(12 + int(2 * np.sqrt(largest)))
    nodes = Nodes.on_unit_axis(truth, axis, cuts, 5)
    limits = special.ndtri(np.cumsum(chances)[:-1] / chances.sum())

    @functools.cache
    def parts(order: int) -> tuple[Array, Array]:
        masses = np.diff(placed.forward(axis.inverse(np.arange(order + 1) / order)))
        return masses, BernsteinDensities(np.eye(order), np.full(order, order)).pdf(nodes.points)

    def draw(z: Array) -> tuple[Array, float]:
        chosen, total = (
            orders[np.searchsorted(limits, z[:, -1])],
            at_scores(concentration, z[:, -2]),
        )
        densities = np.empty((len(z), len(nodes.points)))
        for order in np.unique(chosen).tolist():
            rows, (masses, betas) = chosen == order, parts(order)
            logs = log_gamma(total[rows, None] * masses, z[rows, :order])
            densities[rows] = special.softmax(np.where(masses > 0, logs, -np.inf), axis=1) @ betas
        return np.log(densities / (densities @ nodes.weights)[:, None]), 0.0

    return Chart(largest + 2, nodes, draw, axis.support, float(chances.sum()))
