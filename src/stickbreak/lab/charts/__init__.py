"""Priors as functions of standard normal scores, which is the form that splitting needs."""

from collections.abc import Iterator
from typing import Any

from stickbreak.lab.charts.bernstein import bernstein_charts
from stickbreak.lab.charts.chart import Chart
from stickbreak.lab.charts.mixture import mixture_chart
from stickbreak.lab.charts.parametric import Parametric, parametric_chart
from stickbreak.lab.charts.series import series_chart
from stickbreak.lab.charts.tree import tree_chart
from stickbreak.priors.bernstein.prior import Bernstein
from stickbreak.priors.log_density.exponential_family import ExponentialFamily
from stickbreak.priors.mixture.prior import DPMixture
from stickbreak.priors.trees.polya_tree import PolyaTree


def charts_of(prior: Any, truth: Any, resolution: float) -> Iterator[Chart] | None:
    """The disjoint parts of a prior, or None if it can only be drawn from.

    An infinite prior is cut where what is left adds much less than `resolution` to a divergence.
    """
    if isinstance(prior, Bernstein):
        return bernstein_charts(prior, truth)
    if isinstance(prior, Parametric):
        return iter([parametric_chart(prior, truth)])
    if isinstance(prior, ExponentialFamily):
        return iter([series_chart(prior, truth, resolution)])
    if isinstance(prior, PolyaTree):
        chart = tree_chart(prior, truth, resolution)
        return None if chart is None else iter([chart])
    if isinstance(prior, DPMixture) and prior.capabilities.density:
        return iter([mixture_chart(prior, truth, resolution)])
    return None
