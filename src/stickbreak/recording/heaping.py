"""Rounded values that pile up on some points of the lattice more than any smooth density allows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from stickbreak.data.observations import Observations
from stickbreak.distributions.atoms import WithAtoms
from stickbreak.distributions.base import Distributions
from stickbreak.numerics.arrays import Array

MAX_VALUES = 6000  # distinct ones
SIGNIFICANT = 2.5  # standard deviations of χ²


@dataclass(frozen=True, eq=False)
class Heaps:
    """Masses (draws, values) that go to the values seen, and not to the rounded smooth part."""

    values: Array
    masses: Array

    def mean(self) -> Heaps:
        return Heaps(self.values, self.masses.mean(axis=0, keepdims=True))

    def added_to(self, recorded: Distributions, slack: float) -> WithAtoms:
        values, masses, smooth = np.empty(0), np.empty((len(recorded), 0)), recorded
        if isinstance(recorded, WithAtoms) and recorded.smooth is not None:
            values, masses, smooth = recorded.values, recorded.masses, recorded.smooth
        heaps = self.masses * (1 - masses.sum(axis=1, keepdims=True))
        union = np.union1d(values, self.values)
        total = np.zeros((len(recorded), len(union)))
        total[:, np.searchsorted(union, self.values)] = heaps
        total[:, np.searchsorted(union, values)] += masses
        return WithAtoms(union, total, smooth, heaps.sum(axis=1, keepdims=True), slack)


def find_heaps(
    rows: Observations, predictive: Distributions, size: int, rng: np.random.Generator
) -> Heaps | None:
    """Shrink from the smooth fit towards the sample, by as much as the fit measurably misses it.

    The share is James and Stein's, from χ² on bins of at least about eight values.
    """
    if not rows.is_exact or rows.weights is not None or len(rows.counts) > MAX_VALUES:
        return None
    bins = min(rows.size // 8, MAX_VALUES)
    running = np.cumsum(rows.counts)
    last = np.unique(np.searchsorted(running, np.arange(1, bins) / bins * rows.size))
    last = last[last < len(running) - 1]
    middles = (rows.lower[last] + rows.lower[last + 1]) / 2
    seen = np.diff(running[last], prepend=0, append=rows.size)
    expected = rows.size * np.diff(predictive.cdf(middles)[0], prepend=0, append=1)
    chi_square, noise = 4 * np.sum((np.sqrt(seen) - np.sqrt(abs(expected))) ** 2), len(last)
    if chi_square <= noise + SIGNIFICANT * np.sqrt(2 * noise) + 4:
        return None
    share = 1 - noise / chi_square
    # The two parts are drawn independently, so this one varies more, to make up one sample's worth.
    weights = rng.standard_gamma(rows.counts * share / (2 - share), (size, len(rows.counts)))
    return Heaps(rows.lower, share * weights / weights.sum(axis=1, keepdims=True))
