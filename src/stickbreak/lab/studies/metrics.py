"""The distances that studies can use, and the estimator that is defined by one."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.spatial import distance as spatial

from stickbreak import distances
from stickbreak.data.validation import check_choice
from stickbreak.distances.laws import Law, law_of
from stickbreak.distributions.predictive import Predictive
from stickbreak.numerics.arrays import Array, evenly

OF_DENSITIES = ("hellinger", "total_variation", "l1")
METRICS = (*OF_DENSITIES, "kolmogorov", "levy", "wasserstein")
CELLS = 256
MOST_CENTRES = 1000


def metric(name: Any) -> Callable[[Any, Any], Any]:
    return getattr(distances, metric_name(name))  # type: ignore[no-any-return]


def metric_name(distance: Any) -> str:
    """The name of a metric, given by name or as its function in `sb.distances`."""
    name = next((m for m in METRICS if getattr(distances, m) is distance), distance)
    name = name.replace("-", "_") if isinstance(name, str) else name
    check_choice(name, "distance", METRICS)
    return str(name)


def quantile_grid(law: Law) -> Array:
    return np.unique(law.take(np.zeros(1, np.int64)).batch.ppf((np.arange(CELLS) + 0.5) / CELLS))


def half_mass_estimator(posterior: Any, distance: Any = "hellinger") -> Predictive:
    """The draw at the centre of the smallest ball that holds half of the draws.

    If more than half of them are within r of the truth, it is within 3r. Draws are compared on 256
    cells of about equal mass.
    """
    law = law_of(posterior)
    law = law.take(evenly(len(law), MOST_CENTRES))
    grid = quantile_grid(law)
    centre = half_mass_centre(grid, law.batch.cdf(grid), metric_name(distance))
    return Predictive(law.batch.take(np.array([centre])))


def half_mass_centre(grid: Array, cdfs: Array, name: str) -> int:
    """The row whose ⌈m/2⌉-th smallest distance, its own included, is least."""
    masses = np.maximum(np.diff(cdfs, prepend=0, append=1), 0)
    if name == "hellinger":
        apart = -np.sqrt(masses) @ np.sqrt(masses).T  # in the same order as the distances
    elif name in OF_DENSITIES:
        apart = spatial.squareform(spatial.pdist(masses, "cityblock"))
    elif name == "wasserstein":
        apart = spatial.squareform(spatial.pdist(cdfs[:, :-1] * np.diff(grid), "cityblock"))
    else:
        if name == "levy":  # the graphs' heights along shared lines of slope −1
            cdfs = np.array([np.interp(grid + cdfs[0], grid + row, row) for row in cdfs])
        apart = spatial.squareform(spatial.pdist(cdfs, "chebyshev"))
    half = (len(cdfs) - 1) // 2
    return int(np.partition(apart, half, axis=1)[:, half].argmin())
