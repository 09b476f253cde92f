"""Pareto smoothing of importance weights (Vehtari et al., 2024), for many columns at once.

The values are ArviZ's, whose import would take longer than a small fit.
"""

import numpy as np

from stickbreak.arrays import Array


def pareto_smoothed(log_weights: Array) -> tuple[Array, Array]:
    """Replace the largest weights by the quantiles of a generalised Pareto law fitted to them.

    Each column of `log_weights` rises to zero. Also returns each column's shape k: 0 if its
    largest weights are tied, and infinite if they are too uneven for a fit.
    """
    size = int(min(len(log_weights) / 5, 3 * len(log_weights) ** 0.5))
    threshold, levels = np.exp(log_weights[-size - 1]), (np.arange(size)[:, None] + 0.5) / size
    with np.errstate(all="ignore"):
        shape, scale = _fit(np.exp(log_weights[-size:]) - threshold)
        quantiles = np.log(threshold + scale * ((1 - levels) ** -shape - 1) / shape)
    tied = log_weights[-1 - len(log_weights) // 50] == 0
    fitted = np.isfinite(quantiles).all(axis=0) & ~tied
    smoothed = log_weights.copy()
    smoothed[-size:, fitted] = np.minimum(quantiles[:, fitted], 0)
    return smoothed, np.where(fitted, shape, np.where(tied, 0, np.inf))


def _fit(excess: Array) -> tuple[Array, Array]:
    """Zhang and Stephens's (2009) estimate from sorted columns, with k drawn a little towards ½."""
    size = len(excess)
    points = 30 + int(size**0.5)
    spacing = np.sqrt(points / (np.arange(points)[:, None] + 0.5)) - 1
    ratios = spacing / (3 * excess[(size + 2) // 4 - 1]) - 1 / excess[-1]  # values of k/scale
    shapes = np.array([np.log1p(ratio * excess).mean(axis=0) for ratio in ratios])
    profile = size * (np.log(ratios / shapes) - shapes)
    chances = np.exp(profile - profile.max(axis=0))
    ratio = (chances * ratios).sum(axis=0) / chances.sum(axis=0)
    shape = np.log1p(ratio * excess).mean(axis=0)
    return (size * shape + 5) / (size + 10), shape / ratio
