"""Does a posterior find the truth, how fast, and do its bands hold?"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from stickbreak.arrays import Array, Seed
from stickbreak.data.validation import check_level
from stickbreak.distances.laws import Law
from stickbreak.distributions.average import average
from stickbreak.distributions.base import Function
from stickbreak.fitting import fit
from stickbreak.lab.metrics import (
    OF_DENSITIES,
    evenly,
    half_mass_centre,
    metric,
    metric_name,
    quantile_grid,
)
from stickbreak.lab.replicates import Location, Measures, check_sizes, run_replicates
from stickbreak.lab.results import check_positive
from stickbreak.lab.study import Study, Theory
from stickbreak.lab.theory import matching_sieve, theoretical_rate
from stickbreak.lab.truths import law_of_truth, sample
from stickbreak.lab.wording import name_of
from stickbreak.model import Prior
from stickbreak.posterior import Posterior

MEASURED_DRAWS = 200  # the radius varies more from sample to sample than with this many draws
CHECKED = np.linspace(0.05, 0.95, 19) + 1e-3  # the truth's quantiles, off any tree's cuts


def contraction(
    prior: Prior | Callable[[int], Prior],
    truth: Any,
    *,
    sizes: Sequence[int] = (100, 1000, 10_000),
    replicates: int = 10,
    distance: Any = None,
    level: float = 0.95,
    ball: float | Callable[[int], float] = 0.1,
    functions: Sequence[Function] = (),
    tolerance: float = 0.05,
    theory: Theory | float | None = None,
    rng: Seed = None,
    executor: Executor | None = None,
    checkpoint: Location | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Study:
    """Fit samples of each size from a known truth, and measure how far the posteriors are from it.

    Parameters
    ----------
    prior : a prior, or a function of n that gives one.
    truth : a SciPy distribution, a predictive, or `smooth_truth(s)`.
    distance : a metric of `sb.distances`, or its name. By default Hellinger, and Kolmogorov for a
        prior without densities.
    level : the posterior mass within the radius, and the level of the bands.
    ball : the radius of the ball whose outside is weighed, or a function of n that gives it.
    functions, tolerance : the weak neighbourhood in which each of these bounded functions has a
        mean within `tolerance` of the truth's.
    theory : the rate to compare with, or its exponent. By default the known one, if any.
    executor : any `concurrent.futures` executor. The results for a seed don't depend on it.
    checkpoint : a file that keeps finished replicates, and from which the study resumes.
    options : passed to `fit`. A prior with no base of its own is told the truth's support.
    """
    check_level(level)
    priors = {n: prior_for(prior, n) for n in check_sizes(sizes)}
    last = priors[max(priors)]
    name = distance_for(distance, last)
    yardstick = Yardstick.of(truth, name, level, functions, check_positive(tolerance, "tolerance"))
    balls = {n: check_positive(ball(n) if callable(ball) else ball, "ball") for n in priors}
    if isinstance(theory, int | float):
        theory = Theory(check_positive(theory, "theory"))
    theory = theory or theoretical_rate(last, truth, name)
    subject = name_of(prior) if prior is last else f"{type(last).__name__} (varying with n)"
    title = f"{subject} on {name_of(truth)}"
    measures, seed = run_replicates(
        {n: partial(_replicate, yardstick, priors[n], balls[n], options, n) for n in priors},
        replicates,
        f"{title}, {name}, level {level}, ball {name_of(ball)}, {name_of(options)}",
        rng=rng,
        executor=executor,
        checkpoint=checkpoint,
        progress=progress,
    )
    return Study(title, name, np.array(list(priors)), measures, seed, theory)


def prior_for(prior: Any, n: int) -> Prior:
    chosen = prior(n) if callable(prior) and not isinstance(prior, type) else prior
    if not isinstance(chosen, Prior):
        raise TypeError(
            f"prior is {name_of(chosen)}; give one such as sb.PolyaTree(), or a function of n."
        )
    return chosen


def distance_for(distance: Any, *priors: Prior) -> str:
    dense = all(prior.has_density for prior in priors)
    return metric_name(distance or ("hellinger" if dense else "kolmogorov"))


def fit_sample(
    x: Array, prior: Prior, truth: Law, options: dict[str, Any], rng: np.random.Generator
) -> Posterior:
    """Fit as someone would who knows the truth's support, and that its values aren't rounded."""
    known: dict[str, Any] = {"resolution": 0} if truth.density is truth.batch else {}
    if getattr(prior, "base", None) is None and getattr(prior, "support", None) is None:
        known["support"] = truth.batch.support
    return fit(x, prior, **(known | options), progress=False, rng=rng)  # type: ignore[no-any-return]


def _replicate(
    yardstick: Yardstick,
    prior: Prior,
    ball: float,
    options: dict[str, Any],
    n: int,
    rng: np.random.Generator,
) -> Measures:
    x = sample(yardstick.truth, n, rng)
    return yardstick.measure(fit_sample(x, prior, yardstick.law, options, rng), ball)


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
    expectations: Array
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
        apart = partial(metric(self.distance), self.law)
        draws = posterior.draws.take(evenly(len(posterior.draws), MEASURED_DRAWS))
        errors = np.atleast_1d(getattr(found := apart(draws), "draws", found))
        # A mean over all draws costs as much as all their distances, and differs by under 1%.
        plain = posterior.fit.predictive is None and posterior.draws is posterior.fit.draws
        measures = {
            "radius": np.quantile(errors, self.level, method="inverted_cdf"),
            "mean_error": apart(average(draws) if plain else posterior.predictive),
            "half_mass_error": errors[
                half_mass_centre(self.grid, draws.cdf(self.grid), self.distance)
            ],
        }
        if self.distance in OF_DENSITIES and self.law.density is self.law.batch:
            sieve = matching_sieve(posterior, getattr(self.truth, "smoothness", None))
            measures |= {} if sieve is None else {"sieve_error": apart(sieve)}
        measures["outside_ball"] = np.mean(errors >= ball)
        if self.functions:
            means = np.column_stack([draws.expect(f) for f in self.functions])
            measures["outside_weak"] = np.mean(
                abs(means - self.expectations).max(axis=1) >= self.tolerance
            )
        return measures | self._coverage(posterior) | {"converged": posterior.diagnostics.converged}

    def _coverage(self, posterior: Posterior) -> Measures:
        def holds(limits: tuple[Array, Array], values: Array) -> Array:
            return np.asarray(
                (limits[0] <= values + 1e-12 * values) & (values <= limits[1] * (1 + 1e-12))
            )

        x = self.checked
        found = {"cdf_band": holds(posterior.cdf(x).band(self.level), self.law.batch.cdf(x)).all()}
        if posterior.has_density and self.law.density is not None:
            density, true = posterior.pdf(x), np.exp(self.law.logpdf(x))
            found["pdf_band"] = holds(density.band(self.level), true).all()
            found["pdf_intervals"] = holds(density.interval(self.level), true).mean()
        return {name: float(value) for name, value in found.items()}
