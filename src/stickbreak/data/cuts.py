"""Where to cut sorted, disjoint rows into cells. A cut is the number of the row that follows it."""

import numpy as np

from stickbreak.arrays import MIDDLE, Array, Integers, arcsine_grid

# A cell this many times wider than a neighbour is split. Like MIDDLE, it isn't a round number.
STEEPEST_GRADING = 2.93
PASSES = 12
PARTS = 4  # into which a cell is cut to look for detail
SURPRISING = 13.0  # χ² over its parts; chance exceeds it in a few cells of a hundred


def choose(counts: Integers, edges: Array, limit: int, most: int) -> Integers:
    """Cuts for about `limit` cells, or up to `most` if those would hide detail."""
    below = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=below[1:])
    cuts = _graded(_by_mass(below[1:], limit), edges)
    for _ in range(PASSES):
        room = (most - len(cuts)) // (PARTS - 1)
        if room <= 0 or len(cuts) < 6:
            break
        parts = cuts[:-1, None] + (np.diff(cuts)[:, None] * np.arange(PARTS + 1)) // PARTS
        surprise = _surprise(parts, edges, below)
        worst = np.argsort(-surprise, kind="stable")[: min(room, np.sum(surprise > SURPRISING))]
        if len(worst) == 0:
            break
        cuts = np.union1d(cuts, parts[worst])
    return cuts


def _by_mass(cumulative: Integers, limit: int) -> Integers:
    """Of equal mass in the bulk, and finer in the tails."""
    rows, shares = len(cumulative), arcsine_grid(max(2, round(0.85 * limit)))
    ends = 2 ** np.arange(int(np.log2(max(1.0, shares[1] * rows))) + 1)
    cuts = np.searchsorted(cumulative, np.ceil(shares * cumulative[-1]).astype(np.int64))
    return np.unique(np.concatenate([cuts, [0, rows], ends, rows - ends]))


def _graded(cuts: Integers, edges: Array) -> Integers:
    """Split cells that are much wider than a neighbour: the density changes fast across them."""
    for _ in range(PASSES):
        widths, sizes = np.diff(edges[cuts]), np.diff(cuts)
        # A few rows' width is mostly noise, so a small cell is judged as if it held more of them.
        padded = np.pad(widths * np.maximum(1, 4 / sizes), 1, constant_values=np.inf)
        steep = (widths > STEEPEST_GRADING * np.minimum(padded[:-2], padded[2:])) & (sizes > 1)
        if not steep.any():
            break
        first, last = cuts[:-1][steep], cuts[1:][steep]
        middles = np.searchsorted(edges, edges[first] + MIDDLE * widths[steep])
        cuts = np.union1d(cuts, np.clip(middles, first + 1, last - 1))
    return cuts


def _surprise(parts: Integers, edges: Array, below: Integers) -> Array:
    """Each cell's χ² against a cubic through the cumulative counts at two cuts to each side.

    The cell's own ends aren't among them, or the cubic would bend to a spike that filled it.
    """
    cuts = np.append(parts[:, 0], parts[-1, -1])
    first = np.clip(np.arange(len(parts)) - 2, 0, len(cuts) - 6)
    nearest = cuts[np.add.outer([0, 1, 4, 5], first)]
    nodes, x = edges[nearest][..., None], edges[parts]
    with np.errstate(all="ignore"):  # values a rounding error apart can share an edge
        smooth = sum(
            (below[nearest[a], None] - below[parts[:, :1]])
            * np.prod([(x - nodes[b]) / (nodes[a] - nodes[b]) for b in range(4) if b != a], axis=0)
            for a in range(4)
        )
        seen = np.diff(below[parts])
        expected = np.clip(np.diff(smooth), 0, seen.sum(axis=1, keepdims=True))
        return np.asarray(np.nan_to_num(np.sum((seen - expected) ** 2 / (seen + PARTS), axis=1)))
