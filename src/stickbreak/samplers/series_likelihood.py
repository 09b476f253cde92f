"""The likelihood of a log-density on [0, 1] that is a series s = Σ θ_j·b_j.

The b_j are tabulated at nodes and joined by straight lines. Every integral of exp(s) then has a
closed form, so no coefficients can hide mass between the nodes.
"""

from typing import NamedTuple

import numpy as np

from stickbreak.arrays import Array, Integers
from stickbreak.jit import kernel


class Likelihood(NamedTuple):
    """log L(θ) = θ·totals + Σ_i counts_i·log ∫ exp(s), from node starts_i to node stops_i.

    The normalising constant and late entry are rows with negative counts.
    """

    design: Array  # (nodes, terms)
    widths: Array  # (nodes - 1,)
    totals: Array  # (terms,): Σ b(u) over the exact values
    starts: Integers
    stops: Integers
    counts: Array


@kernel
def log_likelihood(model: Likelihood, theta: Array) -> tuple[float, Array]:
    """log L and its gradient."""
    value, slopes, _, _, _ = _integrate(model, np.dot(model.design, theta))
    gradient = np.dot(slopes, model.design)
    for j in range(len(theta)):
        value += theta[j] * model.totals[j]
        gradient[j] += model.totals[j]
    return value, gradient


def information(model: Likelihood, theta: Array) -> Array:
    """Minus the Hessian of log L, nearly: n·Cov(b), less what the intervals leave unknown."""
    b = model.design
    _, slopes, left, right, masses = _integrate(model, b @ theta)
    panels = np.vstack([left[:, None] * b[:-1] + right[:, None] * b[1:], np.zeros(len(theta))])
    beyond = np.cumsum(panels[::-1], axis=0)[::-1]
    means = (beyond[model.starts] - beyond[model.stops]) / masses[:, None]
    matrix: Array = (means.T * model.counts) @ means - (b.T * slopes) @ b
    if len(model.counts) > 1:  # interval rows need not be concave
        values, vectors = np.linalg.eigh(matrix)
        matrix = (vectors * np.maximum(values, 0)) @ vectors.T
    matrix += 1e-11 * np.abs(model.counts).sum() * np.eye(len(theta))  # above rounding error
    return matrix


@kernel
def _integrate(model: Likelihood, s: Array) -> tuple[float, Array, Array, Array, Array]:
    """The rows' part of log L, and its derivative by s at each node.

    Also each panel's mass, split between its left and right node, and each row's mass.
    """
    panels = len(s) - 1
    top = s[0]
    for m in range(panels):
        top = max(top, s[m + 1])
    left, right = np.empty(panels), np.empty(panels)
    below, above = np.zeros(panels + 1), np.zeros(panels + 1)
    high = np.exp(s[0] - top)
    for m in range(panels):
        low, high, rise = high, np.exp(s[m + 1] - top), s[m + 1] - s[m]
        if abs(rise) < 1e-3:
            mean = (low + high) * (0.5 - rise * rise / 24)
            share = mean * (0.5 + rise / 12)
        else:
            mean = (high - low) / rise
            share = (high - mean) / rise
        right[m] = model.widths[m] * share
        left[m] = model.widths[m] * (mean - share)
        below[m + 1] = below[m] + model.widths[m] * mean
    for m in range(panels - 1, -1, -1):
        above[m] = above[m + 1] + (left[m] + right[m])

    # A row is measured from the nearer tail, so that a small mass keeps its digits.
    value, masses = 0.0, np.empty(len(model.counts))
    by_below, by_above = np.zeros(panels + 1), np.zeros(panels + 1)
    for i in range(len(masses)):
        start, stop = model.starts[i], model.stops[i]
        if below[stop] < above[start]:
            masses[i] = below[stop] - below[start]
            by_below[stop] += model.counts[i] / masses[i]
            by_below[start] -= model.counts[i] / masses[i]
        else:
            masses[i] = above[start] - above[stop]
            by_above[start] += model.counts[i] / masses[i]
            by_above[stop] -= model.counts[i] / masses[i]
        value += model.counts[i] * (np.log(masses[i]) + top)

    for m in range(panels - 1, -1, -1):
        by_below[m] += by_below[m + 1]
    slopes, running = np.zeros(panels + 1), 0.0
    for m in range(panels):
        running += by_above[m]
        slopes[m] += (running + by_below[m + 1]) * left[m]
        slopes[m + 1] = (running + by_below[m + 1]) * right[m]
    return (value if np.isfinite(value) else -np.inf), slopes, left, right, masses
