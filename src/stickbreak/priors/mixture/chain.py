"""One chain of the mixture sampler: its start, its memory and its schedule of steps."""

from __future__ import annotations

import contextlib
import math
import threading

import numpy as np

from stickbreak.numerics.arrays import Array, Integers
from stickbreak.priors.mixture import state as layout
from stickbreak.priors.mixture import sweep as steps
from stickbreak.priors.mixture.callbacks import PythonCallback

_PYTHON_TURN = threading.Lock()  # chains that call Python would only fight over its own lock

SMALL_SAMPLE, GROWTH, SWEEPS_A_STAGE = 1000, 3, 40
FIRST_CAPACITY = 64
LANES = 16  # of single-precision numbers in the widest SIMD register
MAX_COMPONENTS = 1024


def check_clusters(count: float) -> None:
    if count > MAX_COMPONENTS:
        raise ValueError(
            f"The mixture needs more than {MAX_COMPONENTS:,} components; lower the "
            "concentration or the discount, or allow wider components."
        )


def expected_clusters(target: layout.Target) -> float:
    """Roughly, since the data hold a discount's clusters in check. It sets a sweep's time."""
    concentration, discount = np.median(target.quantiles[: layout.BASE], axis=1)
    size = target.rows.size
    return float(concentration * math.log1p(size / concentration) + min(size**discount, 300))


def effort(size: float) -> float:
    """How much longer than a small sample's a trajectory is. Other steps multiply to match it."""
    return float(max(1, (size / 3000) ** 0.25))


