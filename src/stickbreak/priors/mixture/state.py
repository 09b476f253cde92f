"""The arrays that a chain works on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from stickbreak.numerics.arrays import Array

# Positions in `Space.hyper`. From BASE on they are the base's own, in the order of its fields.
CONCENTRATION, DISCOUNT, BASE = 0, 1, 2

FAR = 1e100  # stands for an infinite end

OWN_SCALES, LEARNT_SCALE, FIXED_SCALE = 0, 1, 2  # the last two are common to all components


def _record(floats: str, integers: str) -> np.dtype[Any]:
    fields = [(name, "f8") for name in floats.split()] + [(name, "i8") for name in integers.split()]
    return np.dtype((np.record, fields))


# `own` caches the terms of the log posterior that involve no other component, and `p_…` are
# momenta. An atom owns lines 2i and 2i + 1 of the table and alternates between them, so undoing a
# move copies no line.
ATOM = _record(
    "mass spare location scale own p_mass p_location p_scale",
    "anchor line stale",
)
FRESH, REWEIGHED, MOVED = 0, 1, 2  # values of `stale`
# `lower` and `upper` index the intervals' ends; the other fields guide proposals.
ROW = _record("centre width variance", "lower upper")
HYPER = _record("value score", "")
STATE = _record(
    "log_remainder slack observed low high span p_scale time_step pivot origin unit",
    "occupied capacity exact run seen scales bounded callback",
)


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows come in three runs: `exact` values, intervals up to `seen`, then windows.

    A window, such as (entry, ∞), is the range outside which some observations would have been lost.
    Its count is negative, and a last row (−∞, ∞) with the windows' total count normalises them.
    """

    table: Array  # ROW
    counts: Array
    points: Array  # the exact values, then the distinct ends of the intervals
    exact: int
    run: int  # the first intervals, each of which begins where the one before it ends
    seen: int
    size: int


@dataclass(frozen=True, eq=False)
class Target:
    """A posterior to sample, on an axis where the data's centre is 0 and their spread about 1."""

    rows: Rows
    quantiles: Array  # of each hyperprior at normal scores; constant if the value is fixed
    bounds: Array | None  # of the bounded base; None for the normal–inverse-gamma
    scales: int
    fixed_scale: float | None
    # A kernel that isn't normal has one of these; see `callbacks`.
    curves: Callable[[float, float], Array] | None
    compiled: int  # an address, or 0
    axis: tuple[float, float]  # its origin and unit, on the kernel's own axis


class Space(NamedTuple):
    """All that compiled code needs to work out the log posterior."""

    state: Any  # one STATE
    atoms: Any  # ATOM: `capacity` slots, of which `occupied` are in use, and then a copy of them
    rows: Any  # ROW, (rows,)
    hyper: Any  # HYPER, (hyperparameters,)
    points: Array
    table: Array  # each component's density or probability of each row, (2·capacity + 1, rows)
    lines: Array  # named below, (LINES, rows or more)
    # In single precision and named below. The width is the number of points, padded.
    sketch: Any  # (3, capacity·width)
    pulls: Any  # (2, width)


# In `Space.lines`: each row's count; the same less its anchors; Σ mass·table; the same when a
# move was last accepted; scratch; and the log-likelihood's slopes by the mixture in each row.
COUNTS, FREE, MIXTURE, KEPT, SCRATCH, PULLS = range(6)
LINES = 6
# In `Space.pulls`: its slopes by the mixture's density at each value and CDF at each end.
VALUE_PULLS, END_PULLS = range(2)
# In `Space.sketch`, for each component and point: z; exp(−z²/2); and Φ(z), less one where z > 0.
SCORES, BELLS, TAILS = range(3)
