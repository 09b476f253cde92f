"""Does a posterior find the truth, how fast, and do its bands hold?"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np

from stickbreak.data.validation import check_level, check_positive
from stickbreak.distances.laws import Law
from stickbreak.distributions.base import Function
from stickbreak.fitting import fit
from stickbreak.lab.studies.metrics import metric_name
from stickbreak.lab.studies.replicates import Location, Measures, check_sizes, run_replicates
from stickbreak.lab.studies.study import Study, Theory
from stickbreak.lab.studies.truths import sample
from stickbreak.lab.studies.yardstick import Yardstick
from stickbreak.lab.theory.rates import theoretical_rate
from stickbreak.lab.wording import name_of
from stickbreak.model import Prior
from stickbreak.numerics.arrays import Array, Seed
from stickbreak.posterior.column import Posterior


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
    priors = {n: _prior_for(prior, n) for n in check_sizes(sizes)}
    last = priors[max(priors)]
    name = metric_name(distance or ("hellinger" if last.capabilities.density else "kolmogorov"))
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


def _prior_for(prior: Any, n: int) -> Prior:
    chosen = prior(n) if callable(prior) and not isinstance(prior, type) else prior
    if not isinstance(chosen, Prior):
        raise TypeError(
            f"prior is {name_of(chosen)}; give one such as sb.PolyaTree(), or a function of n."
        )
    return chosen


def fit_sample(
    x: Array, prior: Prior, truth: Law, options: dict[str, Any], rng: np.random.Generator
) -> Posterior:
    """Fit as someone would who knows the truth's support, and that its values aren't rounded."""
    known: dict[str, Any] = {"resolution": 0} if truth.density is truth.batch else {}
    if getattr(prior, "base", None) is None and getattr(prior, "support", None) is None:
        known["support"] = truth.batch.support
    return fit(x, prior, **(known | options), progress=False, rng=rng)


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
