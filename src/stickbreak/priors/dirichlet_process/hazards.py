"""Masses of ordered blocks under a Dirichlet prior, from rows that are censored or entered late.

A row says that X lies in blocks first…last, and was seen only because X lies in block `entry` or
beyond. A block's *hazard* is its share of the mass that is left when it is reached.
"""

import numpy as np

from stickbreak.numerics.arrays import Array


def hazard_shapes(prior: Array, events: Array, flow: Array) -> tuple[Array, Array]:
    """The Beta parameters of the hazards, which are independent under right censoring.

    `flow[j]` counts the rows known only to reach block j, less those that entered there.
    """

    def later(terms: Array) -> Array:
        return np.cumsum(np.append(terms[1:], 0)[::-1])[::-1]

    return prior + events, later(prior) + later(events + flow)


def from_hazards(hazards: Array) -> Array:
    """Masses, along the last axis. The last block takes what is left."""
    masses = np.ones(hazards.shape)
    masses[..., 1:] = np.cumprod(1 - hazards[..., :-1], axis=-1)
    masses[..., :-1] *= hazards[..., :-1]
    return masses


def mean_hazards(here: Array, beyond: Array) -> Array:
    return np.asarray(np.divide(here, here + beyond, np.zeros(len(here)), where=here > 0))


def in_runs(here: Array, beyond: Array, alone: Array, count: int) -> tuple[Array, Array, Array]:
    """About `count` runs of blocks: their first blocks, and the Beta parameters of their hazards.

    Censoring hands a row's mass on to those beyond it. Where none does so, each row has the same
    mean mass, and the product of the hazards' Betas is one Beta. So a run reaches as far as that
    mass hardly changes, and its Beta has the product's mean and variance. Blocks that are `alone`
    stay so.
    """
    alone, own = alone | (beyond < 1), here
    here, later = np.where(alone, 0, here), np.where(alone, 1, beyond)
    log_survival = -np.log1p(here / later)
    change = abs(log_survival[:-1] + np.diff(-np.log(here + later)))
    change[alone[:-1] | alone[1:]] = 0
    steps = np.floor(np.cumsum(change) * (count - 0.5013) / max(change.sum(), 1))
    parted = (np.diff(steps, prepend=0) > 0) | alone[:-1] | alone[1:]
    firsts = np.flatnonzero(np.append(True, parted))
    hazard = -np.expm1(np.add.reduceat(log_survival, firsts))
    spread = np.expm1(np.add.reduceat(np.log1p(here / later / (here + later + 1)), firsts))
    joined = (np.diff(firsts, append=len(here)) > 1) & (spread > 0)
    total = hazard[joined] / (1 - hazard[joined]) / spread[joined] - 1
    here, beyond = own[firsts], beyond[firsts]
    here[joined], beyond[joined] = hazard[joined] * total, (1 - hazard[joined]) * total
    return firsts, here, beyond
