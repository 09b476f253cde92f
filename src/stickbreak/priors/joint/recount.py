"""Components drawn from every row of a table with repeats, given a partition of distinct rows."""

from __future__ import annotations

import numpy as np

from stickbreak.numerics.arrays import Array, Integers
from stickbreak.priors.joint.gibbs import Seating, add_rows, sweep
from stickbreak.priors.joint.repeats import Repeats
from stickbreak.priors.joint.wishart import Base, draw_component


class Recount:
    """The clusters' moments with each row at its full count, kept up as the labels change."""

    def __init__(self, repeats: Repeats, slots: int) -> None:
        d = repeats.rows.shape[1]
        self.repeats = repeats
        self.labels = np.full(len(repeats.rows), -1)
        self.moments = np.zeros((slots, d + 1, d + 1))

    def draw(
        self,
        seating: Seating,
        base: Base,
        concentration: float,
        discount: float,
        rng: np.random.Generator,
    ) -> tuple[Array, Array, Array]:
        """The occupied components' sizes, means and whiteners."""
        rows, labels = self.repeats.rows, seating.labels
        if len(rows) > len(labels):  # the rows that the chain lacks take seats for this draw
            absent = np.arange(len(labels), len(rows))
            labels = np.append(labels, np.full(len(absent), -1))
            guests = Seating(rows, labels, *(part.copy() for part in seating[2:]))
            sweep(guests, base, concentration, discount, absent, rng)
        self._follow(labels, base.block)
        distinct, d = np.bincount(labels), rows.shape[1]
        used = np.flatnonzero(distinct)
        sizes = self.moments[used, d, d]
        means, whiteners = np.empty((len(used), d)), np.zeros((len(used), d, d))
        for k, times in enumerate(sizes / distinct[used]):
            # The base is repeated as often as the rows are, or a few rows would make a spike.
            df = base.block + 1 + times * (base.df - base.block - 1)
            firmer = base._replace(df=df, scale=times * base.scale)
            draw_component(self.moments[used[k]], firmer, means[k], whiteners[k], rng)
        return sizes, means, whiteners

    def _follow(self, labels: Integers, block: int) -> None:
        moved = np.flatnonzero(labels != self.labels)
        rows, weights = self.repeats.rows[moved], self.repeats.weights[moved]
        add_rows(self.moments, rows, self.labels[moved], -weights, block)
        add_rows(self.moments, rows, labels[moved], weights, block)
        self.moments[np.abs(self.moments[:, -1, -1]) < 0.5] = 0  # an emptied slot's rounding error
        self.labels = labels.copy()
