"""The default: several priors, weighed by how well each predicts values that it hasn't seen.

The candidates are a log-spline and up to two normal mixtures. Each is scored by leave-one-out
cross-validation, and `weights` turns the scores into shares of the draws: pseudo-Bayesian model
averaging (Geisser and Eddy, 1979, JASA). An undersmoothed log-spline gets a share of its own.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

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
from stickbreak.priors.log_density.search import FittedShape, undersmoothed
from stickbreak.recording.lattice import off_the_bounds
from stickbreak.recording.likelihood import Likelihood, log_terms
from stickbreak.recording.point_masses import whole_counts

# The weights
TEMPERATURE = 1.8  # scores are noisy, so their softmax is flattened
NEGLIGIBLE = 0.02  # a weight
WARP_COST = 1.0  # for having chosen a mixture's axis from the same data
SCORED_CELLS = 400
SCORED_DRAWS = 500

# Which mixtures are worth running
LARGEST_MIXTURE = 10_000_000  # values
SIMPLE, INTRICATE = 7, 14  # effective terms of the best spline
AMPLE = 30_000  # with so many values, a simple spline that fits leaves a mixture nothing to gain
HOPELESS = 8.0  # in log posterior, beyond what the best spline pays for its terms
PILOT_SIZE = 10_000  # above so many values, a pilot run shows whether a mixture is worth running
FAR_BEHIND = 12.0  # in score
CROWDED = 45  # components: the chains of a mixture with more seldom agree
SLIGHT = 0.1  # a gain in score, per value
MISSED_DETAIL = (
    "The data have dozens of fine ripples, which the density smooths over; "
    "sb.DPMixture() follows them, slowly."
)


@dataclass(frozen=True, repr=False)
class Auto(Prior):
    """A log-spline and up to two normal mixtures, weighed by their leave-one-out scores."""

    capabilities = Capabilities(automatic=True, clusters=True, tables=True)

    def posterior(self, data: Observations, sampling: Sampling) -> Fit:
        fitter = CandidateFitter(data, sampling)
        shapes = log_spline.find_models(data)
        spline = fitter.spline(shapes, log_spline.describe(shapes[0]))
        axes, misses_detail = _after_pilot_runs(_promising_axes(shapes), fitter, spline)
        # A short run shows whether a mixture deserves any weight, and is often enough.
        mixtures = [fitter.mixture(axis, sampling) for axis in axes]
        rough = fitter.spline([undersmoothed(shapes)], "rougher log-spline", rough_share(data.size))

        candidates = [spline, *mixtures, rough]
        draws, diagnostics, used = fitter.blend(candidates)
        if not diagnostics.converged:
            candidates = [c.run_on(_budget(data.size)) if c in used else c for c in candidates]
            draws, diagnostics, used = fitter.blend(candidates)

        shares = "; ".join(f"{size / len(draws):.0%} {c.name}" for c, size in used.items())
        notes = [f"Weights: {shares}."]
        if misses_detail and diagnostics.resampled:
            notes.append(MISSED_DETAIL)
        return Fit(draws, self, diagnostics=diagnostics, notes=tuple(notes))


def weights(scores: Sequence[float], rough_score: float, size: int) -> Array:
    """The shares of candidates with these leave-one-out scores, and last the rough spline's."""
    shares = special.softmax(np.array(scores) / TEMPERATURE)
    shares[shares < NEGLIGIBLE] = 0
    # A share s of a candidate that trails by d costs s²·d, which is held to half a nat.
    deficit = max(max(scores) - rough_score, 1)
    rough = min(rough_share(size), np.sqrt(0.5 / deficit))
    if rough <= 2 * NEGLIGIBLE:
        rough = 0
    return np.append((1 - rough) * shares / shares.sum(), rough)


def rough_share(size: int) -> float:
    """The most that goes to a spline with more detail than so many values demand."""
    return float(np.clip(3 / np.sqrt(size), 0.06, 0.3))


@dataclass(frozen=True, eq=False)
class Candidate:
    name: str
    draws: Densities
    score: float  # leave-one-out log score
    diagnostics: Diagnostics
    components: float = 0  # a mixture's mean number of them
    resume: Callable[[float], Candidate] | None = None  # runs a mixture's chains on

    def run_on(self, budget: float) -> Candidate:
        """The same candidate, after its chains converge or reach `budget` sweeps for each draw."""
        return self if self.resume is None or self.diagnostics.converged else self.resume(budget)


