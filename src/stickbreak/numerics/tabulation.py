"""A one-dimensional density on a grid that closes in on its bulk."""

from collections.abc import Callable

import numpy as np
from scipy import special

from stickbreak.numerics.arrays import Array

CELLS = 1000
NEGLIGIBLE = 30.0  # log densities this far below the peak


def tabulate(
    log_density: Callable[[Array], Array], low: float, high: float
) -> tuple[Array, Array, float]:
    """The edges of equal cells, the cells' chances by the midpoint rule, and the log integral."""
    for _ in range(4):
        edges = np.linspace(low, high, CELLS + 1)
        with np.errstate(divide="ignore", over="ignore"):
            logs = log_density(edges[:-1] + np.diff(edges) / 2)
        if not np.isfinite(logs.max()):
            raise ValueError("The data are impossible under the prior; widen the prior.")
        likely = np.flatnonzero(logs >= logs.max() - NEGLIGIBLE)
        low, high = edges[max(likely[0] - 1, 0)], edges[min(likely[-1] + 2, CELLS)]
    log_integral = special.logsumexp(logs) + np.log(edges[1] - edges[0])
    return edges, special.softmax(logs), float(log_integral)
