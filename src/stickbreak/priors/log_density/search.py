"""Find the shapes that hold nearly all the posterior, best first."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from stickbreak.numerics.arrays import Array
from stickbreak.priors.log_density import breaks, shapes, smoothing
from stickbreak.priors.log_density.design import Design
from stickbreak.priors.log_density.sample import Sample
from stickbreak.priors.log_density.shapes import Shape

WINDOW = 3.0  # in log posterior: shapes this close to the best have their neighbours tried
BUDGET = 220  # shapes with few cosines; those with many count for more
VALLEY_COST = 3.0  # a sharp peak is common, and a sharp valley is mostly two bumps in disguise
DOUBTERS_COST = 2.0  # in log evidence
DOUBTERS_TRUST = 0.7  # the power to which it raises the likelihood
MAX_TERMS = 192
FATIGUE = 1.0  # what each visit to a family takes from its priority


@dataclass(frozen=True, eq=False)
class Model:
    design: Design
    fit: smoothing.Approximation
    score: float  # log evidence + log prior

    @property
    def shape(self) -> Shape:
        return self.design.shape


class Search:
    def __init__(self, sample: Sample) -> None:
        self.sample, self.best_score, self.work = sample, -np.inf, 0.0
        self.tried: dict[Shape, Model | None] = {}

    def run(self) -> list[Model]:
        """Models, best first."""
        self._try(shapes.seeds(self.sample), None)
        # Before cosines are added to mimic a break, each kind of support is offered a real one.
        for model in self._rivals(self._ranked()):
            self._try(breaks.proposals(model.design, model.fit), model)
        expanded: set[Shape] = set()
        visits = Counter[tuple[object, ...]]()
        cosines_tuned_for = set()
        while self.work < BUDGET and (ranked := self._ranked()):
            best = ranked[0]
            if (kind := (best.shape.axis, len(best.shape.breaks))) not in cosines_tuned_for:
                cosines_tuned_for.add(kind)
                tuned = self._tune_cosines(best)
                terms, rough = tuned.shape.terms, tuned.shape.rough
                rivals = (replace(m.shape, terms=terms, rough=rough) for m in self._rivals(ranked))
                self._try(rivals, tuned)
                continue
            # A family that starts far behind may lead somewhere better, so new ones get a turn.
            head_start = WINDOW + (np.inf if len(expanded) < 5 else 3)
            waiting = [
                model
                for model in ranked
                if model.shape.outline not in expanded
                and best.score - model.score
                < (WINDOW if visits[model.shape.family] else head_start)
            ]
            if not waiting:
                break
            parent = max(waiting, key=lambda m: m.score - FATIGUE * visits[m.shape.family])
            expanded.add(parent.shape.outline)
            if not visits[parent.shape.family]:
                self._try(breaks.proposals(parent.design, parent.fit), parent)
            visits[parent.shape.family] += 1
            self._try(shapes.neighbours(self.sample, parent.shape), parent)
        return self._ranked()

    def _ranked(self) -> list[Model]:
        """Each outline once, with the cosines that suit it best."""
        models = sorted(filter(None, self.tried.values()), key=lambda model: model.score)
        return sorted({m.shape.outline: m for m in models}.values(), key=lambda m: -m.score)

    def _rivals(self, ranked: list[Model]) -> list[Model]:
        """The best few models that differ in their axis or in which ends have an edge."""
        rivals = {(m.shape.axis, m.design.bounded): m for m in reversed(ranked)}
        return sorted(rivals.values(), key=lambda model: -model.score)[:6]

    def _tune_cosines(self, model: Model) -> Model:
        """Add cosines while they help, and try the other rate at which their amplitudes fall."""
        while model.fit.chances[0] < 0.2:
            shape = model.shape
            options = [replace(shape, rough=not shape.rough)]
            if 2 * shape.terms <= min(8 * self.sample.size**0.2 + 4, MAX_TERMS):
                options += [replace(shape, terms=2 * shape.terms, rough=r) for r in (False, True)]
            best = max(self._try(options, model), key=lambda m: m.score, default=model)
            if best.score < model.score + 0.3:
                break
            model = best
        return model

    def _try(self, candidates: Iterable[Shape], parent: Model | None) -> list[Model]:
        found = []
        for shape in candidates:
            if shape not in self.tried:
                if (log_prior := shapes.log_prior(self.sample, shape)) == -np.inf:
                    continue
                self.tried[shape] = self.fit(shape, log_prior, parent)
            found.append(self.tried[shape])
        for model in filter(None, self.tried.values()):
            if model.score < self.best_score - WINDOW:
                model.design.release()
        return list(filter(None, found))

    def fit(self, shape: Shape, log_prior: float, parent: Model | None) -> Model | None:
        design = Design(self.sample, shape)
        self.work += 0.9 + (shape.terms / 36) ** 2
        amplitude = 12 if parent is None else parent.fit.amplitude
        start = _start(design, parent, amplitude)
        fit = smoothing.approximate(design.likelihood, design.profile, start, amplitude)
        if fit is None or not np.isfinite(fit.log_evidence):
            return None
        score = fit.log_evidence + log_prior - VALLEY_COST * design.valleys(fit.mode)
        # A density that hides between the nodes would seem to fit far too well.
        if score > self.best_score - WINDOW and not design.is_resolved(fit.mode):
            return None
        self.best_score = max(self.best_score, score)
        return Model(design, fit, score)


def doubter(models: list[Model]) -> Model:
    """A good model with as much fine detail as the data can't rule out, and a wider posterior.

    A posterior that smooths just enough to predict best has a bias as large as its spread, so its
    intervals alone hold the truth too seldom.
    """
    # Loose cosines would leave a power tail's index loose too: prefer a plain axis, or fade it.
    close = [m for m in models if m.score > models[0].score - WINDOW and m.shape.axis == "linear"]
    model = (close or models)[0]
    terms = max(model.shape.terms, 24 if model.design.sample.size < 800 else 48)
    finer = replace(model.shape, terms=terms, rough=True, fading=5.0)
    sample = model.design.sample
    points, intervals = (
        DOUBTERS_TRUST * sample.point_counts,
        DOUBTERS_TRUST * sample.interval_counts,
    )
    sample = replace(sample, point_counts=points, interval_counts=intervals)
    with np.errstate(all="ignore"):
        model = Search(sample).fit(finer, 0.0, model) or model
    chances = model.fit.chances
    level = np.flatnonzero(chances >= chances[1:].max() * np.exp(-DOUBTERS_COST))[-1]
    return replace(model, fit=replace(model.fit, chances=np.eye(len(chances))[level]))


def _start(design: Design, parent: Model | None, amplitude: int) -> Array:
    """Coefficients that mimic the parent's density, or else a Cauchy-like one, by least squares."""
    likelihood, sample = design.likelihood, design.sample
    x = design.warp.inverse(design.nodes)
    if parent is None:
        target = -2 * np.log1p(((x - sample.centre) / sample.spread) ** 2)
    else:
        old = parent.design
        at = old.warp.inverse(old.nodes)
        logs = old.likelihood.features @ parent.fit.mode + old.likelihood.log_weights
        logs += old.warp.log_slope(at) - np.log(np.repeat(np.diff(old.cuts), 2))
        usable = np.isfinite(logs)
        target = np.interp(x, at[usable], logs[usable])
    target += np.log(np.repeat(np.diff(design.cuts), 2)) - design.warp.log_slope(x)
    weights = np.exp(target - target.max())
    weights *= sample.size / weights.sum()
    response = np.where(weights > 0, target - likelihood.log_weights, 0)
    centred = likelihood.features - weights @ likelihood.features / sample.size
    ridge = np.append(
        np.ones(design.free), (smoothing.AMPLITUDES[amplitude] * design.profile) ** -2
    )
    theta = np.linalg.solve(
        (centred.T * weights) @ centred + np.diag(ridge), (weights * response) @ centred
    )
    trials = theta[:, None] * [1, 0.5, 0]
    return np.asarray(
        trials[:, np.nan_to_num(likelihood.evaluate(trials)[0], nan=-np.inf).argmax()]
    )
