"""Random masses on too many leaves to store, made again from seeds whenever they are asked for."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from stickbreak.distributions import lazy_walk as lazy_tree
from stickbreak.numerics.arrays import Array, Integers


class Leaves(NamedTuple):
    """Each of shape (draws, targets)."""

    number: Integers
    before: Array
    after: Array
    mass: Array  # after − before, without the cancellation


@dataclass(frozen=True, eq=False)
class LazyTree:
    """Blocks of leaves with stored masses, each halved again and again by Beta splits.

    A half's Beta parameter is its level's strength plus the shapes of its occupied leaves. With no
    strengths, the leaves of a block are Dirichlet. A query costs one split a level.
    """

    starts: Integers  # each block's first leaf, then the number of leaves
    masses: Array  # (draws, blocks)
    shapes: Array  # of the occupied leaves
    seeds: Integers  # one a draw
    occupied: Integers | None = None  # sorted; by default every leaf
    strengths: tuple[float, ...] = ()

    @staticmethod
    def new_seeds(size: int, rng: np.random.Generator | None) -> Integers:
        """Seeds for random trees or, with no generator, for the tree of their mean."""
        return np.full(size, lazy_tree.MEAN) if rng is None else rng.integers(2**63, size=size)

    def take(self, indices: Integers) -> LazyTree:
        taken = replace(self, masses=self.masses[indices], seeds=self.seeds[indices])
        vars(taken)["_shared"] = self._shared
        return taken

    @cached_property
    def _shared(self) -> tuple[Integers, Array, Array]:
        occupied = np.arange(len(self.shapes)) if self.occupied is None else self.occupied
        strengths = np.zeros(lazy_tree.MAX_LEVELS)
        strengths[: len(self.strengths)] = self.strengths
        return occupied, np.append(0.0, np.cumsum(self.shapes)), strengths

    @property
    def running(self) -> Array:
        """The sum of the shapes before each occupied leaf, and then of all."""
        return self._shared[1]

    @cached_property
    def _below(self) -> Array:
        return np.pad(np.cumsum(self.masses, axis=1), ((0, 0), (1, 0)))

    @property
    def total(self) -> Array:
        """Shape (draws, 1)."""
        return self._below[:, -1:]

    def leaves(self, numbers: Integers) -> Leaves:
        return self._walk(numbers, lazy_tree.BY_LEAF)

    def reaching(self, masses: Array) -> Leaves:
        """The first leaves at which the running total reaches these masses."""
        return self._walk(np.clip(masses, np.finfo(float).tiny, self.total), lazy_tree.BY_MASS)

    def run_masses(self, firsts: Integers) -> Array:
        """The masses, (draws, runs), of the runs of leaves that start at `firsts`."""
        before = self._walk(firsts[None], lazy_tree.BY_EDGE).before
        return np.diff(before, axis=1, append=self.total)

    def _walk(self, targets: Array, mode: int) -> Leaves:
        targets = np.array(targets, float, order="C")
        found = lazy_tree.walk(self.starts, self._below, *self._shared, self.seeds, targets, mode)
        return Leaves(found[0].astype(np.int64), *found[1:])
