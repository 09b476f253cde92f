"""Splits whose precisions form a Markov chain down the tree: the forward–backward recursion."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from stickbreak.numerics import binary_trees
from stickbreak.numerics.arrays import Array, Integers, Mask
from stickbreak.numerics.rising import log_split_evidence
from stickbreak.priors.trees import markov_tree
from stickbreak.priors.trees.law import Exact, SplitLaw
from stickbreak.priors.trees.laws import Laws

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
    for nodes, left, right in binary_trees.levels(len(own)):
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

    def log_likelihoods(self, counts: Array, shares: Array) -> Array:
        """Each split's evidence in each state, over that of following the base."""
        left, right = counts[0::2], counts[1::2]
        finite = self.precisions[np.isfinite(self.precisions)]
        logs, busy = np.zeros((len(left), len(self.precisions))), left + right > 1
        busy[0] = False
        a, b = (shares[side::2][busy, None] * finite for side in (0, 1))
        logs[busy, : len(finite)] = log_split_evidence(a, b, left[busy, None], right[busy, None])
        return logs

    def upward(self, logs: Array) -> Messages:
        own, inherited, evidence = markov_tree.upward(logs + self._allowed, self.moves)
        return Messages(own, inherited, evidence - self._log_chance)

    def given(self, counts: Array, shares: Array) -> Exact:
        messages = self.upward(self.log_likelihoods(counts, shares))
        precisions, totals = np.minimum(self.precisions, 1e100), binary_trees.with_sibling(counts)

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
        return self.draw_others(np.empty(0, np.int64), np.empty((size, 0)), counts, shares, rng)

    def laws(self, nodes: Integers, counts: Array, shares: Array) -> Laws:
        children = np.column_stack([2 * nodes, 2 * nodes + 1])
        laws = Laws.beta(np.minimum(self.precisions, 1e100)[:, None] * shares[children][:, None])
        inherited = self.upward(self.log_likelihoods(counts, shares)).inherited
        inherited[nodes] = 1  # the sampler passes these messages itself
        with np.errstate(divide="ignore"):
            logs = self._allowed[nodes] + np.log(inherited[children]).sum(axis=1)
        logs -= special.betaln(laws.shapes[..., 0], laws.shapes[..., 1])
        return laws._replace(log_weights=logs, moves=np.ascontiguousarray(self.moves))

    def draw_others(
        self, nodes: Integers, states: Array, counts: Array, shares: Array, rng: np.random.Generator
    ) -> Array:
        own = self.upward(self.log_likelihoods(counts, shares)).own
        held = np.full((len(states), len(own)), -1, np.int8)
        held[:, nodes] = states
        return markov_tree.draw_splits(self.moves, own, self.precisions, shares, counts, held, rng)
