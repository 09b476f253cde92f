"""The exponential family: a score for each coefficient, and for each learnt hyperparameter."""

from typing import Any

import numpy as np

from stickbreak.distributions.fixed import is_scipy
from stickbreak.lab.charts.chart import Chart, Nodes
from stickbreak.lab.charts.quantiles import at_scores
from stickbreak.numerics.arrays import Array
from stickbreak.priors import base_measure
from stickbreak.priors.log_density import bases
from stickbreak.priors.log_density.exponential_family import ExponentialFamily

LEFT_OUT = 0.03  # the share of the resolution that may come from terms that count as haze
MOST_TERMS = 128


def series_chart(prior: ExponentialFamily, truth: Any, resolution: float) -> Chart:
    prior, axis = prior.with_hyperpriors(), base_measure.own_axis(prior)
    all_terms = prior.first_terms(np.inf)
    learnt = int(is_scipy(prior.amplitude) or is_scipy(prior.smoothness)) * 2
    given = None if prior.scales is None else prior.given_scales(all_terms)[None]
    frequencies = bases.frequencies(prior.basis, all_terms)

    def scales(z: Array) -> Array:
        if given is not None:
            return given
        z = z if learnt else np.zeros((1, 2))
        decay = at_scores(prior.smoothness, z[:, -1])[:, None] + 0.5
        return np.asarray(at_scores(prior.amplitude, z[:, -2])[:, None] * frequencies**-decay)

    beyond = np.cumsum(scales(np.zeros((1, 2)))[0, ::-1] ** 2 / 2)[::-1]
    needed = np.count_nonzero(beyond > LEFT_OUT * resolution)
    terms = int(min(max(needed, 24 if learnt else 12), MOST_TERMS, all_terms))
    nodes = Nodes.on_unit_axis(truth, axis, bases.grid(prior.basis, 1, max(16, terms // 2)), 5)
    design = bases.design(prior.basis, nodes.points, terms).T

    def draw(z: Array) -> tuple[Array, Array]:
        sigma = scales(z)
        logs = nodes.normalised((sigma[:, :terms] * z[:, :terms]) @ design)
        return logs, np.sum(sigma[:, terms:] ** 2, axis=1) / 2

    return Chart(terms + learnt, nodes, draw, axis.support)
