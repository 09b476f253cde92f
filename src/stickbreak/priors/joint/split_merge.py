"""Split and merge moves for the multivariate mixture, with the normals integrated out.

This is Dahl's sequential allocation, in growing batches: the rows of a batch are dealt to two sides
by the sides' predictives as they stood before it. Any such rule is a valid proposal, and this one
costs O(log n) matrix factorisations instead of n.
"""

import math

import numpy as np

from stickbreak.numerics.arrays import Array, Integers
from stickbreak.numerics.jit import kernel
from stickbreak.priors.joint.gibbs import Seating, free_slot
from stickbreak.priors.joint.tiles import TILE, load_tile, score_tile
from stickbreak.priors.joint.wishart import Base, add_row, log_normaliser, predict


@kernel
def log_split_odds(left: Array, right: Array, base: Base, opening: float, discount: float) -> float:
    """Log posterior odds of two clusters, given by their moments, against their union.

    `opening` is concentration + discount × the number of clusters when the two are one.
    """
    d = len(left) - 1
    factor, union = np.empty((d, d)), np.zeros((d + 1, d + 1))
    odds = math.log(opening) - math.lgamma(1 - discount) - log_normaliser(union, base, factor)
    for side in (left, right):
        odds += math.lgamma(side[d, d] - discount) + log_normaliser(side, base, factor)
        for i in range(d + 1):
            for j in range(i + 1):
                union[i, j] += side[i, j]
    return odds - math.lgamma(union[d, d] - discount) - log_normaliser(union, base, factor)


@kernel
def shuffled_members(labels: Integers, i: int, j: int, rng: np.random.Generator) -> Integers:
    """Rows i and j, then the other rows of their clusters in random order."""
    members = np.empty(len(labels), np.int64)
    members[0], members[1], count = i, j, 2
    for row in range(len(labels)):
        if (labels[row] == labels[i] or labels[row] == labels[j]) and row != i and row != j:
            place = 2 + int(rng.random() * (count - 1))
            members[count] = members[place]
            members[place] = row
            count += 1
    return members[:count]


@kernel
def deal(
    rows: Array,
    members: Integers,
    sides: Integers,
    base: Base,
    floor: float,
    rng: np.random.Generator,
) -> tuple[float, Array]:
    """Deal the members to sides 0 and 1, drawing each side that is still −1.

    Returns the deal's log probability and the two sides' moments, or gives up as soon as that
    probability is below `floor`.
    """
    d, block = rows.shape[1], base.block
    moments = np.zeros((2, d + 1, d + 1))
    means, whiteners = np.empty((2, d)), np.empty((2, d, d))
    peaks, powers = np.empty(2), np.empty(2)
    tile, scores = np.empty((d, TILE)), np.empty((2, TILE))
    for s in range(2):
        add_row(moments[s], rows[members[s]], 1.0, block)
    log_probability, done, batch_end = 0.0, 2, 2
    while done < len(members) and log_probability >= floor:
        if done == batch_end:
            batch_end = min(done + done // 2, len(members))
            for s in range(2):
                peaks[s], powers[s] = predict(moments[s], base, 1.0, means[s], whiteners[s])
                peaks[s] += math.log(moments[s, d, d])
        count = min(TILE, batch_end - done)
        load_tile(rows, members[done : done + count], tile)
        for s in range(2):
            score_tile(tile, count, means[s], whiteners[s], block, peaks[s], powers[s], scores[s])
        for r in range(count):
            gap = scores[1, r] - scores[0, r]
            odds_against = math.exp(-abs(gap))  # of the likelier side
            if sides[done] < 0:
                sides[done] = (gap > 0) == (rng.random() * (1 + odds_against) < 1)
            log_probability -= math.log(1 + odds_against)
            if (gap > 0) != (sides[done] == 1):
                log_probability -= abs(gap)
            add_row(moments[sides[done]], rows[members[done]], 1.0, block)
            done += 1
    return log_probability, moments


@kernel
def split_or_merge(
    seating: Seating,
    base: Base,
    concentration: float,
    discount: float,
    attempts: int,
    split_rate: float,
    rng: np.random.Generator,
) -> None:
    """Pick two rows; propose to split their cluster if they share one, or else to merge the two.

    Only a share `split_rate` of the splits is followed up, since they cost far more than merges.
    """
    rows, labels, sizes, moments = seating.rows, seating.labels, seating.sizes, seating.moments
    n, d = rows.shape
    for _ in range(attempts):
        i, j = int(rng.random() * n), int(rng.random() * n)
        kept, splitting = labels[i], labels[i] == labels[j]
        other = free_slot(sizes) if splitting else labels[j]
        if i == j or other < 0 or (splitting and rng.random() >= split_rate):
            continue
        opening = concentration
        for k in range(len(sizes)):
            if sizes[k] > 0 and k != other:
                opening += discount
        opening /= split_rate  # a rarer proposal is accepted more readily
        floor, threshold = -np.inf, math.log(1 - rng.random())
        if not splitting:
            floor = threshold + log_split_odds(
                moments[kept], moments[other], base, opening, discount
            )
            if floor > 0:  # no deal is that likely: most merges end here, at no cost in n
                continue
        members = shuffled_members(labels, i, j, rng)
        sides = np.empty(len(members), np.int64)
        for m in range(len(members)):
            sides[m] = -1 if splitting else labels[members[m]] == other
        sides[0], sides[1] = 0, 1
        log_deal, dealt = deal(rows, members, sides, base, floor, rng)
        if log_deal < floor or (
            splitting
            and log_split_odds(dealt[0], dealt[1], base, opening, discount) - log_deal < threshold
        ):
            continue
        for m in range(len(members)):
            labels[members[m]] = other if splitting and sides[m] == 1 else kept
        for a in range(d + 1):
            for b in range(a + 1):
                moments[other, a, b] = dealt[1, a, b] if splitting else 0.0
                moments[kept, a, b] = dealt[0, a, b] + (0.0 if splitting else dealt[1, a, b])
        sizes[kept], sizes[other] = moments[kept, d, d], moments[other, d, d]
