"""A good start: too many clusters on a sample of the rows, merged, and then all the rows.

In many dimensions a random split must stumble on the one direction that separates two groups, so
a chain that starts with too few clusters stays stuck. Each chain makes its own start, so R-hat
still compares independent searches.
"""

from itertools import combinations

import numpy as np

from stickbreak.arrays import Array, Integers
from stickbreak.multivariate.chain import MAX_CLUSTERS, JointChain, Model
from stickbreak.partition import merge_pairs
from stickbreak.samplers.joint_split_merge import log_split_odds

FIRST_GROUPS = 20


def start_chain(rows: Array, model: Model, rng: np.random.Generator) -> JointChain:
    """A chain whose partition of `rows` is already near the posterior's bulk."""
    n, d = rows.shape
    order, size = rng.permutation(n), min(n, max(500, 100 * d))
    groups, most = FIRST_GROUPS, min(size // 10, MAX_CLUSTERS // 2)
    while True:
        chain = _search(rows[order[:size]], model, min(groups, most), rng)
        if groups >= most or np.count_nonzero(chain.seating.sizes) < 0.7 * groups:
            break
        groups *= 2  # most of them were real, so there may be more
    while size < n:
        # Chance components that are harmless in a sample would scale up, and then never dissolve.
        _settle(chain, steps=max(4, 50_000 // size))
        labels = np.full(size := min(n, 4 * size), -1)
        labels[: len(chain.seating.labels)] = chain.seating.labels
        chain.seat(rows[order[:size]], labels)
        chain.step(attempts=0)
    chain.seat(rows, chain.seating.labels[np.argsort(order)])
    _settle(chain, steps=4)
    chain.plan_visits()
    return chain


def _search(rows: Array, model: Model, groups: int, rng: np.random.Generator) -> JointChain:
    chain = JointChain(model, rng)
    labels, within = _k_means(rows, groups, rng)
    if model.learns_base:
        chain.base = chain.base._replace(scale=chain.base.df * (within + np.diag(chain.base.blur)))
    chain.seat(rows, labels)
    for _ in range(8):
        chain.step(attempts=0)
    _settle(chain, steps=0)
    return chain


def _settle(chain: JointChain, steps: int) -> None:
    """Sample for a while, then merge clusters for as long as the evidence favours it."""
    for _ in range(steps):
        chain.step(attempts=3)
    for _ in range(12):
        chain.step(attempts=0)
        if not _merge_some(chain):
            break
        for _ in range(3):
            chain.step(attempts=0)


def _merge_some(chain: JointChain) -> bool:
    """Merge the pairs of clusters that the evidence most wants merged. Were there any?

    The odds of the current labels are unfair to clusters that touch, which have many labellings as
    good. Dividing by the labels' own probability corrects that.
    """
    rows, labels, moments = chain.seating.rows, chain.seating.labels, chain.seating.moments
    used, scores = chain.scores()
    members = labels == used[:, None]
    doubt = np.logaddexp(0, scores - scores.T[members.T]) @ members.T
    opening = chain.concentration + chain.discount * (len(used) - 1)
    changes = []
    for (i, a), (j, b) in combinations(enumerate(used.tolist()), 2):
        odds = log_split_odds(moments[a], moments[b], chain.base, opening, chain.discount)
        changes.append((odds + doubt[i, j] + doubt[j, i], a, b))
    merged = merge_pairs(labels, changes, 1 + len(used) // 4)
    if merged:
        chain.seat(rows, labels)
    return merged


def _k_means(rows: Array, groups: int, rng: np.random.Generator) -> tuple[Integers, Array]:
    """Labels, and the covariance within them, from k-means in a metric that it learns.

    This is classification EM with one covariance for all clusters, so that correlated columns, or
    columns of pure noise, do not hide the direction in which the groups differ.
    """
    n, d = rows.shape
    products = rows.T @ rows
    ridge = np.diag(1e-6 + 1e-12 * np.diag(products))
    centres, within = _spread_out(rows, groups, rng), np.eye(d)
    for step in range(30):
        directions = np.linalg.solve(within, centres.T)
        labels = np.argmax(rows @ directions - np.sum(centres.T * directions, axis=0) / 2, axis=1)
        sizes = np.bincount(labels)
        members = labels == np.flatnonzero(sizes)[:, None]
        sums = members @ rows
        centres = sums / sizes[sizes > 0, None]
        if step >= 5:
            scatter = products - sums.T @ centres
            within = (scatter + d * np.diag(np.abs(np.diag(scatter))) / n + ridge) / n
    return np.argmax(members, axis=0), within


def _spread_out(rows: Array, groups: int, rng: np.random.Generator) -> Array:
    """k-means++ seeds: each is a row, chosen by its squared distance from the earlier ones."""
    centres = [rows[rng.integers(len(rows))]]
    distances = np.full(len(rows), np.inf)
    for _ in range(groups - 1):
        distances = np.minimum(distances, np.sum((rows - centres[-1]) ** 2, axis=1))
        if not distances.any():
            break
        centres.append(rows[rng.choice(len(rows), p=distances / distances.sum())])
    return np.array(centres)
