"""Pólya trees too deep to list their leaves, on exact values: only occupied cells are visited."""

import numpy as np

from stickbreak.distributions.lazy_tree import LazyTree
from stickbreak.distributions.partition import Partition
from stickbreak.inference.chains import Sampling
from stickbreak.model import Fit, Prior
from stickbreak.numerics.arrays import Array, Integers
from stickbreak.numerics.rising import log_excess
from stickbreak.priors.trees.deep_draws import DeepTree, leaf_of
from stickbreak.priors.trees.rows import Rows


def deep_draws(
    whole: Partition,
    strengths: Array,
    occupied: Integers,
    counts: Array,
    size: int,
    rng: np.random.Generator | None,
) -> DeepTree:
    starts, seeds = np.array([0, 2 ** len(strengths)]), LazyTree.new_seeds(size, rng)
    tree = LazyTree(starts, np.ones((size, 1)), counts, seeds, occupied, tuple(strengths.tolist()))
    return DeepTree(whole, tree)


def fit_deep(prior: Prior, strengths: Array, rows: Rows, sampling: Sampling) -> Fit:
    leaves = leaf_of(rows.whole.shares(rows.values, 0)[0] * 2 ** len(strengths))
    occupied, leaf = np.unique(leaves, return_inverse=True)
    counts = np.bincount(leaf, rows.data.counts)
    base = rows.log_base()
    evidence, held_out = rows.data.counts @ base, np.zeros(len(occupied))
    parents, above = counts.sum(keepdims=True), np.full(len(occupied), counts.sum())
    for level, a in enumerate(strengths, 1):
        cells = occupied >> (len(strengths) - level)
        firsts = np.flatnonzero(np.diff(cells, prepend=-1))
        children = np.add.reduceat(counts, firsts)
        evidence += log_excess(a, children).sum() - log_excess(2 * a, parents).sum()
        here = np.repeat(children, np.diff(firsts, append=len(cells)))
        held_out += np.log1p((here - 1) / a) - np.log1p((above - 1) / (2 * a))
        parents, above = children, here
    tree = (rows.whole, strengths, occupied, counts)
    draws, mean = deep_draws(*tree, sampling.draws, sampling.rng), deep_draws(*tree, 1, None)
    return Fit(draws, prior, {}, mean, float(evidence), base + held_out[leaf], notes=rows.notes)
