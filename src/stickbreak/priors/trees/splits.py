"""What a prior on a tree's splits must offer, and the passes over its hidden states.

Nodes are numbered as in `numerics.binary_trees`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from stickbreak.numerics.arrays import Array, Integers
from stickbreak.numerics.jit import kernel, routine
from stickbreak.numerics.linalg import dot

STIFFEST = 1e10  # stands in for any larger a + b, whose logs would lose their digits


class ClosedForms(NamedTuple):
    """What is known exactly of the posterior, given each node's count."""

    log_ratio: float  # the evidence over the base's likelihood
    mean: Array  # each node's mass
    held_out: Array  # the same, with one of the node's own observations left out


class LogitPrior(NamedTuple):
    """The prior of some splits y = low + (high − low)·σ(z), in the logits z that a sampler moves.

    Given a split's hidden state, it is ∝ σ(z)^a·σ(−z)^b·exp(excess(z)). A Beta has no excess.
    """

    shapes: Array  # (splits, states, 2): a and b
    log_weights: Array  # (splits, states): the rest of the tree's evidence, less log B(a, b)
    transitions: Array  # (states + 1, states): from the parent's state; the root reads the last row
    bounds: Array  # (splits, 2): low and high
    tables: Integers  # each split's table of the excess, or −1
    excess: Array  # (tables, 2, knots): rising z, and the excess there

    @classmethod
    def beta(cls, shapes: Array) -> LogitPrior:
        """Beta splits, with shapes (splits, states, 2) and independent states."""
        size, states, _ = shapes.shape
        shapes = shapes / np.maximum(shapes.sum(axis=2, keepdims=True) / STIFFEST, 1)
        return cls(
            np.ascontiguousarray(np.maximum(shapes, 1e-200)),
            np.zeros((size, states)),
            np.full((states + 1, states), 1 / states),
            np.tile([0.0, 1.0], (size, 1)),
            np.full(size, -1),
            np.empty((0, 2, 0)),
        )


class Splits(ABC):
    """A prior on all of a tree's splits.

    `counts` has the observations in each node, and `shares` its part of its parent's base mass.
    """

    @abstractmethod
    def closed_forms(self, counts: Array, shares: Array) -> ClosedForms: ...

    @abstractmethod
    def draw(self, counts: Array, shares: Array, size: int, rng: np.random.Generator) -> Array:
        """Posterior splits, of shape (size, leaves)."""

    @abstractmethod
    def logit_prior(self, nodes: Integers, counts: Array, shares: Array) -> LogitPrior:
        """For the sampler, the prior of these nodes' splits, given the other nodes' counts.

        The nodes are sorted, and include their own parents.
        """

    def draw_others(
        self, nodes: Integers, states: Array, counts: Array, shares: Array, rng: np.random.Generator
    ) -> Array:
        """As `draw`, given the hidden states (size, nodes) of nodes whose own splits are unused."""
        return self.draw(counts, shares, len(states), rng)


@kernel
def pass_up(logs: Array, transitions: Array, parents: Integers) -> tuple[Array, Array, float]:
    """Each subtree's likelihood given its hidden state, and given its parent's; and the evidence.

    `logs` (splits, states) are the splits' own log likelihoods, the root's first and parents before
    their children. Each subtree's values are rescaled, and the evidence is a log.
    """
    size, kinds = logs.shape
    own, inherited, evidence = np.ones((size, kinds)), np.empty((size, kinds)), 0.0
    for node in range(size - 1, -1, -1):
        top, scale = -np.inf, 0.0
        for j in range(kinds):
            top = max(top, logs[node, j])
        for j in range(kinds):
            if logs[node, j] < top:
                own[node, j] *= np.exp(logs[node, j] - top)
            scale = max(scale, own[node, j])
        evidence += top + np.log(scale)
        for i in range(kinds - 1, -1, -1):
            own[node, i] /= scale
            total = 0.0
            for j in range(i, kinds):  # states never fall
                total += transitions[i, j] * own[node, j]
            inherited[node, i] = total
            if node > 0:
                own[parents[node], i] *= total
    return own, inherited, evidence + np.log(dot(transitions[kinds], own[0]))


@routine
def draw_state(transitions: Array, own: Array, rng: np.random.Generator) -> int:
    """State j has a chance ∝ transitions[j]·own[j], from the parent's row and `pass_up`'s."""
    rest = rng.random() * dot(transitions, own)
    for state in range(len(own) - 1):
        rest -= transitions[state] * own[state]
        if rest < 0:
            return state
    return len(own) - 1
