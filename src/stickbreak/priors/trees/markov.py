"""Splits whose precisions form a Markov chain down the tree: the forward–backward recursion."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stickbreak.arrays import Array, Integers, Mask
from stickbreak.priors.trees.posterior import Exact, SplitLaw, Step
from stickbreak.samplers import heaps, markov_tree
from stickbreak.samplers.rising import log_split_evidence

LOOSE = 4.0  # the highest precision of a loose split


class Messages(NamedTuple):
    """The likelihood of each node's subtree, up to a factor a node, with shape (nodes, states)."""

    own: Array  # given the node's state
    inherited: Array  # given its parent's
    log_ratio: float


def downward(messages: Messages, moves: Array, factors: Array) -> Array:
    """The posterior mean of a product of factors along the path to each node, by parent's state.

    `factors` (nodes, states) depend on the state of the node's parent. With factors of one, a row
    of the result is the posterior of that state.
    """
    own, inherited, _ = messages
    result, reach = np.zeros(inherited.shape), np.zeros(inherited.shape)
    result[:2, 0], reach[1] = 1, moves[-1] / (own[1] @ moves[-1])
    for nodes, left, right in heaps.levels(len(own)):
        for children in (left, right):
            result[children] = reach[nodes] * own[nodes] * factors[children]
            reach[children] = (
                result[children] / np.maximum(inherited[children], 1e-300) @ moves[:-1]
            )
    return result


class MarkovSplits(SplitLaw):
    """The states are the precisions and, if a cell may stop, infinity.

    The prior is conditioned on the `loose` splits having low precisions.
    """

    def __init__(
        self, precisions: Sequence[float], stop: float, stickiness: float, loose: Mask
    ) -> None:
        steps = np.arange(len(precisions))
        onward = np.triu(np.exp(-stickiness * abs(steps - steps[:, None])))
        onward = np.vstack([onward, np.ones(len(steps))])
        self.moves = onward / onward.sum(axis=1, keepdims=True)
        self.precisions = np.array(precisions, float)
        if stop > 0:
            self.moves = np.column_stack([(1 - stop) * self.moves, np.full(len(onward), stop)])
            self.moves = np.insert(self.moves, -1, np.append(0 * steps, 1), axis=0)
            self.precisions = np.append(self.precisions, np.inf)
        stiff = self.precisions > max(LOOSE, precisions[0])
        self._allowed = np.where(loose[:, None] & stiff, -np.inf, 0)
        self._log_chance = markov_tree.upward(self._allowed, self.moves)[2]
        self._latest: tuple[Array, Array, Array] | None = None

    def log_likelihoods(self, counts: Array, shares: Array) -> Array:
        """Each split's evidence in each state, over that of following the base."""
        left, right = counts[0::2], counts[1::2]
        finite = self.precisions[np.isfinite(self.precisions)]
        logs, stale = np.zeros((len(left), len(self.precisions))), left + right > 1
        # A chain changes few counts from one sweep to the next.
        if (latest := self._latest) is not None and latest[0] is shares:
            same = (left == latest[1][0::2]) & (right == latest[1][1::2])
            logs[same], stale = latest[2][same], stale & ~same
        stale[0] = False
        a, b = (shares[side::2][stale, None] * finite for side in (0, 1))
        logs[stale, : len(finite)] = log_split_evidence(a, b, left[stale, None], right[stale, None])
        self._latest = (shares, counts, logs)
        return logs

    def upward(self, logs: Array) -> Messages:
        own, inherited, evidence = markov_tree.upward(logs + self._allowed, self.moves)
        return Messages(own, inherited, evidence - self._log_chance)

    def given(self, counts: Array, shares: Array) -> Exact:
        messages = self.upward(self.log_likelihoods(counts, shares))
        precisions, totals = np.minimum(self.precisions, 1e100), heaps.with_sibling(counts)

        def means(fewer: int) -> Array:
            here, both = (np.maximum(n - fewer, 0)[:, None] for n in (counts, totals))
            return np.asarray(
                (precisions * np.maximum(shares, 1e-300)[:, None] + here) / (precisions + both)
            )

        mean = downward(messages, self.moves, means(0)).sum(axis=1)
        # p(x | the rest) = 1 / E[1 / p(x | the rest, the states)], under the full posterior.
        inverse = np.where(counts[:, None] > 0, 1 / means(1), 1)
        return Exact(
            messages.log_ratio, mean, 1 / downward(messages, self.moves, inverse).sum(axis=1)
        )

    def draw(self, counts: Array, shares: Array, size: int, rng: np.random.Generator) -> Array:
        return self._draw(counts, shares, size, rng)[0]

    def step(
        self, splits: Array, counts: Array, shares: Array, rng: np.random.Generator
    ) -> tuple[Array, Step]:
        fresh, states = self._draw(counts, shares, 1, rng)
        precisions = self.precisions[states[1:]]
        free = 1 + np.flatnonzero(np.isfinite(precisions))
        children = np.array([2 * free, 2 * free + 1])
        shapes = precisions[free - 1] * shares[children]

        def given_states(
            splits: Array, counts: Array, shares: Array, rng: np.random.Generator
        ) -> tuple[Array, Step]:
            moved = splits.copy()
            moved[free] = rng.beta(*(shapes + counts[children]))
            return moved, given_states

        return fresh[0], given_states

    def _draw(
        self, counts: Array, shares: Array, size: int, rng: np.random.Generator
    ) -> tuple[Array, Integers]:
        own = self.upward(self.log_likelihoods(counts, shares)).own
        return markov_tree.draw_splits(self.moves, own, self.precisions, shares, counts, size, rng)
