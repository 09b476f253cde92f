"""One side of a comparison, taken apart into its atoms and its smooth part."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from stickbreak.distances.table import Table
from stickbreak.distributions.atoms import WithAtoms
from stickbreak.distributions.base import Densities, Distributions
from stickbreak.distributions.fixed import Fixed, is_scipy
from stickbreak.distributions.predictive import Predictive
from stickbreak.numerics.arrays import Array, Integers
from stickbreak.posterior.column import Posterior
from stickbreak.priors.dirichlet_process.urn import Urn
from stickbreak.recording.rounded import Rounded

TAIL = np.array([1e-12, 1e-9, 1e-6, 1e-4, 3e-3, 0.03, 0.1, 0.21, 0.35])
MOST_LATTICE_POINTS = 4096
MOST_COUNTS = 2**16


def law_of(operand: Any) -> Law:
    if isinstance(operand, Law):
        return operand
    if isinstance(operand, Posterior):
        return Law(operand.draws)
    if isinstance(operand, Predictive):
        return Law(_with_atoms(operand.batch))
    if isinstance(operand, Distributions):
        return Law(operand)
    if is_scipy(operand):
        return Law(_tabulated(Fixed(operand)))
    raise TypeError(
        f"A {type(operand).__name__} is not a distribution of one variable; give a SciPy "
        "distribution, a posterior or its predictive. To compare a sample, fit it first."
    )


def _with_atoms(batch: Distributions) -> Distributions:
    """A Dirichlet process's predictive as the data's atoms beside the base's density."""
    if not isinstance(batch, Urn) or np.any(batch.lower < batch.upper) or not batch.masses.any():
        return batch
    if batch.fresh is not None and Fixed(batch.fresh.partition.base).is_discrete:
        return batch
    masses = batch.masses * ((1 - batch.fresh_mass) / batch.masses.sum())
    return WithAtoms(batch.upper, masses[None], batch.fresh)


def _tabulated(batch: Distributions) -> Distributions:
    return Table(batch.distribution) if isinstance(batch, Fixed) and batch.is_discrete else batch


