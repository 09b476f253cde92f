"""A tree's splits when each node has a hidden state that depends on its parent's."""

import numpy as np

from stickbreak.numerics.arrays import Array
from stickbreak.numerics.jit import kernel


@kernel
def upward(logs: Array, moves: Array) -> tuple[Array, Array, float]:
    """Each subtree's likelihood given its state, and given its parent's; and the log evidence.

    `logs` (splits, states) are the splits' own log likelihoods. Each node's values are rescaled.
    """
    leaves, kinds = logs.shape
    own, inherited, evidence = np.ones((leaves, kinds)), np.ones((2 * leaves, kinds)), 0.0
    for node in range(leaves - 1, 0, -1):
        top, scale = -np.inf, 0.0
        for j in range(kinds):
            top = max(top, logs[node, j])
        for j in range(kinds):
            here = np.exp(logs[node, j] - top) if logs[node, j] < top else 1.0
            own[node, j] = here * inherited[2 * node, j] * inherited[2 * node + 1, j]
            scale = max(scale, own[node, j])
        evidence += top + np.log(scale)
        for i in range(kinds - 1, -1, -1):
            own[node, i] /= scale
            total = 0.0
            for j in range(i, kinds):  # states never fall
                total += moves[i, j] * own[node, j]
            inherited[node, i] = total
    total = 0.0
    for j in range(kinds):
        total += moves[kinds, j] * own[1, j]
    return own, inherited, evidence + np.log(total)


@kernel
def draw_splits(
    moves: Array,
    evidence: Array,
    precisions: Array,
    shares: Array,
    counts: Array,
    held: Array,
    rng: np.random.Generator,
) -> Array:
    """Splits from the root down, in the shape of `held`, which has the known states and else −1.

    A node's state is j with a chance ∝ moves[parent's state, j] × evidence[node, j], and the root
    reads the last row of `moves`. Its split is Beta(ν_j·share + left, ν_j·(1 − share) + right).
    """
    leaves, kinds = evidence.shape
    splits = np.full(held.shape, 0.5)
    states, running = np.full(leaves, len(moves) - 1), np.empty(kinds)
    for draw in range(len(held)):
        for node in range(1, leaves):
            state = states[node // 2]
            if held[draw, node] >= 0:
                state = held[draw, node]
            elif state != kinds - 1:  # the stiffest state is never left
                total = 0.0
                for j in range(kinds):
                    total += moves[state, j] * evidence[node, j]
                    running[j] = total
                goal, state = rng.random() * total, 0
                while state < kinds - 1 and running[state] <= goal:
                    state += 1
            states[node], share, precision = state, shares[2 * node], precisions[state]
            if precision < np.inf:
                share = rng.beta(
                    precision * share + counts[2 * node],
                    precision * shares[2 * node + 1] + counts[2 * node + 1],
                )
            splits[draw, node] = share
    return splits
