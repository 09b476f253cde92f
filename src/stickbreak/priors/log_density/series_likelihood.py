"""The likelihood of a log-density on [0, 1] that is a series s = Σ θ_j·b_j.

The b_j are tabulated at nodes and joined by straight lines. Every integral of exp(s) then has a
closed form, so no coefficients can hide mass between the nodes.
"""

from typing import NamedTuple

import numpy as np

from stickbreak.numerics.arrays import Array, Integers
from stickbreak.numerics.elementary import exp, log
from stickbreak.numerics.jit import kernel, routine

UNDERFLOW = -700.0


class Likelihood(NamedTuple):
    """log L(θ) = θ·totals + Σ_i counts_i·log ∫ exp(s), from node starts_i to node stops_i.

    The first row is all of [0, 1], for the normalising constant. It and the rows of late entry
    have negative counts.
    """

    design: Array  # (terms, nodes), in single precision: reading it is most of a step's cost
    widths: Array  # (nodes - 1,)
    totals: Array  # (terms,): Σ b(u) over the exact values
    starts: Integers
    stops: Integers
    counts: Array


@kernel
def log_likelihood(model: Likelihood, theta: Array) -> tuple[float, Array, float]:
    """log L, its gradient, and the log normalising constant c(θ)."""
    top, _, _, slopes, masses = _integrate(model, theta)
    value, gradient = _sum_of_logs(model.counts, masses, top), np.empty(len(theta))
    _project(model.design, slopes, gradient)
    for j in range(len(theta)):
        value += theta[j] * model.totals[j]
        gradient[j] += model.totals[j]
    return (value if np.isfinite(value) else -np.inf), gradient, np.log(masses[0]) + top


def information(model: Likelihood, theta: Array) -> Array:
    """Minus the Hessian of log L, nearly: n·Cov(b), less what the intervals leave unknown."""
    b = model.design.astype(float)
    _, left, right, slopes, masses = _integrate(model, theta)
    if len(masses) == 1:
        means = b @ slopes[:, None] / model.counts
    else:
        panels = np.pad(left * b[:, :-1] + right * b[:, 1:], ((0, 0), (0, 1)))
        beyond = np.cumsum(panels[:, ::-1], axis=1)[:, ::-1]
        means = (beyond[:, model.starts] - beyond[:, model.stops]) / masses
    matrix: Array = (means * model.counts) @ means.T - (b * slopes) @ b.T
    if len(masses) > 1:  # interval rows need not be concave
        values, vectors = np.linalg.eigh(matrix)
        matrix = (vectors * np.maximum(values, 0)) @ vectors.T
    matrix += 1e-11 * np.abs(model.counts).sum() * np.eye(len(theta))  # above rounding error
    return matrix


@kernel
def _integrate(model: Likelihood, theta: Array) -> tuple[float, Array, Array, Array, Array]:
    """Integrals of exp(s − top), where top is the largest s.

    Returns top; each panel's mass, split between its left and right node; the derivative of the
    rows' part of log L by s at each node; and each row's mass.
    """
    panels = len(model.widths)
    s, slopes, masses = np.zeros(panels + 1), np.empty(panels + 1), np.empty(len(model.counts))
    left, right = np.empty(panels), np.empty(panels)
    _add_terms(model.design, theta, s)
    top, masses[0] = _panels(model.widths, s, slopes, left, right)
    pull = model.counts[0] / masses[0]
    slopes[0], slopes[panels] = pull * left[0], pull * right[panels - 1]
    for m in range(panels - 1):
        slopes[m + 1] = pull * (right[m] + left[m + 1])
    if len(masses) > 1:
        _add_intervals(model, left, right, slopes, masses)
    return top, left, right, slopes, masses


