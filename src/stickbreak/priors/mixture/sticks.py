"""The part of a Pitman–Yor process that holds no data."""

import numpy as np

from stickbreak.arrays import Array


def break_remainder(
    mass: Array,
    concentration: Array,
    discount: Array,
    tolerance: float,
    most: int,
    rng: np.random.Generator,
) -> Array:
    """Weights, (draws, sticks) padded with zeros, into which each draw's `mass` breaks.

    Once less than `tolerance` is left, one more atom takes it. What is left after `most` sticks is
    a dust of tiny weights, so it is shared evenly by as many atoms again.
    """
    left, columns = mass.copy(), []
    for stick in range(1, most + 1):
        large = np.flatnonzero(left > tolerance)
        rest = concentration[large] + stick * discount[large]
        column = left.copy()
        column[large] *= rng.beta(1 - discount[large], rest)
        columns.append(column)
        left -= column
        if len(large) == 0:
            return np.column_stack(columns)
    return np.column_stack(columns + [left / most] * most)