class MixtureChain:
    def __init__(self, target: layout.Target, rng: np.random.Generator) -> None:
        check_clusters(expected_clusters(target))
        self.target, self.rng = target, rng
        rows = target.rows

        self.state = np.zeros(1, layout.STATE)[0]
        self.state.exact, self.state.seen, self.state.observed = rows.exact, rows.seen, rows.size
        self.state.run, (self.state.origin, self.state.unit) = rows.run, target.axis
        self.state.scales, self.state.time_step = target.scales, 1.4
        if target.bounds is not None:
            self.state.bounded, (self.state.low, self.state.high) = True, target.bounds
            self.state.span = np.ptp(np.arcsinh(target.bounds))

        self.hyper = np.zeros(len(target.quantiles), layout.HYPER)
        self.hyper["value"] = target.quantiles[:, target.quantiles.shape[1] // 2]
        self.learnt = np.flatnonzero(np.ptp(target.quantiles, axis=1))
        self.lines = np.ones((layout.LINES, max(len(rows.points), len(rows.counts))))
        self.lines[layout.COUNTS, : len(rows.counts)] = rows.counts
        self.pulls = np.zeros((2, -(-len(rows.points) // LANES) * LANES), np.float32)
        self.python, self.state.callback = None, target.compiled
        if target.curves is not None:
            scratch = self.lines[layout.SCRATCH, : len(rows.points)]
            self.python = PythonCallback(target.curves, scratch)
            self.state.callback = self.python.address
        self._allocate(self._first_atoms(), FIRST_CAPACITY)
        self.typical_size = float(self.state.occupied)
        self._approach()

    @property
    def space(self) -> layout.Space:
        rows, scratch = self.target.rows, (self.table, self.lines, self.sketch, self.pulls)
        return layout.Space(self.state, self.atoms, rows.table, self.hyper, rows.points, *scratch)

    def advance(self, draws: int, thin: int, tune: bool) -> dict[str, Array]:
        """The occupied components' unnormalised weights and parameters, and the hyperparameters."""
        atoms = np.empty((draws, self.state.capacity), layout.ATOM)
        states, hyper = np.empty(draws, layout.STATE), np.empty((draws, len(self.hyper)))
        schedule = np.tile(self._schedule(), thin)
        kept = atoms, states, hyper
        with _PYTHON_TURN if self.python else contextlib.nullcontext():
            steps.sweep(self.space, self.target.quantiles, schedule, tune, *kept, self.rng)
        if self.python and self.python.failure:
            raise self.python.failure
        sizes = states["occupied"]
        if tune:
            self.typical_size = float(sizes[draws // 2 :].mean())
        if 2 * sizes.max() > self.state.capacity:
            self._allocate(self.atoms[: self.state.occupied], 2 * self.state.capacity)
            return self.advance(draws, thin, tune)
        atoms = atoms[:, : sizes.max()]
        used = np.arange(sizes.max()) < sizes[:, None]
        return {
            "weights": np.where(used, atoms["mass"], 0) + np.where(used, atoms["spare"], 0),
            "locations": np.where(used, atoms["location"], 0),
            "scales": np.where(used, atoms["scale"], 0),
            "log_remainder": states["log_remainder"],
            "hyper": hyper,
        }

    def _approach(self) -> None:
        """Tune on ever larger shares of the counts.

        Far from a large sample's posterior, almost any birth is a gain, and the surplus components
        then take long to merge.
        """
        rows = self.target.rows
        stages = int(math.log(max(rows.size / SMALL_SAMPLE, 1), GROWTH))
        for stage in range(stages, -1, -1):
            counts = rows.counts / GROWTH**stage
            whole = np.diff(np.floor(np.cumsum(counts[: rows.seen]) + 0.5), prepend=0)
            held = np.bincount(self.atoms["anchor"][: self.state.occupied], minlength=len(counts))
            counts[: rows.seen] = np.maximum(whole, held[: rows.seen])
            self.lines[layout.COUNTS, : len(counts)] = counts
            self.atoms["mass"] *= counts[: rows.seen].sum() / self.state.observed
            self.atoms["stale"], self.state.observed = layout.MOVED, counts[: rows.seen].sum()
            if stage:
                self.advance(SWEEPS_A_STAGE, 1, True)

    def _schedule(self) -> Integers:
        size = self.typical_size
        more = effort(self.state.observed)
        # Components beyond censored rows are too loosely held for small steps to get far. And with
        # a callback, a trajectory is dearer beside a jump.
        censored = np.abs(self.target.rows.points).max() == layout.FAR
        jumps = 4 if censored or self.state.callback else 1.3
        repeats = {
            steps.JUMP: round(jumps * (3 + size) * more),
            steps.NUDGE: round(0.7 * size * more),
            steps.REANCHOR: round(0.5 + size / 3),
            steps.RESCALE: self.target.scales == layout.LEARNT_SCALE,
            steps.REMAINDER: 1,
            **{steps.RETUNE + int(i): 1 for i in self.learnt},
            steps.GLIDE: 1,
        }
        return np.repeat(list(repeats), list(repeats.values()))

    def _first_atoms(self) -> Array:
        """Components that cut the sorted rows into a random number of runs."""
        target, rows = self.target, self.target.rows
        centres = rows.table["centre"][: rows.seen]
        size = min(rows.seen, round(self.rng.uniform(0.5, 1.5) * math.log(rows.size + 8)))
        atoms = np.zeros(size, layout.ATOM)
        for atom, run in zip(atoms, np.array_split(np.argsort(centres), size), strict=True):
            counts = rows.counts[run]
            atom.mass, atom.spare, atom.anchor = counts.sum(), 1.0, run[len(run) // 2]
            atom.location = np.average(centres[run], weights=counts)
            spread = math.sqrt(np.average((centres[run] - atom.location) ** 2, weights=counts))
            atom.scale = 1.5 * spread + rows.table["width"][atom.anchor]
        if target.scales != layout.OWN_SCALES:
            atoms["scale"] = np.median(atoms["scale"])
        if target.bounds is not None:
            inside = target.bounds + np.array([0.01, -0.01]) * np.ptp(target.bounds)
            atoms["location"] = np.clip(atoms["location"], *inside)
            room = np.minimum(
                atoms["location"] - target.bounds[0], target.bounds[1] - atoms["location"]
            )
            limit = room if target.scales == layout.OWN_SCALES else np.abs(target.bounds).min()
            atoms["scale"] = np.minimum(atoms["scale"], 0.45 * limit)
        if target.fixed_scale is not None:
            atoms["scale"] = target.fixed_scale
        return atoms

    def _allocate(self, occupied: Array, capacity: int) -> None:
        check_clusters(capacity / 2)
        self.atoms = np.zeros(2 * capacity, layout.ATOM)
        self.atoms[: len(occupied)] = occupied
        self.atoms["line"], self.atoms["stale"] = 2 * np.arange(2 * capacity), layout.MOVED
        self.table = np.empty((2 * capacity + 1, len(self.target.rows.counts)))
        self.sketch = np.zeros((3, capacity * self.pulls.shape[1]), np.float32)
        self.state.occupied, self.state.capacity = len(occupied), capacity
