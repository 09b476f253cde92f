"""Independent splits with any continuous laws: each posterior is tabulated on its own grid."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from stickbreak.distributions.fixed import Fixed
from stickbreak.numerics import binary_trees
from stickbreak.numerics.arrays import Array, Integers, count_below
from stickbreak.priors.trees.law import Exact, SplitLaw
from stickbreak.priors.trees.laws import Laws

REACH = 30.0  # of the grids, in logits
NEGLIGIBLE = 25.0  # log densities this far below the peak
EXCESS_KNOTS = 4096
KNOTS = (49, 49, 49, 193)  # in each round of closing in


class _Level:
    """One level's law, on the logit scale z of its own support."""

    def __init__(self, law: Any) -> None:
        self.law = Fixed(law)
        self.low, self.high = self.law.support
        quantiles = self.law.ppf((np.arange(64) + 0.5) / 64)[0]
        logits = special.logit((quantiles - self.low) / (self.high - self.low))
        self.knots = np.union1d(np.linspace(-REACH, REACH, 31), np.clip(logits, -REACH, REACH))
        ends = self.split(np.array([-REACH, REACH]))
        self.beyond = np.array([self.law.cdf(ends[0]).item(), self.law.sf(ends[1]).item()])
        self.logits = np.clip(logits, -REACH, REACH)
        self.is_beta = getattr(getattr(law, "dist", None), "name", "") == "beta"

    @cached_property
    def like(self) -> Array:
        """The shapes of the Beta, stretched over the same support, that has the same moments."""
        unit = special.expit(self.logits)
        mean, variance = unit.mean(), max(unit.var(), 1e-30)
        if self.is_beta:
            (mean, variance), width = self.law.distribution.stats(), self.high - self.low
            mean, variance = (mean - self.low) / width, variance / width**2
        return np.asarray(np.array([mean, 1 - mean]) * max(mean * (1 - mean) / variance - 1, 1e-9))

    def excess(self) -> Array:
        """Knots that crowd where the law does, and its log density over that Beta's there."""
        centre, scale = np.median(self.logits), max(self.logits.std(), 1e-9)
        ends = np.arcsinh((np.array([-0.7, 0.7]) * REACH - centre) / scale)
        z = centre + scale * np.sinh(np.linspace(ends[0], ends[1], EXCESS_KNOTS))
        logs = self.log_density(self.split(z)) - (self.like - 1) @ special.log_expit([z, -z])
        return np.array([z, np.where(np.isfinite(logs), logs, logs[np.isfinite(logs)].min() - 100)])

    def split(self, z: Array) -> Array:
        return np.asarray(self.low + (self.high - self.low) * special.expit(z))

    def log_density(self, y: Array) -> Array:
        with np.errstate(divide="ignore"):
            return self.law.logpdf(y.ravel()).reshape(y.shape)

    def table(self, left: Array, right: Array) -> tuple[Array, Array, Array]:
        """Knots, their posterior weights, and log E[Y^left (1 − Y)^right], for each pair."""
        pairs, back = np.unique(left + 1j * right, return_inverse=True)
        z, rows = self.knots[None], np.arange(len(pairs))
        for size in (*KNOTS, 0):
            y = self.split(z)
            likelihood = pairs.real[:, None] * np.log(y) + pairs.imag[:, None] * np.log1p(-y)
            logs = likelihood + self.log_density(y) - abs(z) - 2 * np.log1p(np.exp(-abs(z)))
            if size:
                likely = logs >= logs.max(axis=1, keepdims=True) - NEGLIGIBLE
                first = np.maximum(likely.argmax(axis=1) - 1, 0)
                last = z.shape[1] - 1 - np.maximum(likely[:, ::-1].argmax(axis=1) - 1, 0)
                z = np.broadcast_to(z, logs.shape)
                z = np.linspace(z[rows, first], z[rows, last], size, axis=1)
        logs += np.log((z[:, 1:2] - z[:, :1]) * (self.high - self.low))
        with np.errstate(divide="ignore"):
            outside = np.log(self.beyond * (abs(z[:, [0, -1]]) == REACH)) + likelihood[:, [0, -1]]
        logs[:, [0, -1]] = np.logaddexp(logs[:, [0, -1]] - np.log(2), outside)
        total = special.logsumexp(logs, axis=1)
        return z[back], np.exp(logs - total[:, None])[back], total[back]


class TabulatedSplits(SplitLaw):
    def __init__(self, laws: Sequence[Any], tails: Any = None) -> None:
        """One law a level, and one for the outermost splits from level 2 on."""
        splits = np.arange(2 ** len(laws))
        self._which = np.frexp(splits)[1].astype(np.int64) - 1  # each split's law
        if tails is not None and len(laws) > 1:
            self._which[binary_trees.outermost(len(splits)) & (splits > 1)] = len(laws)
        groups = [(law, splits[self._which == k]) for k, law in enumerate([*laws, tails])]
        self._which = np.searchsorted(np.unique(self._which[1:]), self._which)
        self.levels = [
            (_Level(law), (nodes, 2 * nodes, 2 * nodes + 1)) for law, nodes in groups if len(nodes)
        ]

    def given(self, counts: Array, shares: Array) -> Exact:
        log_ratio, mean, fewer = 0.0, np.ones(len(counts)), np.ones(len(counts))
        for level, (_, left, right) in self.levels:
            a, b = counts[left], counts[right]
            z, weights, logs = level.table(a, b)
            mean[left] = np.sum(weights * level.split(z), axis=1)
            mean[right] = 1 - mean[left]
            fewer[left] = np.exp(logs - level.table(np.maximum(a - 1, 0), b)[2])
            fewer[right] = np.exp(logs - level.table(a, np.maximum(b - 1, 0))[2])
            log_ratio += logs @ (a + b > 0) - a @ np.log(shares[left]) - b @ np.log(shares[right])
        return Exact(
            float(log_ratio), binary_trees.along_paths(mean), binary_trees.along_paths(fewer)
        )

    def draw(self, counts: Array, shares: Array, size: int, rng: np.random.Generator) -> Array:
        splits = np.full((size, len(counts) // 2), 0.5)
        for level, (nodes, left, right) in self.levels:
            z, weights, _ = level.table(counts[left], counts[right])
            knot = count_below(np.cumsum(weights[:, :-1], axis=1), rng.random((len(z), size)))
            jitter = (rng.random(knot.shape) - 0.5) * (z[:, 1:2] - z[:, :1])
            splits[:, nodes] = level.split(np.take_along_axis(z, knot, axis=1) + jitter).T
        return splits

    def laws(self, nodes: Integers, counts: Array, shares: Array) -> Laws:
        levels, which = [level for level, _ in self.levels], self._which[nodes]
        laws = Laws.beta(np.array([level.like for level in levels])[which, None])
        bounds = np.array([level.law.support for level in levels], float)
        plain = np.array([level.is_beta for level in levels]) & (bounds == [0, 1]).all(axis=1)
        if plain.all():
            return laws
        excess = np.array([level.excess() for level in levels])
        tables = np.where(plain[which], -1, which).astype(np.int64)
        return laws._replace(bounds=bounds[which], tables=tables, excess=excess)
