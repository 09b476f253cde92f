"""What an integral does towards an end of its range: die out, follow a power law, or diverge."""

from collections.abc import Callable

import numpy as np

from stickbreak.numerics.arrays import Array

FLAT = 0.005  # terms that fall more slowly than distance^−FLAT are taken to diverge
MOST_RUNGS = 120


def ladder(centre: float, scale: float, landmark: float, end: float) -> tuple[Array, Array]:
    """Points that near `end` geometrically, and their distances from it (or from the centre).

    `landmark` is the outermost point at which there is known to be mass.
    """
    side = np.sign(end - centre)
    if np.isinf(end):
        first, last = scale, min(max(abs(landmark - centre), scale) * 2.0**20, 1e150)
    else:
        first = abs(end - centre) / 2
        # Only a lower end at zero can be neared without rounding error.
        nearest = max(min(landmark, 1e-10 * first) * 1e-3, 1e-290)
        last = nearest if end == 0 and side < 0 else min(1e-10 * max(abs(end), first), first / 16)
    rungs = int(np.clip(abs(np.log2(last) - np.log2(first)), 3, MOST_RUNGS))
    distances = np.geomspace(first, last, rungs)
    return (centre + side * distances if np.isinf(end) else end - side * distances), distances


def follow(
    integrand: Callable[[Array], Array], points: Array, distances: Array, floor: Array | float
) -> tuple[Array, Array]:
    """The points out to which the integrand matters, and each draw's integral beyond them.

    The integrand matters where, times the distance, it exceeds `floor` (a number or one a point).
    It is NaN where rounding has destroyed it, and the ladder then stops short.
    """
    terms = integrand(points) * distances
    lost = np.isnan(terms).any(axis=0)
    usable = max(int(lost.argmax()), 2) if lost.any() else len(points)
    matters = abs(terms) > floor
    reached = np.flatnonzero(matters[:, :usable].any(axis=0))
    last = min(reached[-1] + 1 if len(reached) else 1, usable - 1)
    decay, later = (
        np.log(abs(terms[:, last - 1] / terms[:, k]))
        / abs(np.log(distances[k] / distances[last - 1]))
        for k in (last, min(last + 2, usable - 1))
    )
    decay = np.where(decay > FLAT, decay, later)  # a hump near the floor is no divergence
    beyond = np.where(decay > FLAT, terms[:, last] / decay, np.inf)
    return points[last::-2], np.where(matters[:, last - 1 : last + 1].any(axis=1), beyond, 0.0)
