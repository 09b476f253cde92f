"""Stick-breaking with a controlled remainder."""

import numpy as np

from stickbreak.numerics.arrays import Array, Integers
from stickbreak.numerics.normals import Variates


def break_sticks(
    masses: Array,
    concentrations: Array,
    tolerance: float,
    rng: np.random.Generator,
    discounts: Array | None = None,
    most: float = np.inf,
) -> tuple[Integers, Array]:
    """Break each mass by Beta(1 − d, concentration + k·d) shares. Gives owners and weights.

    Once no more than `tolerance` of a mass is left, the piece just broken off takes that too. With
    no discount d, a mass breaks into 1 + Poisson(concentration × log(mass / tolerance)) pieces, in
    their order. What `most` sticks leave is shared equally by as many pieces again.
    """
    owners, weights = [np.empty(0, np.int64)], [np.empty(0)]
    owner = np.flatnonzero(masses > 0)
    left = masses[owner]
    while len(owner) and (stick := len(owners)) <= most:
        discount = None if discounts is None else discounts[owner]
        rest = left * _kept_shares(concentrations[owner], discount, stick, rng)
        more = rest > tolerance
        owners.append(owner)
        weights.append(np.where(more, left - rest, left))
        owner, left = owner[more], rest[more]
    if len(owner):
        pieces = len(owners) - 1
        owners.append(np.tile(owner, pieces))
        weights.append(np.tile(left / most, pieces))
    return np.concatenate(owners), np.concatenate(weights)


def first_sticks(
    concentrations: Array, discounts: Array | None, sticks: int, rng: Variates
) -> Array:
    """The same process cut at a number of weights, (draws, sticks). The last takes what is left."""
    concentration, stick = np.broadcast_arrays(concentrations[:, None], np.arange(1, sticks))
    kept = _kept_shares(
        concentration, None if discounts is None else discounts[:, None], stick, rng
    )
    return -np.diff(np.cumprod(kept, axis=1), prepend=1, append=0)


def mean_remainders(concentration: float, discount: float, sticks: int) -> Array:
    """What is left, on average, after each of the first breaks."""
    rest = concentration + discount * np.arange(1, sticks + 1)
    return np.cumprod(rest / (rest + 1 - discount))


def _kept_shares(
    concentration: Array, discount: Array | None, stick: Array | int, rng: Variates
) -> Array:
    """The share of the remainder that break number `stick` leaves."""
    if discount is not None:
        return rng.beta(concentration + stick * discount, 1 - discount)
    with np.errstate(divide="ignore", over="ignore"):  # no concentration leaves nothing
        return np.exp(-rng.standard_exponential(concentration.shape) / concentration)


def by_owner(owners: Integers, values: Array, size: int, fill: float = 0.0) -> Array:
    """Shape (size, most): each owner's values in their order, padded with `fill`."""
    order = np.argsort(owners, kind="stable")
    counts = np.bincount(owners, minlength=size)
    table = np.full((size, max(1, counts.max())), fill)
    table[np.arange(table.shape[1]) < counts[:, None]] = values[order]
    return table
