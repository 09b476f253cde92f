"""Gibbs sweeps for a Pitman–Yor mixture of multivariate normals (Neal's second algorithm)."""

import math
from typing import NamedTuple

import numpy as np

from stickbreak.numerics.arrays import Array, Integers
from stickbreak.numerics.jit import kernel
from stickbreak.priors.joint.tiles import TILE, load_tile, score_tile
from stickbreak.priors.joint.wishart import Base, add_row, draw_component, predict

NEGLIGIBLE = -50.0  # a log weight this far below the largest is lost in rounding their sum


class Seating(NamedTuple):
    """Rows and their clusters. A cluster lives in a slot, which is free while its size is 0."""

    rows: Array  # (n, d)
    labels: Integers  # (n,) slots; −1 until a row is first seated
    sizes: Array  # (slots,)
    moments: Array  # (slots, d + 1, d + 1)
    means: Array  # (slots, d)
    whiteners: Array  # (slots, d, d)
    peaks: Array  # (slots,)


@kernel
def add_rows(moments: Array, rows: Array, labels: Integers, weights: Array, block: int) -> None:
    """Add weighted rows to the moments of their slots, passing over those labelled −1."""
    for i in range(len(rows)):
        if labels[i] >= 0:
            add_row(moments[labels[i]], rows[i], weights[i], block)


@kernel
def free_slot(sizes: Array) -> int:
    """The first free slot, or −1."""
    for k in range(len(sizes)):
        if sizes[k] == 0:
            return k
    return -1


@kernel
def move_row(seating: Seating, row: int, slot: int, block: int) -> None:
    """Move a row's label and moments. The caller keeps the sizes, and has taken it out of them."""
    old = seating.labels[row]
    if old >= 0:
        add_row(seating.moments[old], seating.rows[row], -1.0, block)
        if seating.sizes[old] == 0:
            seating.moments[old].fill(0.0)  # of rounding error
    add_row(seating.moments[slot], seating.rows[row], 1.0, block)
    seating.labels[row] = slot


@kernel
def sweep(
    seating: Seating,
    base: Base,
    concentration: float,
    discount: float,
    visits: Integers,
    rng: np.random.Generator,
) -> None:
    """Draw each cluster's normal, then reseat the rows `visits`, given the rest and those normals.

    The normals stay put during the sweep, so their densities are computed a tile at a time, and
    only the rows that move touch the moments.
    """
    rows, labels, sizes, moments, means, whiteners, peaks = seating
    d, slots, block = rows.shape[1], len(sizes), base.block
    clusters = top = 0  # slots from `top` on are free
    for k in range(slots):
        if sizes[k] > 0:
            peaks[k] = draw_component(moments[k], base, means[k], whiteners[k], rng)
            clusters, top = clusters + 1, k + 1
    new_mean, new_whitener = np.empty(d), np.empty((d, d))
    new_peak, new_power = predict(np.zeros((d + 1, d + 1)), base, 1.0, new_mean, new_whitener)

    tile, scores, new_scores = np.empty((d, TILE)), np.empty((slots, TILE)), np.empty(TILE)
    cumulative = np.empty(slots)
    for start in range(0, len(visits), TILE):
        chosen = visits[start : start + TILE]
        count = len(chosen)
        load_tile(rows, chosen, tile)
        new_scores.fill(new_peak)
        bounded = True
        for k in range(top):
            if sizes[k] > 0:
                score_tile(tile, count, means[k], whiteners[k], block, peaks[k], 0.0, scores[k])
        for r in range(count):
            old = labels[chosen[r]]
            if old >= 0:
                sizes[old] -= 1
                clusters -= sizes[old] == 0
            opening = concentration + discount * clusters if clusters < slots else 0.0
            while True:
                best = new_scores[r] if opening > 0 else -np.inf
                for k in range(top):
                    if sizes[k] > 0:
                        best = max(best, scores[k, r])
                total = 0.0
                for k in range(top):
                    if sizes[k] > 0 and scores[k, r] - best > NEGLIGIBLE:
                        total += (sizes[k] - discount) * math.exp(scores[k, r] - best)
                    cumulative[k] = total
                if opening > 0:
                    total += opening * math.exp(new_scores[r] - best)
                target, slot = rng.random() * total, 0
                for k in range(top):
                    slot += cumulative[k] <= target
                if slot < top or not bounded:
                    break
                # So far a new cluster has had its highest possible score, since it is seldom
                # chosen even then. Accepting with the true score's share of that, and otherwise
                # choosing again, is exact.
                score_tile(
                    tile, count, new_mean, new_whitener, block, new_peak, new_power, new_scores
                )
                bounded = False
                if rng.random() < math.exp(new_scores[r] - new_peak):
                    break
            born = slot == top
            if born:
                slot = free_slot(sizes)
                clusters, top = clusters + 1, max(top, slot + 1)
            if slot != old:
                move_row(seating, chosen[r], slot, block)
            sizes[slot] += 1
            if born:
                mean, whitener = means[slot], whiteners[slot]
                peaks[slot] = draw_component(moments[slot], base, mean, whitener, rng)
                score_tile(tile, count, mean, whitener, block, peaks[slot], 0.0, scores[slot])
