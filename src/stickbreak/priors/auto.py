"""The default: several priors, weighed by how well each predicts values that it hasn't seen."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from stickbreak.arrays import Array
from stickbreak.data.atoms import whole_counts
from stickbreak.data.cells import reduce
from stickbreak.data.observations import Observations
from stickbreak.diagnostics import Diagnostics
from stickbreak.distributions.base import Densities
from stickbreak.distributions.blend import Blend
from stickbreak.distributions.warped import Warped
from stickbreak.distributions.warps import Warp
from stickbreak.likelihood import importance_loo, log_likelihood
from stickbreak.model import Fit, Prior
from stickbreak.priors import log_spline
from stickbreak.priors.dp_mixture import DPMixture
from stickbreak.priors.log_spline.search import Model
from stickbreak.sampling import Sampling

TEMPERATURE = 1.5
EDGE_COST = 1.0
NEGLIGIBLE = 0.01
SCORED_DRAWS = 500


@dataclass(frozen=True, eq=False)
class Candidate:
    name: str
    draws: Densities
    scores: Array
    diagnostics: Diagnostics | None = None
    fit: Fit | None = None


@dataclass(frozen=True, repr=False)
class Auto(Prior):
    finds_atoms = True

    def posterior(self, data: Observations, sampling: Sampling) -> Fit:
        candidates, counts, edges = self.candidates(data, sampling)
        totals = np.array([counts @ c.scores for c in candidates])
        totals[0] -= EDGE_COST * edges
        weights = np.exp((totals - totals.max()) / TEMPERATURE)
        weights[weights < NEGLIGIBLE * weights.sum()] = 0
        sizes = whole_counts(weights / weights.sum() * sampling.draws)
        used = [(c, size) for c, size in zip(candidates, sizes, strict=True) if size]
        draws = Blend.of([c.draws.spread(size) for c, size in used], sampling.rng)
        shares = ", ".join(f"{size / sampling.draws:.0%} {c.name}" for c, size in used)
        verdicts = [c.diagnostics for c, _ in used if c.diagnostics]
        worst = min(verdicts, key=lambda v: (v.converged, v.ess), default=None)
        return Fit(
            draws,
            self,
            diagnostics=worst,
            notes=(f"Weights: {shares}.",),
            mixture=candidates[1].fit,
        )

    def candidates(self, data, sampling):
        cells = reduce(data, 400)
        rows = Observations(
            np.append(cells.lower, cells.entries),
            np.append(cells.upper, np.full(len(cells.entries), np.inf)),
            np.append(cells.counts, -cells.entry_counts),
        )

        def score(draws: Densities) -> Array:
            return importance_loo(log_likelihood(draws.spread(SCORED_DRAWS), rows))[0]

        models = log_spline.find_models(data)
        spline = log_spline.draw(models, sampling.spawn())
        found = [Candidate("log-spline", spline, score(spline))]
        edges = sum(
            w * sum(e is not None and e.gap is not None for e in m.shape.edges)
            for m, w in zip(models, log_spline.chances(models))
        )
        for warp in (None, _second_axis(models)):
            fit = DPMixture().posterior(
                data if warp is None else data.warped(warp), sampling.spawn()
            )
            draws = fit.draws if warp is None else Warped(fit.draws, warp)
            found.append(Candidate("normal mixture", draws, score(draws), fit.diagnostics, fit))
        return found, rows.counts, edges


def _second_axis(models: list[Model]) -> Warp:
    """The best logarithmic axis that doesn't hinge on where exactly an edge lies."""
    steady = (
        m
        for m in models
        if m.shape.axis == "log" and all(e is None or e.gap is None for e in m.shape.edges)
    )
    return next(steady, models[0]).design.warp
