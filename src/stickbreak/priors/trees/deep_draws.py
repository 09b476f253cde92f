"""Draws of a Pólya tree with too many leaves to store."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from stickbreak.data.validation import Support
from stickbreak.distributions.base import Densities
from stickbreak.distributions.lazy_tree import LazyTree
from stickbreak.distributions.partition import Partition
from stickbreak.numerics.arrays import Array, Integers


def leaf_of(position: Array) -> Integers:
    """The right-closed leaf at a position that is measured in leaves."""
    return np.maximum(np.ceil(position).astype(np.int64) - 1, 0)


@dataclass(frozen=True, eq=False)
class DeepTree(Densities):
    """The leaves of `tree` have equal shares of the base's mass in `whole`."""

    whole: Partition
    tree: LazyTree

    def __len__(self) -> int:
        return len(self.tree.seeds)

    @property
    def support(self) -> Support:
        return self.whole.support

    def take(self, indices: Integers) -> Self:
        return replace(self, tree=self.tree.take(indices))

    def _position(self, x: Array) -> Array:
        return np.asarray(self.whole.shares(x, 0)[0] * self.tree.starts[-1])

    def _cdf(self, x: Array) -> Array:
        position = self._position(x)
        leaf = self.tree.leaves(leaf_of(position))
        return np.minimum(leaf.before + (position - leaf.number) * leaf.mass, 1)

    def _logpdf(self, x: Array) -> Array:
        masses = self.tree.leaves(leaf_of(self._position(x))).mass
        with np.errstate(divide="ignore"):
            ratio = np.log(masses * self.tree.starts[-1] / self.whole.masses[0])
        return np.asarray(ratio + self.whole.log_density(x))

    def _ppf(self, p: Array) -> Array:
        leaf = self.tree.reaching(p)
        share = np.clip((p - leaf.before) / np.maximum(leaf.mass, 1e-300), 0, 1)
        return self.whole.point((leaf.number + share) / self.tree.starts[-1], 0)

    def tail_indices(self) -> Array:
        return np.tile(self.whole.tail_indices, (len(self), 1))