@dataclass(frozen=True, eq=False)
class Law:
    """Each draw is some point masses, plus `share` times its `body`."""

    batch: Distributions

    def __len__(self) -> int:
        return len(self.batch)

    def take(self, indices: Integers) -> Law:
        whole = len(self) == 1 or np.array_equal(indices, np.arange(len(self)))
        return self if whole else Law(self.batch.take(indices))

    @cached_property
    def body(self) -> Distributions | None:
        inner = self.batch.smooth if isinstance(self.batch, WithAtoms) else self.batch
        return None if inner is None else _tabulated(inner)

    @cached_property
    def share(self) -> Array:
        """Shape (draws or 1, 1)."""
        if isinstance(self.batch, WithAtoms):
            return np.maximum(self.batch.smooth_mass, 0)
        return np.ones((1, 1))

    @property
    def density(self) -> Densities | None:
        return self.body if isinstance(self.body, Densities) else None

    @property
    def smooth_share(self) -> Array:
        return self.share[:, 0] * (self.density is not None)

    @property
    def is_exact(self) -> bool:
        """Whether this is a SciPy distribution, which is cheap to evaluate and free of noise."""
        return isinstance(self.batch, Fixed | Table)

    @cached_property
    def few(self) -> Distributions:
        return self.batch if len(self) == 1 else self.batch.spread(4)

    @cached_property
    def landmarks(self) -> Array:
        """Quantiles, out to tail chances of 1e-12."""
        lower = np.append(TAIL, 0.5)
        if isinstance(self.batch, Fixed):
            # SciPy warns where it can't pin down a far quantile, but any point near it will do.
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                quantiles = np.append(self.batch.ppf(lower), self.batch.isf(TAIL))
        else:
            quantiles = self.few.ppf(np.append(lower, 1 - TAIL))
        pooled = np.sort(quantiles[abs(quantiles) < 1e150])
        return np.append(pooled[:-1][:: len(self.few)], pooled[-1])

    def logpdf(self, x: Array) -> Array:
        assert self.density is not None
        logs = self.density.logpdf(x)
        logs[np.isnan(logs)] = -np.inf  # SciPy's formulas can break down far out in a tail
        return logs if self.body is self.batch else logs + np.log(self.share)

    def smooth_mass(self, lower: Array, upper: Array) -> Array:
        assert self.density is not None
        ends, back = np.unique(np.append(lower, upper), return_inverse=True)
        start, stop = np.split(self.density.cdf(ends)[:, back], 2, axis=1)
        return np.asarray(self.share * np.maximum(stop - start, 0))

    def smooth_outside(self, low: float, high: float) -> Array:
        """The smooth part's mass below and above, of shape (draws, 2)."""
        assert self.density is not None
        return np.asarray(self.share * np.hstack([self.density.cdf(low), self.density.sf(high)]))

    @cached_property
    def atoms(self) -> Array:
        """Atoms that all draws share. Of a very fine lattice, only some."""
        own = self.batch.values if isinstance(self.batch, WithAtoms) else np.empty(0)
        if isinstance(self.body, Table):
            return np.union1d(own, self.body.points)
        if isinstance(self.body, Rounded):
            return np.union1d(own, self._lattice_points(self.body))
        if self.body is None or self.density is not None:
            return own
        marks = self.landmarks
        counts = np.all(marks % 1 == 0) and np.ptp(marks) < MOST_COUNTS
        whole = np.arange(marks[0], marks[-1] + 1) if counts else np.empty(0)
        return np.unique(np.concatenate([own, self.body.breaks(), whole]))

    def _lattice_points(self, body: Rounded) -> Array:
        marks = np.rint(body.lattice.position(Law(body).landmarks))
        if np.ptp(marks) < MOST_LATTICE_POINTS:
            return body.lattice.value(np.arange(marks[0], marks[-1] + 1))
        steps = np.linspace(0, len(marks) - 1, MOST_LATTICE_POINTS)
        return body.lattice.value(np.unique(np.interp(steps, range(len(marks)), marks).round()))

    def log_masses(self, x: Array, *, blocks: bool) -> Array:
        """The atoms at sorted points. With `blocks`, a lattice point takes in those left out."""
        logs = np.log(self.share) + self._body_log_masses(x, blocks)
        if not isinstance(self.batch, WithAtoms):
            return np.asarray(logs)
        nearest = np.minimum(np.searchsorted(self.batch.values, x), len(self.batch.values) - 1)
        own = self.batch.masses[:, nearest] * (self.batch.values[nearest] == x)
        return np.asarray(np.logaddexp(logs, np.log(own)))

    def _body_log_masses(self, x: Array, blocks: bool) -> Array:
        body = self.body
        if body is None or self.density is not None or not len(x):
            return np.full((1, len(x)), -np.inf)
        if isinstance(body, Table):
            return np.asarray(body.distribution.logpmf(x))[None]
        if not isinstance(body, Rounded):
            return np.log(body.mass(np.nextafter(x, -np.inf), x))
        # Only the first of several points that round to one lattice point gets its mass.
        on = np.flatnonzero(body.lattice.holds(x))
        on = on[np.unique(np.rint(body.lattice.position(x[on])), return_index=True)[1]]
        lower, upper = x[on] - body.lattice.step, x[on]
        if blocks:
            lower, upper = np.append(-np.inf, upper[:-1]), np.append(upper[:-1], np.inf)
        masses = np.zeros((len(body), len(x)))
        masses[:, on] = body.mass(lower, upper)
        return np.log(masses)

    def log_unlisted(self, log_masses: Array) -> Array:
        """The log mass of all atoms other than these."""
        if isinstance(self.body, Table) and log_masses.size:
            return np.full(1, -np.inf)
        rest = 1 - self.smooth_share - np.exp(log_masses).sum(axis=1)
        return np.log(np.where(rest > 1e-9, rest, 0))