class CandidateFitter:
    """Fits candidates to one sample, scores them all on the same cells, and blends them."""

    def __init__(self, data: Observations, sampling: Sampling) -> None:
        self.data, self.sampling = data, sampling
        cells = reduce(off_the_bounds(data), SCORED_CELLS)
        self.rows = Likelihood.of_cells(cells)
        self.deciles = Observations(cells.lower, cells.upper, cells.counts).quantile(DECILES)
        self.first_entry = from_first_entry(data)[0].support[0]

    def score(self, draws: Densities) -> float:
        """The sum of the rows' leave-one-out log predictive densities."""
        draws, rows, seen = draws.spread(SCORED_DRAWS), self.rows, self.rows.seen
        lower, upper = (np.append(rows.points, end[:seen]) for end in (rows.lower, rows.upper))
        left_out = importance_loo(log_terms(draws, lower, upper))[0]
        windows = np.maximum(draws.mass(rows.lower[seen:], rows.upper[seen:]).mean(axis=0), 1e-300)
        counts = np.append(rows.point_counts, rows.counts)
        return float(counts @ np.append(left_out, np.log(windows)))

    def spline(self, shapes: list[FittedShape], name: str, share: float = 1.0) -> Candidate:
        sampling = replace(self.sampling.spawn(), draws=int(share * self.sampling.draws) + 1)
        draws, diagnostics = log_spline.draw(shapes, self.data.support, sampling)
        # Leaving out the value next to a learnt edge would move the edge past it, which no draw
        # shows. That costs one nat on average.
        edges = log_spline.chances(shapes) @ [each.shape.learnt_edges for each in shapes]
        return Candidate(name, draws, self.score(draws) - edges, diagnostics)

    def mixture(self, warp: Warp | None, sampling: Sampling) -> Candidate:
        """A normal mixture on the data's axis or a warped one, after its shortest run."""
        from stickbreak.priors.mixture.prior import DPMixture

        data, name, cost = self.data, "normal mixture", 0.0
        if data.size > LARGEST_MIXTURE:
            # A sweep slows down with n. On a share of the counts, intervals are merely wider.
            counts = whole_counts(data.counts * (LARGEST_MIXTURE / data.size))
            data = replace(data, counts=counts).take(counts > 0)
        if warp is not None:
            data, name, cost = data.warped(warp), "normal mixture on a log axis", WARP_COST
        run = DPMixture().start(data, sampling.spawn(), coarse=True)

        def resume(budget: float) -> Candidate:
            fit = run(budget)
            assert isinstance(fit.draws, Densities)
            assert fit.diagnostics is not None
            draws = straight_beyond(fit.draws, data.extremes)
            draws = draws if warp is None else Warped(draws, warp)
            score, components = self.score(draws) - cost, fit.parameters["clusters"].mean()
            return Candidate(name, draws, score, fit.diagnostics, components, resume)

        return resume(0)

    def blend(
        self, candidates: list[Candidate]
    ) -> tuple[Densities, Diagnostics, dict[Candidate, int]]:
        """Draws in proportion to the weights, their diagnostics, and how many each one gave."""
        *scores, rough_score = (candidate.score for candidate in candidates)
        sizes = whole_counts(weights(scores, rough_score, self.data.size) * self.sampling.draws)
        used = {c: size for c, size in zip(candidates, sizes.tolist(), strict=True) if size}
        draws = Blend.of([c.draws.spread(size) for c, size in used.items()], self.sampling.rng)

        # Chains are judged below, on the blend. That can't see a spline's repeats, which lie apart.
        effective = [
            size * (c.diagnostics.ess / len(c.draws) if c.diagnostics.resampled else 1)
            for c, size in used.items()
        ]
        diagnostics = Diagnostics.of_resampling(list(used.values()), effective)
        if sweeps := max(c.diagnostics.sweeps for c in used):
            # The density is watched given that a value wasn't lost before the first entry.
            watched = draws.pdf(self.deciles) / draws.sf(self.first_entry)
            chains = judge(watched, self.sampling, sweeps)
            ess = float(np.minimum(chains.ess, diagnostics.ess))
            diagnostics = replace(
                chains, ess=ess, converged=chains.converged and diagnostics.converged
            )
        return draws, diagnostics, used


def _budget(size: int) -> int:
    """A mixture's most sweeps for each draw: fewer where sweeps are slow."""
    return 192 if size <= 3000 else 32 if size <= 300_000 else 8


def _promising_axes(shapes: list[FittedShape]) -> list[Warp | None]:
    """The data's own axis and a logarithmic one, unless the splines show them to be hopeless.

    A mixture can do better than a spline on the same axis by saving on terms, but it can't make a
    hard edge.
    """
    best = shapes[0]
    sample, terms = best.design.sample, best.fit.effective_terms
    size, cells = sample.size, len(sample.values)
    # A handful of values shows no bumps, and a few crowded bars leave a mixture's chains stuck.
    if (size > AMPLE and terms < SIMPLE) or size < 8 or (cells <= 12 and size > 500 * cells):
        return []
    floor = best.log_posterior - HOPELESS - 1.5 * terms
    bounded = tuple(np.isfinite(sample.support))
    plain = (
        each for each in shapes if each.design.bounded == bounded and not each.shape.learnt_edges
    )
    own = next(plain, best).log_posterior
    # Where the spline needs many terms, its search says little about what else might fit.
    axes: list[Warp | None] = [None] if own > floor or terms > INTRICATE else []
    for each in shapes:
        far = all(edge is None or edge.gap is None or edge.gap >= 3 for edge in each.shape.edges)
        if each.shape.axis == "log" and each.design.bounded != bounded and far:
            if each.log_posterior > max(floor, own + 1):
                # Past the data the axis runs straight, or a wide component would blow up the mean.
                ends = np.where(each.design.bounded, WHOLE_LINE, sample.values[[0, -1]])
                axes.append(Straightened(each.design.warp, *ends.tolist()))
            break
    return axes


def _after_pilot_runs(
    axes: list[Warp | None], fitter: CandidateFitter, spline: Candidate
) -> tuple[list[Warp | None], bool]:
    """The axes on which a mixture may earn its cost, and whether one that won't saw more detail."""
    size = fitter.data.size
    if size <= PILOT_SIZE:
        return axes, False
    kept, misses_detail = [], False
    for axis in axes:
        pilot = fitter.mixture(axis, replace(fitter.sampling, draws=60, chains=1))
        lead = pilot.score - spline.score
        if pilot.components > CROWDED and lead < SLIGHT * size:
            misses_detail |= lead > FAR_BEHIND
        elif lead > -FAR_BEHIND:
            kept.append(axis)
    return kept, misses_detail
