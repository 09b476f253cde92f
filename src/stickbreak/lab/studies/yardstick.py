"""Measure one posterior against a known truth."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from stickbreak.distances.comparing import MEASURES, each_draw
from stickbreak.distances.laws import Law, law_of
from stickbreak.distributions.average import average
from stickbreak.distributions.base import Function
from stickbreak.lab.studies.metrics import OF_DENSITIES, half_mass_centre, quantile_grid
from stickbreak.lab.studies.replicates import Measures
from stickbreak.lab.studies.truths import law_of_truth
from stickbreak.lab.theory.rates import matching_sieve
from stickbreak.numerics.arrays import Array
from stickbreak.posterior.column import Posterior

MEASURED_DRAWS = 200  # the radius varies more from sample to sample than with this many draws
CHECKED = np.linspace(0.05, 0.95, 19) + 1e-3  # the truth's quantiles, off any tree's cuts


@dataclass(frozen=True, eq=False)
class Yardstick:
    """All that a study needs to know about the truth, worked out once."""

    truth: Any
    law: Law
    distance: str
    level: float
    grid: Array
    checked: Array
    functions: Sequence[Function]
    means: Array  # of the functions
    tolerance: float

    @classmethod
    def of(
        cls,
        truth: Any,
        distance: str,
        level: float,
        functions: Sequence[Function],
        tolerance: float,
    ) -> Yardstick:
        law = law_of_truth(truth)
        functions = [functions] if callable(functions) else list(functions)
        means = np.array([law.batch.expect(f)[0] for f in functions])
        if not np.isfinite(means).all():
            raise ValueError("One of the functions has no finite mean; give bounded functions.")
        checked = np.unique(law.batch.ppf(CHECKED))
        return cls(
            truth, law, distance, level, quantile_grid(law), checked, functions, means, tolerance
        )

    def measure(self, posterior: Posterior, ball: float) -> Measures:
        draws = posterior.draws.spread(MEASURED_DRAWS)
        errors = self._errors(draws)
        # A mean over all draws costs as much as all their distances, and differs by under 1%.
        plain = posterior.fit.predictive is None and posterior.draws is posterior.fit.draws
        centre = half_mass_centre(self.grid, draws.cdf(self.grid), self.distance)
        measures = {
            "radius": np.quantile(errors, self.level, method="inverted_cdf"),
            "mean_error": self._errors(average(draws) if plain else posterior.predictive)[0],
            "half_mass_error": errors[centre],
        }
        if self.distance in OF_DENSITIES and self.law.density is self.law.batch:
            sieve = matching_sieve(posterior, getattr(self.truth, "smoothness", None))
            measures |= {} if sieve is None else {"sieve_error": self._errors(sieve)[0]}
        measures["outside_ball"] = np.mean(errors >= ball)
        if self.functions:
            gaps = abs(np.column_stack([draws.expect(f) for f in self.functions]) - self.means)
            measures["outside_weak"] = np.mean(gaps.max(axis=1) >= self.tolerance)
        return measures | self._coverage(posterior) | {"converged": posterior.diagnostics.converged}

    def _errors(self, fitted: Any) -> Array:
        return each_draw(MEASURES[self.distance], self.law, law_of(fitted), rough=True)

    def _coverage(self, posterior: Posterior) -> Measures:
        x, level = self.checked, self.level
        found = {"cdf_band": _within(self.law.batch.cdf(x), *posterior.cdf(x).band(level)).all()}
        if posterior.has_density and self.law.density is not None:
            density, true = posterior.pdf(x), np.exp(self.law.logpdf(x))
            found["pdf_band"] = _within(true, *density.band(level)).all()
            found["pdf_intervals"] = _within(true, *density.interval(level)).mean()
        return {name: float(value) for name, value in found.items()}


def _within(values: Array, low: Array, high: Array) -> Array:
    return np.asarray(np.isclose(np.clip(values, low, high), values, rtol=1e-12, atol=0))
