"""The default: several priors, weighed by how well each predicts values that it hasn't seen."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from stickbreak.data.cells import reduce
from stickbreak.data.landmarks import from_first_entry
from stickbreak.data.observations import Observations
from stickbreak.data.validation import WHOLE_LINE
from stickbreak.distributions.base import Densities
from stickbreak.distributions.blend import Blend
from stickbreak.distributions.warped import Warped, straight_beyond
from stickbreak.distributions.warps import Straightened, Warp
from stickbreak.inference.chains import Sampling, judge
from stickbreak.inference.diagnostics import Diagnostics
from stickbreak.model import Capabilities, Fit, Prior
from stickbreak.numerics.arrays import DECILES, Array
from stickbreak.posterior.loo import importance_loo
from stickbreak.priors.log_density import log_spline
from stickbreak.priors.log_density.search import Model, doubter
from stickbreak.recording.lattice import off_the_bounds
from stickbreak.recording.likelihood import log_likelihood
from stickbreak.recording.point_masses import whole_counts

TEMPERATURE = 1.8  # scores are noisy, so their softmax is flattened
NEGLIGIBLE = 0.02  # a weight
WARP_COST = 1.0  # for having chosen a mixture's axis from the same data
SCORED_CELLS = 400
SCORED_DRAWS = 500
LARGEST_MIXTURE = 10_000_000  # values
SIMPLE, INTRICATE = 7, 14  # effective coefficients of the best spline
AMPLE = 30_000  # with so many values, a simple spline that fits leaves a mixture nothing to gain
HOPELESS = 8.0  # in log posterior, beyond what the best spline pays for its complexity
SCOUTED = 10_000  # above so many values, one brief chain shows whether a mixture is worth running
FAR_BEHIND = 12.0  # in score
CROWDED = 45  # components: the chains of a mixture with more seldom agree
SLIGHT = 0.1  # a gain in score, per value
MISSED_DETAIL = (
    "The data have dozens of fine ripples, which the density smooths over; "
    "sb.DPMixture() follows them, slowly."
)


@dataclass(frozen=True, eq=False)
class Candidate:
    name: str
    draws: Densities
    score: float
    run: Diagnostics | None = None  # of its Markov chains, if it has any
    components: float = 0
    resume: Callable[[float], Candidate] | None = None  # runs them on, within a budget


@dataclass(frozen=True, repr=False)
class Auto(Prior):
    """A log-spline and up to two normal mixtures, weighed by their leave-one-out scores."""

    capabilities = Capabilities(automatic=True, clusters=True, tables=True)

    def posterior(self, data: Observations, sampling: Sampling) -> Fit:
        contest = _Contest(data, sampling)
        models = log_spline.find_models(data)
        field = [contest.spline(models, log_spline.describe(models[0]))]
        # A short run shows whether a mixture deserves any weight, and is often enough.
        axes = [warp for warp in _promising_axes(models) if contest.scout(warp, field[0])]
        field += [contest.mixture(warp, sampling) for warp in axes]
        field.append(contest.spline([doubter(models)], "rougher log-spline", contest.doubt))
        fit = contest.blend(field, self)
        if fit.diagnostics is None or fit.diagnostics.converged:
            return fit
        for k, weight in enumerate(contest.weights(field)):
            if weight and (run := field[k].run) and not run.converged:
                resume = field[k].resume
                assert resume is not None
                field[k] = resume(_budget(data.size))
        return contest.blend(field, self)


class _Contest:
    """Fits candidates to one sample, and scores them all on the same cells."""

    def __init__(self, data: Observations, sampling: Sampling) -> None:
        self.data, self.sampling, self.misses_detail = data, sampling, False
        # The most that goes to a spline with more detail than the data demand.
        self.doubt = float(np.clip(3 / np.sqrt(data.size), 0.06, 0.3))
        cells = reduce(off_the_bounds(data), SCORED_CELLS)
        self.rows = Observations(cells.lower, cells.upper, cells.counts)
        self.entries, self.entry_counts = cells.entries, cells.entry_counts
        self.first_entry = from_first_entry(data)[0].support[0]
        self.probes = self.rows.quantile(DECILES)

    def score(self, draws: Densities) -> float:
        draws = draws.spread(SCORED_DRAWS)
        logs = log_likelihood(draws, self.rows)
        survival = np.maximum(draws.sf(self.entries).mean(axis=0), 1e-300)
        return float(
            self.rows.counts @ importance_loo(logs)[0] - self.entry_counts @ np.log(survival)
        )

    def watched(self, draws: Densities) -> Array:
        """The density at the deciles, given that a value wasn't lost before the first entry."""
        return np.asarray(draws.pdf(self.probes) / draws.sf(self.first_entry))

    def spline(self, models: list[Model], name: str, share: float = 1.0) -> Candidate:
        sampling = replace(self.sampling.spawn(), draws=int(share * self.sampling.draws) + 1)
        draws = log_spline.draw(models, self.data.support, sampling)
        # Leaving out the value next to a learnt edge would move the edge past it, which no draw
        # shows. That costs one nat on average.
        edges = log_spline.chances(models) @ [model.shape.learnt_edges for model in models]
        return Candidate(name, draws, self.score(draws) - edges)

    def scout(self, warp: Warp | None, spline: Candidate) -> bool:
        """Whether a mixture on this axis may earn its cost."""
        if self.data.size <= SCOUTED:
            return True
        brief = self.mixture(warp, replace(self.sampling, draws=60, chains=1))
        lead = brief.score - spline.score
        if brief.components > CROWDED and lead < SLIGHT * self.data.size:
            self.misses_detail |= lead > FAR_BEHIND
            return False
        return lead > -FAR_BEHIND

    def mixture(self, warp: Warp | None, sampling: Sampling) -> Candidate:
        from stickbreak.priors.mixture.prior import DPMixture

        data = self.data
        if data.size > LARGEST_MIXTURE:
            # A sweep slows down with n. On a share of the counts, intervals are merely wider.
            counts = whole_counts(data.counts * (LARGEST_MIXTURE / data.size))
            data = replace(data, counts=counts).take(counts > 0)
        data = data if warp is None else data.warped(warp)
        sample = DPMixture().start(data, sampling.spawn(), coarse=True)

        def resume(budget: float) -> Candidate:
            fit = sample(budget)
            assert isinstance(fit.draws, Densities)
            draws = straight_beyond(fit.draws, data.extremes)
            draws = draws if warp is None else Warped(draws, warp)
            name = "normal mixture" + " on a log axis" * (warp is not None)
            score = self.score(draws) - WARP_COST * (warp is not None)
            components = fit.parameters["clusters"].mean()
            return Candidate(name, draws, score, fit.diagnostics, components, resume)

        return resume(0)

    def blend(self, field: list[Candidate], prior: Prior) -> Fit:
        sizes = whole_counts(self.weights(field) * self.sampling.draws)
        used = [(candidate, size) for candidate, size in zip(field, sizes, strict=True) if size]
        draws = Blend.of(
            [candidate.draws.spread(size) for candidate, size in used], self.sampling.rng
        )
        runs = [candidate.run for candidate, _ in used if candidate.run]
        sweeps = max((run.sweeps for run in runs), default=0)
        shares = "; ".join(f"{size / len(draws):.0%} {c.name}" for c, size in used)
        caveats = [MISSED_DETAIL] if self.misses_detail and not runs else []
        return Fit(
            draws,
            prior,
            diagnostics=judge(self.watched(draws), self.sampling, sweeps) if runs else None,
            notes=(f"Weights: {shares}.", *caveats),
        )

    def weights(self, field: list[Candidate]) -> Array:
        """A softmax of the scores, beside a share for the last candidate, the doubter."""
        scores = np.array([candidate.score for candidate in field])
        best = scores[:-1].max()
        weights = np.append(np.exp((scores[:-1] - best) / TEMPERATURE), 0)
        weights[weights < NEGLIGIBLE * weights.sum()] = 0
        # A share s of a candidate that trails by d costs s²·d, which is held to half a nat.
        doubt = min(self.doubt, np.sqrt(0.5 / max(best - scores[-1], 1)))
        doubt *= doubt > 2 * NEGLIGIBLE
        weights *= (1 - doubt) / weights.sum()
        weights[-1] = doubt
        return np.asarray(weights)


