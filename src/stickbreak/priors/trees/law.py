"""What the law of a tree's splits must offer."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from stickbreak.numerics.arrays import Array, Integers
from stickbreak.priors.trees.laws import Laws


class Exact(NamedTuple):
    """A posterior's closed forms."""

    log_ratio: float  # the evidence over the base's likelihood
    mean: Array  # each node's mass
    held_out: Array  # the same, with one of the node's own observations left out


class SplitLaw(ABC):
    """The law of a tree's splits. `counts` and `shares` have one value a node, as in `heaps`."""

    @abstractmethod
    def given(self, counts: Array, shares: Array) -> Exact: ...

    @abstractmethod
    def draw(self, counts: Array, shares: Array, size: int, rng: np.random.Generator) -> Array:
        """Posterior splits, of shape (size, leaves)."""

    @abstractmethod
    def laws(self, nodes: Integers, counts: Array, shares: Array) -> Laws:
        """For the sampler, the prior of these nodes' splits, given the other nodes' counts.

        The nodes are sorted, and include their own parents.
        """

    def draw_others(
        self, nodes: Integers, states: Array, counts: Array, shares: Array, rng: np.random.Generator
    ) -> Array:
        """As `draw`, given the hidden states (size, nodes) of nodes whose own splits are unused."""
        return self.draw(counts, shares, len(states), rng)
