"""Pointwise intervals and simultaneous bands from draws."""

import numpy as np

from stickbreak.arrays import Array


def order_statistic(ordered: Array, rank: float) -> Array:
    """Interpolate between sorted draws, any of which may be infinite."""
    rank = float(np.clip(rank, 0, len(ordered) - 1))
    below, above = ordered[int(np.floor(rank))], ordered[int(np.ceil(rank))]
    with np.errstate(invalid="ignore"):
        blend = below + (rank % 1) * (above - below)
    result = np.where(np.isinf(below), below, np.where(np.isinf(above), above, blend))
    return np.where(np.isnan(ordered[-1]), np.nan, result)


def pointwise(ordered: Array, level: float) -> tuple[Array, Array]:
    """A fresh draw falls below the k-th smallest of n with chance k / (n + 1)."""
    rank = (len(ordered) + 1) * (1 - level) / 2 - 1
    return order_statistic(ordered, rank), order_statistic(ordered, len(ordered) - 1 - rank)


def simultaneous(draws: Array, level: float) -> tuple[Array, Array]:
    """The narrowest rank envelope that holds `level` of fresh curves; draws is (draws, points).

    Each draw stands in for a fresh one, and is judged against the envelope of the others. If too
    many leave even the widest envelope, it is stretched beyond the draws.
    """
    ordered, count = np.sort(draws, axis=0), len(draws)
    allowed = (1 - level) * (count + 1) - 1

    def escapes(trimmed: int) -> int:
        outside = (draws < ordered[trimmed + 1]) | (draws > ordered[count - 2 - trimmed])
        return int(outside.any(axis=1).sum())

    if count < 4 or escapes(0) > allowed:
        return _stretched(draws, ordered, allowed)
    holds, fails = 0, count // 2 - 1
    while fails - holds > 1:
        middle = (holds + fails) // 2
        holds, fails = (middle, fails) if escapes(middle) <= allowed else (holds, middle)
    rank = holds + min(1, (allowed - escapes(holds)) / max(1, escapes(fails) - escapes(holds)))
    # Ties, such as a CDF that is 0 in most draws, must not make it narrower than pointwise.
    rank = min(rank, (count + 1) * (1 - level) / 2 - 1)
    return order_statistic(ordered, rank), order_statistic(ordered, count - 1 - rank)


def _stretched(draws: Array, ordered: Array, allowed: float) -> tuple[Array, Array]:
    """Go past each extreme by a multiple of its distance from a draw some way inside."""
    inside = min(len(draws) - 2, max(1, len(draws) // 20))
    with np.errstate(all="ignore"):  # tied or infinite draws give no information on the tail
        below = (ordered[1] - draws) / (ordered[inside + 1] - ordered[1])
        above = (draws - ordered[-2]) / (ordered[-2] - ordered[-2 - inside])
        excess = np.nan_to_num(np.fmax(below, above), posinf=0).max(axis=1)
        stretch = max(0.0, np.sort(excess)[-1 - max(0, int(allowed))])
        down = np.nan_to_num(stretch * (ordered[inside] - ordered[0]), posinf=0)
        up = np.nan_to_num(stretch * (ordered[-1] - ordered[-1 - inside]), posinf=0)
    return ordered[0] - down, ordered[-1] + up
