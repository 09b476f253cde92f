"""Adaptive quadrature for many draws at once, on panels that they share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.polynomial import legendre

from stickbreak.numerics.arrays import Array

ORDER = 8
MOST_HALVINGS = 60
_ROOTS, _GAUSS = legendre.leggauss(ORDER)
# Gauss nodes on [0, 1], then a probe just inside each end, where a kink could otherwise hide.
NODES = np.append((_ROOTS + 1) / 2, [1e-7, 1 - 1e-7])
WEIGHTS = np.append(_GAUSS / 2, [0, 0])
# Each probe's value less that of the polynomial through the nodes.
_EXTEND = legendre.legvander(2 * NODES[ORDER:] - 1, ORDER - 1)
_SURPRISE = np.vstack(
    [-(_EXTEND @ np.linalg.inv(legendre.legvander(_ROOTS, ORDER - 1))).T, np.eye(2)]
)

# (lower, upper) -> each panel's integral and its likely error, both of shape (draws, panels).
Rule: TypeAlias = Callable[[Array, Array], tuple[Array, Array]]
FLAT = 0.005  # terms that fall more slowly than distance^−FLAT are taken to diverge
MOST_RUNGS = 120


@dataclass(frozen=True)
class Effort:
    """Refining stops at this relative error, or after adding this many panels."""

    tolerance: float
    panels: int


@dataclass(frozen=True)
class Integral:
    """Each draw's integral, and whether much of it is in panels that can't be halved further."""

    total: Array
    diverges: Array


def nodes(lower: Array, upper: Array) -> Array:
    return np.asarray(lower[:, None] + (upper - lower)[:, None] * NODES)


def gauss(heights: Array, widths: Array) -> tuple[Array, Array]:
    """Integrals and errors from an integrand's heights at the nodes, (draws, panels, nodes)."""
    values = heights[..., :ORDER] @ WEIGHTS[:ORDER] * widths
    return values, abs(heights @ _SURPRISE) @ [0.02, 0.02] * widths


def integrate(rule: Rule, edges: Array, effort: Effort) -> Integral:
    """Halve the panels that add most to the draws' relative errors, as a root mean square."""
    lower, upper = edges[:-1], edges[1:]
    finest = (upper - lower) * 2.0 ** (10 - MOST_HALVINGS)
    values, errors = rule(lower, upper)
    spare = effort.panels
    for _ in range(MOST_HALVINGS):
        totals = values.sum(axis=1, keepdims=True)
        shares = np.where(np.isfinite(totals), errors / (abs(totals) + 1e-300), 0)
        harm = np.sqrt(np.mean(np.fmin(shares, 1e100) ** 2, axis=0))
        harm[_stuck(lower, upper, finest)] = 0
        if harm.sum() <= effort.tolerance or spare <= 0:
            break
        # Only panels that rival the worst, so that a deep singularity gets its many rounds.
        worst = np.argsort(-harm)[: max(8, spare // 2)]
        worst = worst[harm[worst] > max(effort.tolerance / len(harm), 1e-2 * harm.max())]
        spare -= len(worst)
        middle = lower[worst] + (upper[worst] - lower[worst]) / 2
        starts, stops = np.append(lower[worst], middle), np.append(middle, upper[worst])
        fresh = (starts, stops, np.tile(finest[worst], 2), *rule(starts, stops))
        lower, upper, finest, values, errors = (
            np.concatenate([np.delete(old, worst, axis=-1), new], axis=-1)
            for old, new in zip((lower, upper, finest, values, errors), fresh, strict=True)
        )
    unsettled = np.fmin(errors, abs(values))[:, _stuck(lower, upper, finest)].sum(axis=1)
    return Integral(values.sum(axis=1), unsettled > 0.01 * abs(values).sum(axis=1))


def _stuck(lower: Array, upper: Array, finest: Array) -> Array:
    return np.asarray(upper - lower <= np.maximum(finest, 256 * np.spacing(abs(lower))))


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
