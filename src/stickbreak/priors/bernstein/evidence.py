"""The evidence: exact for a few rows, and approximate for many, to choose the order."""

import itertools
import math
from collections.abc import Callable, Iterable

import numpy as np
from scipy import special

from stickbreak.data.cells import Cells, reduce
from stickbreak.data.observations import Observations
from stickbreak.distributions.warps import Unit
from stickbreak.numerics.arrays import Array
from stickbreak.priors.bernstein.basis import table, unit_terms
from stickbreak.priors.bernstein.hamiltonian import Laplace
from stickbreak.priors.bernstein.sampler import PriorTables, base_cuts

LADDER = (4, 6, 8, 11, 16, 23, 32, 45, 64, 90, 128, 181, 256)
FLAT_FROM = 50_000  # observations; from here on each Dirichlet parameter is set to one
PATIENCE = 4  # rungs: evidence can dip before an order resolves a narrow peak
MAX_ENUMERATED = 1000  # observations
MAX_WORK = 2_000_000  # summands of the exact evidence


def shape_for(size: int) -> float:
    """Each Dirichlet parameter. Small ones let few data carve sharp peaks; one mixes fastest."""
    return float(min(1.0, (size / FLAT_FROM) ** 0.5))


def highest_order(size: int) -> int:
    return 2 * LADDER[-1] if size >= FLAT_FROM else LADDER[-1]


def choose_order(cells: Cells, axis: Unit) -> tuple[float, int]:
    """The best log evidence on this axis, and twice its order: intervals need a small bias."""
    size, terms = int(cells.counts.sum()), unit_terms(cells, axis)
    rungs = [order for order in LADDER if 2 * order <= highest_order(size)]
    evidence, order = _climb(lambda k: Laplace(terms, k, shape_for(size)).log_evidence, rungs)
    return evidence + _log_stretch(cells, axis), 2 * order


def likeliest_order(log_evidence: Callable[[int], float], chances: Array) -> int:
    """Roughly the posterior's mode, for an order with these prior chances."""
    possible = np.flatnonzero(chances)
    rungs = np.unique(possible[np.minimum(np.searchsorted(possible, LADDER), len(possible) - 1)])
    if len(rungs) == 1:
        return int(rungs[0])
    return _climb(lambda k: log_evidence(k) + np.log(chances[k]), rungs)[1]


def _log_stretch(cells: Cells, axis: Unit) -> float:
    """What takes a likelihood on [0, 1] to the data's own axis."""
    exact = cells.lower == cells.upper
    return float(cells.counts[exact] @ axis.log_slope(cells.lower[exact]))


def _climb(score: Callable[[int], float], orders: Iterable[int]) -> tuple[float, int]:
    """The best score and its order, going up the orders while the score may still rise."""
    tried: list[tuple[float, int]] = []
    for order in orders:
        tried.append((score(int(order)), int(order)))
        if len(tried) - np.argmax([value for value, _ in tried]) > PATIENCE:
            break
    return max(tried)


def exact_log_evidence(data: Observations, axis: Unit, tables: PriorTables) -> float | None:
    """For a fixed concentration, where there are few enough label vectors to add up."""
    orders = np.flatnonzero(np.isfinite(tables.log_orders)).tolist()
    if data.entry is not None or data.size > MAX_ENUMERATED:
        return None
    if sum(math.comb(data.size + order - 1, order) * order for order in orders) > MAX_WORK:
        return None
    unmerged = reduce(data, data.size)
    terms, logs = unit_terms(unmerged, axis), []
    counts = terms.counts[: terms.seen].astype(int)
    for order in orders:
        columns = table(terms, order)[:, : terms.seen].repeat(counts, axis=1)
        shapes = np.exp(tables.log_concentrations[0]) * np.diff(base_cuts(tables, order))
        logs.append(tables.log_orders[order] + _sum_over_labels(columns, shapes))
    return float(special.logsumexp(logs)) + _log_stretch(unmerged, axis)


def _sum_over_labels(columns: Array, shapes: Array) -> float:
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