def _budget(size: int) -> int:
    """A mixture's most sweeps for each draw: fewer where sweeps are slow."""
    return 192 if size <= 3000 else 32 if size <= 300_000 else 8


def _promising_axes(models: list[Model]) -> list[Warp | None]:
    """The data's own axis and a logarithmic one, unless the splines show them to be hopeless.

    A mixture can do better than a spline on the same axis by saving on complexity, but it can't
    make a hard edge.
    """
    best = models[0]
    size, cells = best.design.sample.size, len(best.design.sample.values)
    ample = size > AMPLE and best.fit.complexity < SIMPLE
    # A handful of values shows no bumps, and a few crowded bars leave a mixture's chains stuck.
    if ample or size < 8 or (cells <= 12 and size > 500 * cells):
        return []
    floor = best.score - HOPELESS - 1.5 * best.fit.complexity
    bounded = tuple(np.isfinite(best.design.sample.support))
    own = next(
        (m for m in models if m.design.bounded == bounded and not m.shape.learnt_edges), best
    )
    # Where the spline needs many terms, its search says little about what else might fit.
    axes: list[Warp | None] = [None] if own.score > floor or best.fit.complexity > INTRICATE else []
    for model in models:
        far = all(edge is None or edge.gap is None or edge.gap >= 3 for edge in model.shape.edges)
        if model.shape.axis == "log" and model.design.bounded != bounded and far:
            if model.score > max(floor, own.score + 1):
                # Past the data the axis runs straight, or a wide component would blow up the mean.
                ends = np.where(
                    model.design.bounded, WHOLE_LINE, model.design.sample.values[[0, -1]]
                )
                axes.append(Straightened(model.design.warp, *ends.tolist()))
            break
    return axes
