"""A good start: too many clusters on a sample of the rows, merged, and then all the rows.

In many dimensions a random split must stumble on the one direction that separates two groups, so
a chain that starts with too few clusters stays stuck. Each chain makes its own start, so R-hat
still compares independent searches.
"""

from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy import special

from stickbreak.numerics.arrays import Array, Integers
from stickbreak.posterior.partitions import merge_pairs
from stickbreak.priors.joint.chain import MAX_CLUSTERS, JointChain, Model
from stickbreak.priors.joint.k_means import k_means
from stickbreak.priors.joint.split_merge import log_split_odds
from stickbreak.priors.joint.wishart import Base, log_normaliser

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
    if model.learns_base and model.base.block > 2 and size < 100 * d:
        chain = _best_of_two(chain, min(groups, most))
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
    labels, within = k_means(rows, groups, model.base.block == 1, rng)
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
    """Merge the pairs of clusters that the evidence most wants merged. Were there any?"""
    rows, labels, sizes = chain.seating[:3]
    merged = merge_pairs(labels, _merge_odds(chain), 1 + int(np.count_nonzero(sizes)) // 4)
    if merged:
        chain.seat(rows, labels)
    return merged


def _merge_odds(chain: JointChain) -> list[tuple[float, int, int]]:
    """For each pair of slots, the log odds against merging them, and the two.

    The odds of the current labels are unfair to clusters that touch, which have many labellings as
    good. Dividing by the labels' own probability corrects that.
    """
    labels, moments = chain.seating.labels, chain.seating.moments
    used, scores = chain.scores()
    members = labels == used[:, None]
    doubt = np.logaddexp(0, scores - scores.T[members.T]) @ members.T
    opening = chain.concentration + chain.discount * (len(used) - 1)
    changes = []
    for (i, a), (j, b) in combinations(enumerate(used.tolist()), 2):
        odds = log_split_odds(moments[a], moments[b], chain.base, opening, chain.discount)
        changes.append((odds + doubt[i, j] + doubt[j, i], a, b))
    return changes


def _best_of_two(chain: JointChain, groups: int) -> JointChain:
    """A short table's chain, or a rival that starts from diagonal covariances, pruned.

    With few rows a column, a full covariance can make any split look clean: the search keeps
    clusters that aren't there, and misses plain ones that a simpler model sees at once.
    """
    rows, model = chain.seating.rows, chain.model
    simple = replace(model, base=model.base._replace(block=1))
    rough = _search(rows, simple, groups, chain.rng)
    _settle(rough, steps=30)
    rival = _relabelled(chain, rough.seating.labels, model.base)
    for each in (chain, rival):
        _settle(each, steps=0)
        each.advance(1, 12, tune=False)
    chain, rival = _pruned(chain), _pruned(rival)
    return rival if _is_better(rival, chain) else chain


def _pruned(chain: JointChain) -> JointChain:
    """Make the likeliest merge for as long as it is better once the base has followed it."""
    while changes := _merge_odds(chain):
        _, a, b = min(changes)
        labels = chain.seating.labels
        merged = _relabelled(chain, np.where(labels == b, a, labels), chain.base)
        if not _is_better(merged, chain):
            break
        chain = merged
    return chain


def _relabelled(chain: JointChain, labels: Integers, base: Base) -> JointChain:
    """A new chain with these labels, whose base has had time to adapt to them."""
    result = JointChain(replace(chain.model, base=base), chain.rng)
    result.seat(chain.seating.rows, labels)
    for _ in range(8):
        result.step(attempts=0, visits=np.arange(0))
    return result


def _is_better(one: JointChain, other: JointChain) -> bool:
    """Whether the first chain's partition has more evidence, with the base integrated out.

    A learnt base favours the partition that it was learnt from. The log odds without it are about
    midway between those under the two chains' bases.
    """

    def log_evidence(chain: JointChain) -> float:
        (used, scores), (rows, labels, sizes, moments) = chain.scores(), chain.seating[:4]
        factor, empty = np.empty((rows.shape[1],) * 2), np.zeros_like(moments[0])
        fits = sum(
            log_normaliser(moments[k], base, factor) - log_normaliser(empty, base, factor)
            for base in (one.base, other.base)
            for k in used
        )
        openings = other.concentration + other.discount * np.arange(1, len(used))
        seats = special.gammaln(sizes[used] - other.discount) - special.gammaln(1 - other.discount)
        doubt = np.logaddexp.reduce(scores).sum() - scores[labels == used[:, None]].sum()
        return float(fits / 2 + np.log(openings).sum() + seats.sum() + doubt)

    return log_evidence(one) > log_evidence(other)
