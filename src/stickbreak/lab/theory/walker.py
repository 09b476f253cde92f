"""The spread half of a rate: Walker's sum K_δ = Σ√Π(A_j), and the radius ηₙ that it gives."""

from collections.abc import Callable
from typing import Any

import numpy as np

from stickbreak.data.validation import check_choice, check_positive
from stickbreak.lab.studies.replicates import check_size
from stickbreak.lab.theory.product import Product, listed, product_of
from stickbreak.lab.theory.results import Quantity
from stickbreak.lab.theory.roots import MOST_N, smallest_radius
from stickbreak.numerics.arrays import Array

NARROW = 0.05  # cells narrower than this many standard deviations are summed as an integral
POWERS = (0.2, 0.35, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)


def log_walker_sum(
    prior: Any, delta: float, *, shares: Any = None, method: str = "cells"
) -> Quantity:
    """An upper bound on log K_δ for an `ExponentialFamily` or a `PolyaTree`.

    Coordinate j is cut into cells of width δ·γ_j, one of them centred at 0. `shares` are the γ_j,
    a sequence or a function of j, with a sum of at most 1; by default the best of a few powers of
    the coordinates' spreads. "cells" sums √chance over the cells, and "simple" is the closed form
    Σ log(1 + ψ_j·δ^−r). Infinity means that the bound diverges.
    """
    return Quantity(_bound(prior, shares, method)(check_positive(delta, "delta")), "upper bound")


def spread_rate(prior: Any, n: int, *, shares: Any = None, method: str = "cells") -> Quantity:
    """An upper bound on ηₙ, the smallest η with nη²/16 − log K_η ≥ log n.

    On its own this is no rate: a rigid prior has a small ηₙ and never finds the truth.
    """
    n, log_sum = check_size(n, most=MOST_N), _bound(prior, shares, method)
    radius = smallest_radius(lambda eta: n * eta**2 / 16 - log_sum(eta) - np.log(n))
    return Quantity(radius, "upper bound")


def _bound(prior: Any, shares: Any, method: str) -> Callable[[float], float]:
    check_choice(method, "method", ("cells", "simple"))
    product = product_of(prior)
    choices = good_shares(product) if shares is None else [_checked(shares, product)]

    def log_sum(delta: float) -> float:
        delta, sums = min(delta, 1.0), [np.inf]
        for gamma in choices:
            with np.errstate(all="ignore"):  # far coordinates underflow, and add nothing
                if method == "cells":
                    terms = _log_root_sums(product, delta * gamma)
                else:
                    terms = np.logaddexp(0, product.log_excess(gamma, delta))
            sums.append(product.total(np.where(product.spread > 0, terms, 0) * product.copies))
        return min(sums)

    return log_sum


def good_shares(product: Product) -> list[Array]:
    """Candidates for γ. Any that sum to one give a true bound."""
    sizes = product.spread * np.sqrt(1 + np.log(product.copies))
    totals = [product.total(sizes**power) for power in POWERS]
    pairs = zip(POWERS, totals, strict=True)
    return [sizes**power / (total or 1) for power, total in pairs if total < np.inf]


def _checked(shares: Any, product: Product) -> Array:
    gamma = listed(shares, len(product.parameters), "shares")
    if gamma.sum() > 1 + 1e-9:
        raise ValueError(f"shares sum to {gamma.sum():.6g}; scale them to a sum of at most 1.")
    return gamma


def _log_root_sums(product: Product, widths: Array) -> Array:
    """log Σ√chance over each coordinate's cells."""
    whole, peak = product.root_density()
    # No cell's density is above that at its inner edge, hence a bound, within 3% for narrow cells.
    logs = np.log(whole / np.sqrt(widths) + 2 * peak * np.sqrt(widths))
    summed = np.flatnonzero(widths > NARROW * product.spread)
    cells = np.ceil(product.reach(-70.0) / widths)[summed].astype(int) + 1
    j = np.repeat(summed, cells)
    inner = (np.arange(len(j)) - np.repeat(np.cumsum(cells) - cells, cells) + 0.5) * widths[j]
    roots = np.sqrt(np.maximum(product.sf(j, inner) - product.sf(j, inner + widths[j]), 0))
    centre = np.expm1(np.log1p(-2 * product.sf(summed, widths[summed] / 2)) / 2)
    logs[summed] = np.log1p(centre + 2 * np.bincount(j, roots, len(widths))[summed])
    return np.asarray(logs)