@routine
def _add_terms(design: Array, theta: Array, s: Array) -> None:
    """s += θ·design in double precision, which BLAS can't do. Four terms a pass are fastest."""
    rest = len(theta) % 4
    for j in range(rest):
        for m in range(len(s)):
            s[m] += theta[j] * design[j, m]
    for j in range(rest, len(theta), 4):
        a, b, c, d = theta[j], theta[j + 1], theta[j + 2], theta[j + 3]
        first, second, third, fourth = design[j], design[j + 1], design[j + 2], design[j + 3]
        for m in range(len(s)):
            s[m] += a * first[m] + b * second[m] + c * third[m] + d * fourth[m]


@routine
def _project(design: Array, slopes: Array, out: Array) -> None:
    """out = design·slopes, likewise."""
    last = len(out) - 1
    for j in range(0, len(out), 4):
        at = j, min(j + 1, last), min(j + 2, last), min(j + 3, last)
        first, second, third, fourth = design[at[0]], design[at[1]], design[at[2]], design[at[3]]
        a = b = c = d = 0.0
        for m in range(len(slopes)):
            a += first[m] * slopes[m]
            b += second[m] * slopes[m]
            c += third[m] * slopes[m]
            d += fourth[m] * slopes[m]
        out[at[0]], out[at[1]], out[at[2]], out[at[3]] = a, b, c, d


@routine
def _panels(
    widths: Array, s: Array, heights: Array, left: Array, right: Array
) -> tuple[float, float]:
    """Fill in `heights`, `left` and `right`. Returns top and the whole mass."""
    top, whole = s[0], 0.0
    for m in range(len(s)):
        top = max(top, s[m])
    for m in range(len(s)):
        height = exp(s[m] - top, UNDERFLOW)
        heights[m] = height if s[m] - top > UNDERFLOW else 0.0
    for m in range(len(widths)):
        low, high, rise = heights[m], heights[m + 1], s[m + 1] - s[m]
        level, run = abs(rise) < 1e-3, 1 / rise
        mean = (low + high) * (0.5 - rise * rise * (1 / 24)) if level else (high - low) * run
        share = mean * (0.5 + rise * (1 / 12)) if level else (high - mean) * run
        right[m] = widths[m] * share
        left[m] = widths[m] * (mean - share)
        whole += widths[m] * mean
    return top, whole


@kernel
def _add_intervals(
    model: Likelihood, left: Array, right: Array, slopes: Array, masses: Array
) -> None:
    """Fill in the masses of the rows after the first, and add their part to `slopes`."""
    nodes = len(slopes)
    # The mass below each node, and then minus the mass above each. A row is measured from the
    # nearer tail, so that a small mass keeps its digits.
    sums, pulls = np.zeros(2 * nodes), np.zeros(2 * nodes)
    below = above = 0.0
    for m in range(nodes - 1):
        back = nodes - 2 - m
        below += left[m] + right[m]
        above += left[back] + right[back]
        sums[m + 1], sums[nodes + back] = below, -above
    for i in range(1, len(masses)):
        start, stop = model.starts[i], model.stops[i]
        side = nodes * (sums[stop] + sums[nodes + start] >= 0)
        start, stop = np.uint64(side + start), np.uint64(side + stop)  # unsigned indexing is faster
        masses[i] = sums[stop] - sums[start]
        pull = model.counts[i] / masses[i]
        pulls[stop] += pull
        pulls[start] -= pull

    from_left = from_right = 0.0
    for m in range(nodes - 1):
        back = nodes - 2 - m
        from_left -= pulls[nodes + m]
        from_right += pulls[back + 1]
        sums[m], sums[nodes + back] = from_left, from_right
    for m in range(nodes - 1):
        slopes[m] += (sums[m] + sums[nodes + m]) * left[m]
    for m in range(nodes - 1):
        slopes[m + 1] += (sums[m] + sums[nodes + m]) * right[m]


@routine
def _sum_of_logs(counts: Array, masses: Array, top: float) -> float:
    """Σ counts·(top + log masses), or NaN if a mass has underflowed."""
    total = 0.0
    for i in range(len(counts)):
        total += counts[i] * (log(masses[i]) + top) if masses[i] > 1e-305 else np.nan
    return total
