"""Sample the splits that censored rows bear on. The others are conjugate, and are drawn last."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import stats

from stickbreak.inference.chains import Run, Sampling, Trace
from stickbreak.inference.diagnostics import Diagnostics
from stickbreak.numerics import binary_trees
from stickbreak.numerics.arrays import Array
from stickbreak.priors.trees import chain as tree_chain
from stickbreak.priors.trees import pieces as tree_pieces
from stickbreak.priors.trees.hamiltonian import laplace
from stickbreak.priors.trees.law import SplitLaw
from stickbreak.priors.trees.layout import Layout
from stickbreak.priors.trees.rows import Tally
from stickbreak.priors.trees.target import Target

WATCHED = np.linspace(0.05, 0.95, 7)  # levels of the CDF by which chains are judged
GIBBS_EVERY = 4  # sweeps, or half as many if there are hidden states, which only that step moves
FIRST_STEP = 0.5


class _Tree:
    def __init__(self, law: SplitLaw, layout: Layout, tally: Tally) -> None:
        self.counts, self.shares = binary_trees.totals(tally.settled), layout.shares
        pieces = tree_pieces.into_pieces(tally.spans, tally.tops, len(layout.widths))
        self.nodes, self.parents = pieces.nodes, np.searchsorted(pieces.nodes, pieces.nodes // 2)
        laws = law.laws(self.nodes, self.counts, self.shares)
        self.target = Target(pieces, laws, self.counts.reshape(-1, 2)[self.nodes])
        shapes, self.has_states = laws.shapes[:, 0], laws.shapes.shape[1] > 1
        if self.has_states:  # they are unknown, so a plain tree stands in
            levels = np.frexp(self.nodes)[1][:, None]
            shapes = 2 * levels**2 * self.shares.reshape(-1, 2)[self.nodes] + 0.1
        self.mode, self.information = laplace(self.target, np.ascontiguousarray(shapes))

    def cdf(self, splits: Array) -> Array:
        """Where its mean has the watched levels, on straight lines between these splits' cuts."""
        masses, starts = np.ones(splits.shape[::-1]), np.zeros(splits.shape[::-1])
        y, levels = splits.T, np.frexp(self.nodes)[1]
        for level in range(2, levels[-1] + 1):
            here = np.flatnonzero(levels == level)
            parents, is_right = self.parents[here], self.nodes[here, None] % 2 == 1
            left = masses[parents] * y[parents]
            masses[here] = np.where(is_right, masses[parents] - left, left)
            starts[here] = starts[parents] + left * is_right
        below = np.vstack([starts + masses * y, 0 * y[0], 1 + 0 * y[0]])
        below = below[np.argsort(below.mean(axis=1))]
        place = np.interp(WATCHED, below.mean(axis=1), np.arange(len(below)))[:, None]
        cut = place[:, 0].astype(int)
        return np.asarray((below[cut] + place % 1 * (below[cut + 1] - below[cut])).T)


@dataclass
class _Chain:
    """One chain for each tree, side by side."""

    trees: Sequence[_Tree]
    rng: np.random.Generator

    def __post_init__(self) -> None:
        self.logits = [tree.mode.copy() for tree in self.trees]
        self.steps = [FIRST_STEP] * len(self.trees)

    def advance(self, draws: int, thin: int, tune: bool) -> Trace:
        trace = {}
        for k, tree in enumerate(self.trees):
            trace[f"splits {k}"], trace[f"states {k}"], self.steps[k] = tree_chain.advance(
                tree.target,
                tree.information,
                tree.parents,
                self.logits[k],
                self.steps[k],
                GIBBS_EVERY // (1 + tree.has_states),
                draws,
                thin,
                tune,
                self.rng,
            )
        return trace


def sample_trees(
    law: SplitLaw, layouts: Sequence[Layout], tallies: Sequence[Tally], sampling: Sampling
) -> tuple[list[Array], Diagnostics]:
    """Each tree's leaf masses, for an equal share of the draws, rounded up."""
    trees = [_Tree(law, layout, tally) for layout, tally in zip(layouts, tallies, strict=True)]

    def watched(trace: Trace) -> Array:
        """Each chain's draws tree after tree, as ranks among that tree's."""
        below = np.array([tree.cdf(trace[f"splits {k}"]) for k, tree in enumerate(trees)])
        below = stats.rankdata(np.round(below, 12), axis=1)
        by_chain = below.reshape(len(trees), sampling.chains, -1, len(WATCHED)).swapaxes(0, 1)
        return np.asarray(by_chain.reshape(-1, len(WATCHED)))

    each = replace(sampling, draws=-(-sampling.draws // len(trees)))
    run = Run(lambda rng: _Chain(trees, rng), watched, each, warmup=25).extend()
    trace, verdict = run.trace, run.diagnostics
    masses = []
    for k, tree in enumerate(trees):
        states = trace[f"states {k}"]
        splits = law.draw_others(tree.nodes, states, tree.counts, tree.shares, sampling.rng)
        splits[:, tree.nodes] = trace[f"splits {k}"]
        masses.append(binary_trees.leaf_masses(splits))
    return masses, verdict
