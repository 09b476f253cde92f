"""The exact evidence of a Bernstein–Dirichlet mixture, summed over all label vectors."""

import itertools
import math

import numpy as np
from scipy import special

from stickbreak.numerics.arrays import Array

MAX_WORK = 2_000_000


def work(size: int, order: int) -> int:
    """How many terms `log_evidence` adds up."""
    return math.comb(size + order - 1, order) * order


def log_evidence(columns: Array, shapes: Array) -> float:
    """log E Π_i Σ_j w_j·columns[j, i], for w ~ Dirichlet(shapes).

    Labels come from a Pólya urn, so vectors with the same counts are carried together. A state is
    the first k − 1 running totals s of the counts, and is stored at Σ_j C(s_j + j, j + 1): then
    the states of i labels are the first C(i + k − 1, k − 1).
    """
    order, size = columns.shape
    totals = np.array(list(itertools.combinations_with_replacement(range(size), order - 1)), int)
    j = np.arange(order - 1)
    totals = totals[np.argsort(special.comb(totals + j, j + 1).sum(axis=1))]
    steps = np.pad(np.rint(special.comb(totals + j, j)).astype(int), ((0, 0), (0, 1)))
    successors = np.arange(len(totals))[:, None] + np.cumsum(steps[:, ::-1], axis=1)[:, ::-1]
    chances: Array = np.ones(1)
    result = 0.0
    for i, column in enumerate(columns.T):
        counts = np.diff(totals[: len(chances)], axis=1, prepend=0, append=i)
        terms = chances[:, None] * (shapes + counts) / (shapes.sum() + i) * column
        chances = np.bincount(successors[: len(chances)].ravel(), terms.ravel())
        result += np.log(chances.sum())
        chances = chances / chances.sum()
    return float(result)
