"""The prior of some of a tree's splits, as its sampler takes it.

A split is y = low + (high − low)·σ(z), and the sampler moves the logits z. Given a split's hidden
state, the prior of z is ∝ σ(z)^a·σ(−z)^b·exp(excess(z)); for a Beta law there is no excess.
"""

from typing import NamedTuple

import numpy as np

from stickbreak.numerics.arrays import Array, Integers

STIFFEST = 1e10  # stands in for any larger a + b, whose logs would lose their digits


class Laws(NamedTuple):
    shapes: Array  # (splits, states, 2)
    log_weights: Array  # (splits, states): the rest of the tree's evidence, less log B(a, b)
    moves: Array  # (states + 1, states): from the parent's state, or for the root from the last row
    bounds: Array  # (splits, 2)
    tables: Integers  # each split's table of the excess, or −1
    excess: Array  # (tables, 2, knots): rising z, and the excess there

    @classmethod
    def beta(cls, shapes: Array) -> "Laws":
        """Beta laws, with shapes (splits, states, 2) and no ties between the states."""
        size, states, _ = shapes.shape
        shapes = shapes / np.maximum(shapes.sum(axis=2, keepdims=True) / STIFFEST, 1)
        return cls(
            np.ascontiguousarray(np.maximum(shapes, 1e-200)),
            np.zeros((size, states)),
            np.full((states + 1, states), 1 / states),
            np.tile([0.0, 1.0], (size, 1)),
            np.full(size, -1),
            np.empty((0, 2, 0)),
        )
