"""Censored rows on a tree, as pieces that they share. See `heaps`.

A *piece* is the part of an interval that lies in one node. Its mass, as a share of the node's, is
y·(its left piece) + (1 − y)·(its right piece), where y is the node's split. Below the node that
divides it, a row is two pieces that depend on one end each, so rows with a common end share them.
A pass up the pieces gives the rows' chances with no subtraction, and a pass down shares them out.
"""

from typing import NamedTuple

import numpy as np

from stickbreak.numerics.arrays import Array, Integers
from stickbreak.numerics.jit import kernel

EMPTY, WHOLE = 0, 1
LEAST_SEEN, MOST_UNSEEN = 1e-15, 1e15


class Pieces(NamedTuple):
    """Pieces are numbered from the known ones up, and splits by their place in `nodes`."""

    nodes: Integers  # those whose splits matter, parents first
    known: Array  # the masses of EMPTY, WHOLE and the parts of leaves
    links: Array  # (the other pieces, 3): each one's split, left piece and right piece
    rows: Integers  # each row's piece
    counts: Array  # negative for rows that were seen only because they lie outside the piece


def into_pieces(spans: Array, tops: Integers, leaves: int) -> Pieces:
    """`spans` has rows (start, stop, count), measured in leaves, that lie in the nodes `tops`."""
    ends, rows = spans[:, 0] + 1j * spans[:, 1], np.empty(len(spans), np.int64)
    levels, handed, made = [], np.empty(0, complex), 0
    for level in range(leaves.bit_length()):
        size, new = leaves >> level, tops >> level == 1
        parts = np.append(handed, ends[new])
        width = parts.imag - parts.real
        partial = (width > 0) & (width < size)
        distinct, which = np.unique(parts[partial], return_inverse=True)
        numbers = np.where(width > 0, WHOLE, EMPTY)
        numbers[partial] = -1 - made - which  # counted from the end, which is the root's
        rows[new], made = numbers[len(handed) :], made + len(distinct)
        place = (distinct.real // size).astype(np.int64)
        levels.append((place + (1 << level), numbers[: len(handed)]))
        middle = (place + 0.5) * size
        left = distinct.real + 1j * np.minimum(distinct.imag, middle)
        handed = np.column_stack([left, np.maximum(distinct.real, middle) + 1j * distinct.imag])
        handed = handed.ravel()
    known = np.append([0.0, 1.0], (distinct.imag - distinct.real)[::-1])
    owners = np.concatenate([owner for owner, _ in levels[:-1]])[::-1]
    halves = np.concatenate([half for _, half in levels[1:]]).reshape(-1, 2)[::-1]
    nodes = np.unique(np.union1d(owners, [1])[:, None] >> np.arange(len(levels)))[1:]
    links = np.column_stack([np.searchsorted(nodes, owners), halves % (made + 2)])
    # Unsigned, which spares the kernels their test for a negative index.
    return Pieces(nodes, known, links.astype(np.uint32), rows % (made + 2), spans[:, 2].copy())


@kernel
def piece_masses(pieces: Pieces, sides: Array) -> Array:
    """`sides` (splits, 2) holds y and 1 − y."""
    known, links = pieces.known, pieces.links
    masses = np.empty(len(known) + len(links))
    for k in range(len(known)):
        masses[k] = known[k]
    rest = masses[len(known) :]
    for k in range(len(links)):
        split, left, right = links[k, 0], links[k, 1], links[k, 2]
        rest[k] = sides[split, 0] * masses[left] + sides[split, 1] * masses[right]
    return masses


@kernel
def log_likelihood(pieces: Pieces, masses: Array) -> float:
    total = 0.0
    for row in range(len(pieces.rows)):
        count, mass = pieces.counts[row], masses[pieces.rows[row]]
        total += count * np.log(mass if count > 0 else max(1 - mass, LEAST_SEEN))
    return total


@kernel
def expected_counts(pieces: Pieces, sides: Array, masses: Array) -> Array:
    """How many rows each split sends left and right, on average; shape (splits, 2)."""
    links, pulls, counts = pieces.links, np.zeros(len(masses)), np.zeros(sides.shape)
    for row in range(len(pieces.rows)):
        count, mass = pieces.counts[row], masses[pieces.rows[row]]
        pulls[pieces.rows[row]] += count / (mass if count > 0 else min(mass - 1, -LEAST_SEEN))
    rest = pulls[len(pieces.known) :]
    for k in range(len(links) - 1, -1, -1):
        split, left, right = links[k, 0], links[k, 1], links[k, 2]
        to_left, to_right = rest[k] * sides[split, 0], rest[k] * sides[split, 1]
        pulls[left] += to_left
        pulls[right] += to_right
        counts[split, 0] += to_left * masses[left]
        counts[split, 1] += to_right * masses[right]
    return counts


@kernel
def imputed_counts(pieces: Pieces, sides: Array, masses: Array, rng: np.random.Generator) -> Array:
    """A draw of those counts. For each row that entered late, a geometric number went unseen.

    A row goes no deeper than a node that it covers: the splits below don't affect its likelihood.
    """
    links, held, counts = pieces.links, np.zeros(len(masses), np.int64), np.zeros(sides.shape)
    for row in range(len(pieces.rows)):
        count, mass = pieces.counts[row], masses[pieces.rows[row]]
        if count < 0:
            odds = mass / max(1 - mass, LEAST_SEEN)
            count = rng.poisson(min(rng.standard_gamma(-count) * odds, MOST_UNSEEN))
        held[pieces.rows[row]] += int(count)
    for k in range(len(links) - 1, -1, -1):
        split, left, right = links[k, 0], links[k, 1], links[k, 2]
        count, mass = held[len(pieces.known) + k], masses[len(pieces.known) + k]
        chance = sides[split, 0] * masses[left] / mass if mass > 0 else 1.0 * (left != EMPTY)
        taken = count if chance >= 1 else 0
        if 0 < chance < 1 and count < 8:
            for _ in range(count):
                taken += rng.random() < chance
        elif 0 < chance < 1:
            taken = rng.binomial(count, chance)
        held[left] += taken
        held[right] += count - taken
        counts[split, 0] += taken
        counts[split, 1] += count - taken
    return counts
