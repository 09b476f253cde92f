"""Set a Bernstein prior's order from a large sample, by approximate evidence."""

from collections.abc import Callable, Iterable

import numpy as np

from stickbreak.data.cells import Cells
from stickbreak.distributions.warps import Unit
from stickbreak.numerics.arrays import Array

LADDER = (4, 6, 8, 11, 16, 23, 32, 45, 64, 90, 128, 181, 256)
FLAT_FROM = 50_000  # observations; from here on each Dirichlet parameter is set to one
PATIENCE = 4  # rungs: evidence can dip before an order resolves a narrow peak


def shape_for(size: int) -> float:
    """Each Dirichlet parameter. Small ones let few data carve sharp peaks; one mixes fastest."""
    return float(min(1.0, (size / FLAT_FROM) ** 0.5))


def highest_order(size: int) -> int:
    return 2 * LADDER[-1] if size >= FLAT_FROM else LADDER[-1]


def choose(cells: Cells, axis: Unit) -> tuple[float, int]:
    """The best log evidence on this axis, and twice its order: intervals need a small bias."""
    from stickbreak.priors.bernstein.basis import unit_rows
    from stickbreak.priors.bernstein.hamiltonian import Slab

    size, rows = int(cells.counts.sum()), unit_rows(cells, axis)
    rungs = [order for order in LADDER if 2 * order <= highest_order(size)]
    evidence, order = climb(lambda k: Slab(rows, k, shape_for(size)).log_evidence, rungs)
    return evidence + log_stretch(cells, axis), 2 * order


def likeliest(log_evidence: Callable[[int], float], chances: Array) -> int:
    """Roughly the posterior's mode, for an order with these prior chances."""
    possible = np.flatnonzero(chances)
    rungs = np.unique(possible[np.minimum(np.searchsorted(possible, LADDER), len(possible) - 1)])
    if len(rungs) == 1:
        return int(rungs[0])
    return climb(lambda k: log_evidence(k) + np.log(chances[k]), rungs)[1]


def log_stretch(cells: Cells, axis: Unit) -> float:
    """What takes a likelihood on [0, 1] to the data's own axis."""
    exact = cells.lower == cells.upper
    return float(cells.counts[exact] @ axis.log_slope(cells.lower[exact]))


def climb(score: Callable[[int], float], orders: Iterable[int]) -> tuple[float, int]:
    """The best score and its order, going up the orders while the score may still rise."""
    tried: list[tuple[float, int]] = []
    for order in orders:
        tried.append((score(int(order)), int(order)))
        if len(tried) - np.argmax([value for value, _ in tried]) > PATIENCE:
            break
    return max(tried)
