"""Stick-breaking with a controlled remainder."""

import numpy as np

from stickbreak.arrays import Array, Integers


def break_sticks(
    masses: Array, concentrations: Array, tolerance: float, rng: np.random.Generator
) -> tuple[Integers, Array]:
    """Break each mass by Beta(1, concentration) shares. Gives each piece's owner and weight.

    Once no more than `tolerance` of a mass is left, the piece just broken off takes that too. A
    mass breaks into 1 + Poisson(concentration × log(mass / tolerance)) pieces, in their order.
    """
    owners, weights = [np.empty(0, np.int64)], [np.empty(0)]
    owner = np.flatnonzero(masses > 0)
    left = masses[owner]
    while len(owner):
        with np.errstate(divide="ignore", over="ignore"):  # with no concentration, nothing is left
            rest = left * np.exp(-rng.standard_exponential(len(owner)) / concentrations[owner])
        more = rest > tolerance
        owners.append(owner)
        weights.append(left - rest * more)
        owner, left = owner[more], rest[more]
    return np.concatenate(owners), np.concatenate(weights)


def by_owner(owners: Integers, values: Array, size: int, fill: float = 0.0) -> Array:
    """Shape (size, most): each owner's values in their order, padded with `fill`."""
    order = np.argsort(owners, kind="stable")
    counts = np.bincount(owners, minlength=size)
    table = np.full((size, max(1, counts.max())), fill)
    table[np.arange(table.shape[1]) < counts[:, None]] = values[order]
    return table
