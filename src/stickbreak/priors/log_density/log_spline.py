"""A smooth log density, on an axis and between edges that are learnt."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from stickbreak.data.observations import Observations
from stickbreak.data.validation import Support
from stickbreak.distributions.base import Densities
from stickbreak.distributions.blend import Blend
from stickbreak.distributions.truncated import Truncated
from stickbreak.inference.chains import Sampling
from stickbreak.model import Fit, Prior
from stickbreak.numerics.arrays import Array
from stickbreak.priors.log_density import smoothing
from stickbreak.priors.log_density.densities import densities
from stickbreak.priors.log_density.sample import summarize
from stickbreak.priors.log_density.search import Model, Search
from stickbreak.recording.point_masses import whole_counts

NEGLIGIBLE = 0.01  # a share of the posterior
BATCH_VALUES = 600_000  # draws × nodes, made at once


@dataclass(frozen=True, repr=False)
class LogSpline(Prior):
    """log f = a few free terms + a Gaussian process, averaged over axes, edges, kinks and jumps."""

    def posterior(self, data: Observations, sampling: Sampling) -> Fit:
        return Fit(draw(find_models(data), data.support, sampling), self)


def find_models(data: Observations) -> list[Model]:
    """The shapes that were tried, best first."""
    with np.errstate(all="ignore"):  # a shape that overflows is dropped
        models = Search(summarize(data)).run()
    if not models:
        raise ValueError(
            f"No smooth density fits these data ({data.describe()}); use sb.DirichletProcess()."
        )
    return models


def chances(models: list[Model]) -> Array:
    weights = np.exp(np.array([model.score for model in models]) - models[0].score)
    weights[1:][weights[1:] < NEGLIGIBLE * weights.sum()] = 0
    return np.asarray(weights / weights.sum())


def draw(models: list[Model], support: Support, sampling: Sampling) -> Densities:
    parts = []
    for model, count in zip(models, whole_counts(chances(models) * sampling.draws), strict=True):
        batch = max(100, BATCH_VALUES // len(model.design.nodes))
        for done in range(0, count, batch):
            size = min(batch, count - done)
            with np.errstate(all="ignore"):  # a step that overflows is rejected
                theta = smoothing.draw(model.design.likelihood, model.fit, size, sampling.rng)
                parts.append(densities(model.design, theta))
    draws = Blend.of(parts, sampling.rng)
    return draws if models[0].design.sample.support == support else Truncated(draws, support)


def describe(model: Model) -> str:
    shape, design = model.shape, model.design
    digits = 4 + int(np.log10(1 + abs(design.sample.centre) / design.sample.spread / 10))
    traits = [f"an edge at {end:.{digits}g}" for end in design.ends if np.isfinite(end)]
    traits += [
        f"a {'jump' if jump else 'kink'} at {design.sample.places[place]:.{digits}g}"
        for place, jump in design.breaks
    ]
    axis = "" if shape.axis == "linear" else " on a log axis"
    return f"log-spline{axis}" + (f" (likeliest with {', '.join(traits)})" if traits else "")
