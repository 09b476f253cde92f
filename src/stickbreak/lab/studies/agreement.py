"""Do two people who start from different priors come to agree?"""

from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np

from stickbreak.lab.studies.contractions import fit_sample
from stickbreak.lab.studies.metrics import metric, metric_name
from stickbreak.lab.studies.replicates import Location, Measures, check_sizes, run_replicates
from stickbreak.lab.studies.study import Study
from stickbreak.lab.studies.truths import law_of_truth, sample
from stickbreak.lab.wording import name_of
from stickbreak.model import Prior
from stickbreak.numerics.arrays import Array, Seed


def merging(
    first: Any,
    second: Any,
    truth: Any,
    *,
    sizes: Sequence[int] = (10, 100, 1000, 10_000),
    replicates: int = 10,
    distance: Any = None,
    rng: Seed = None,
    executor: Executor | None = None,
    checkpoint: "Location | None" = None,
    progress: bool | None = None,
    **options: Any,
) -> Study:
    """The distance between two posteriors from the same samples, in total variation unless told.

    Models of `sb.conjugate`, and functions from a sample to a SciPy distribution, are compared by
    their posteriors of the parameter. Priors over distributions are compared by their predictives,
    since their posteriors may stay mutually singular; `options` go to `fit`.
    """
    for prior in (first, second):
        if isinstance(prior, type) or not (
            isinstance(prior, Prior) or callable(prior) or hasattr(prior, "update")
        ):
            raise TypeError(f"{name_of(prior)} is not a prior, a conjugate model or a function.")
    if isinstance(first, Prior) != isinstance(second, Prior):
        raise TypeError("One prior is over distributions and the other is not; give two of a kind.")
    name, law = metric_name(distance or "total_variation"), law_of_truth(truth)
    measure = partial(_disagreement, (first, second), truth, law, name, options)
    experiments = {n: partial(measure, n) for n in check_sizes(sizes)}
    title = f"{name_of(first)} and {name_of(second)} on {name_of(truth)}"
    measures, seed = run_replicates(
        experiments,
        replicates,
        f"{title}, {name}, {name_of(options)}",
        rng=rng,
        executor=executor,
        checkpoint=checkpoint,
        progress=progress,
    )
    return Study(title, name, np.array(list(experiments)), measures, seed)


def _disagreement(
    priors: Any, truth: Any, law: Any, distance: str, options: Any, n: int, rng: np.random.Generator
) -> Measures:
    def belief(prior: Any, x: Array) -> Any:
        if isinstance(prior, Prior):
            return fit_sample(x, prior, law, options, rng).predictive
        return prior(x) if callable(prior) else prior.update(x).distribution

    x = sample(truth, n, rng)
    return {"disagreement": metric(distance)(*(belief(prior, x) for prior in priors))}
