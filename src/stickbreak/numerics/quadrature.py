"""Gauss rules, on nodes that all the draws of a batch share so that a user's function runs once."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from stickbreak.numerics.arrays import Array

Curve = Callable[[Array], Array]

TOLERANCE = 1e-6
MAX_CELLS = 800


def gauss_legendre(order: int, edges: ArrayLike = (0.0, 1.0)) -> tuple[Array, Array]:
    """Nodes and weights, `order` in each panel between the sorted `edges`, panel after panel."""
    roots, weights = np.polynomial.legendre.leggauss(order)
    starts, widths = np.asarray(edges)[:-1, None], np.diff(edges)[:, None]
    return (starts + widths * (roots + 1) / 2).ravel(), (widths * weights / 2).ravel()


NODES, WEIGHTS = gauss_legendre(3)


def call(f: Callable[[Array], ArrayLike], x: Array) -> Array:
    """A user's function at every point, as floats of the same shape."""
    try:
        with np.errstate(all="ignore"):  # the nodes reach far beyond any plausible value
            values = np.asarray(f(x.ravel()), float)
        return np.broadcast_to(values, x.size).reshape(x.shape)
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"f must take an array and return one number for each value ({error}); "
            "use NumPy functions, or wrap it in numpy.vectorize."
        ) from error


def first_edges(ppf: Curve) -> Array:
    """Pooled quantiles of a few draws, out to tail chances of 1e-12."""
    tail = np.geomspace(1e-12, 0.02, 30)
    quantiles = ppf(np.concatenate([tail, np.linspace(0.04, 0.96, 40), 1 - tail[::-1]]))
    pooled = np.sort(quantiles[np.isfinite(quantiles)])
    return np.unique(np.append(pooled[:: len(quantiles)], pooled[-1]))


def refine(edges: Array, cdf: Curve, pdf: Curve, f: Callable[[Array], ArrayLike] | None) -> Array:
    """Halve the cells on which the rule misjudges the mass, or the mean of f."""
    lower, upper = edges[:-1], edges[1:]
    allowed = None
    for _ in range(30):
        nodes, middle = _nodes(lower, upper), lower + (upper - lower) / 2
        mass = cdf(upper) - cdf(lower)
        densities = pdf(nodes.ravel()).reshape(-1, *nodes.shape)
        with np.errstate(all="ignore"):  # cells where something is infinite are left as they are
            error = np.mean(abs(densities @ WEIGHTS * (upper - lower) - mass), axis=0) / TOLERANCE
            if f is not None:
                gauss = call(f, nodes) @ WEIGHTS
                simpson = call(f, np.stack([lower, middle, upper], axis=1)) @ [1 / 6, 4 / 6, 1 / 6]
                if allowed is None:
                    size = abs(gauss - np.nanmedian(gauss)) * mass.mean(axis=0)
                    allowed = TOLERANCE * np.sum(size, where=np.isfinite(size))
                error = np.fmax(error, abs(gauss - simpson) * mass.mean(axis=0) / allowed)
        worst = np.argsort(-np.nan_to_num(error, posinf=0))[: max(0, MAX_CELLS - len(edges)) // 2]
        worst = worst[(error[worst] > 1) & np.isfinite(error[worst])]
        if not len(worst):
            break
        edges = np.union1d(edges, middle[worst])
        lower = np.concatenate([lower[worst], middle[worst]])
        upper = np.concatenate([middle[worst], upper[worst]])
    return edges


def rule(edges: Array, cdf: Curve, sf: Curve, pdf: Curve) -> tuple[Array, Array]:
    """Gauss nodes in each cell, which share its exact mass. The ends take what lies beyond them."""
    nodes = _nodes(edges[:-1], edges[1:])
    below = cdf(edges)
    mass = np.diff(below, axis=1)
    far = min(int(np.searchsorted(below.max(axis=0), 0.9999)), len(edges) - 1)
    above = sf(edges[far:])
    mass[:, far:] = -np.diff(above, axis=1)
    densities = np.clip(pdf(nodes.ravel()), 1e-300, 1e300).reshape(-1, *nodes.shape) * WEIGHTS
    densities *= (np.maximum(mass, 0) / (densities @ np.ones(len(NODES))))[:, :, None]
    weights = np.hstack([below[:, :1], densities.reshape(len(mass), -1), above[:, -1:]])
    return np.concatenate([edges[:1], nodes.ravel(), edges[-1:]])[None], weights


def _nodes(lower: Array, upper: Array) -> Array:
    return np.asarray(lower[:, None] + (upper - lower)[:, None] * NODES)
