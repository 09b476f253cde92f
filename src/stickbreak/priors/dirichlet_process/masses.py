"""The posterior of the blocks' masses."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from stickbreak.data.turnbull import turnbull
from stickbreak.inference.chains import Run, Sampling, Trace, progress_bar
from stickbreak.inference.diagnostics import Diagnostics
from stickbreak.numerics.arrays import Array
from stickbreak.priors.dirichlet_process import block_moves
from stickbreak.priors.dirichlet_process import hazards as kernels
from stickbreak.priors.dirichlet_process.blocks import Blocks

EM_STEPS = 5000
RUNS = 40


@dataclass(frozen=True, eq=False)
class Masses:
    draws: Array  # (draws, blocks), or one column for each run
    mean: Array
    diagnostics: Diagnostics | None = None
    runs: Array | None = None  # the first block of each run of blocks that were drawn as one


def block_masses(blocks: Blocks, prior: Array, weighted: bool, sampling: Sampling) -> Masses:
    """`prior` holds the blocks' Dirichlet parameters, all zero for the Bayesian bootstrap."""
    if blocks.size == 1:
        return Masses(np.ones((sampling.draws, 1)), np.ones(1))
    if weighted or (blocks.is_open.any() and not prior.any()):
        return _reweighted(blocks, prior, sampling)
    settled = blocks.first == blocks.last
    events = np.bincount(blocks.first, blocks.totals * settled, blocks.size)
    spans, barred = blocks.totals * ~settled, events > blocks.sums(blocks.weights)
    if not blocks.is_open.any():
        flow = np.bincount(blocks.first, spans, blocks.size) - blocks.entered
        return _from_hazards(prior, events, flow, barred, sampling)
    if blocks.first[~settled].any() or blocks.entered[1:].any():
        return _sampled(blocks, prior + events, sampling)
    # Left censoring alone is right censoring in a mirror.
    flow = np.bincount(blocks.last, spans, blocks.size)
    mirrored = _from_hazards(prior[::-1], events[::-1], flow[::-1], barred[::-1], sampling)
    runs = None if mirrored.runs is None else np.append(0, blocks.size - mirrored.runs[:0:-1])
    return Masses(mirrored.draws[:, ::-1], mirrored.mean[::-1], runs=runs)


def _from_hazards(
    prior: Array, events: Array, flow: Array, barred: Array, sampling: Sampling
) -> Masses:
    """A `barred` block has rows that fill it, and that no run could tell from its neighbours'."""
    here, beyond = kernels.hazard_shapes(prior, events, flow)
    masses, runs = kernels.from_hazards(kernels.mean_hazards(here, beyond)), None
    if len(prior) > RUNS + 8:
        runs, here, beyond = kernels.in_runs(here, beyond, barred, RUNS)
    hazards = np.tile(kernels.mean_hazards(here, beyond), (sampling.draws, 1))
    random = (here > 0) & (beyond > 0)
    shape = (sampling.draws, int(random.sum()))
    hazards[:, random] = sampling.rng.beta(here[random], beyond[random], shape)
    return Masses(kernels.from_hazards(hazards), masses, runs=runs)


def _reweighted(blocks: Blocks, prior: Array, sampling: Sampling) -> Masses:
    """The weighted likelihood bootstrap: each row's weight is multiplied by an exponential.

    A group's sum of those is taken as the gamma variate with its mean and variance, which gives
    the design-based variance. The prior enters as one more row in each block.
    """
    some = np.flatnonzero(prior > 0)
    first, last = np.append(blocks.first, some), np.append(blocks.last, some)
    entry, means = np.append(blocks.entry, 0 * some), np.append(blocks.totals, prior[some])
    scales = np.append(blocks.square_totals / blocks.totals, np.ones(len(some)))
    tolerance, even = 1e-4 / np.sqrt(means.sum()), np.full(blocks.size, 1 / blocks.size)

    def solve(weights: Array) -> Array:
        return turnbull(weights, first, last, entry, even, tolerance, EM_STEPS)

    draws = np.empty((sampling.draws, blocks.size))
    with progress_bar(sampling.progress) as show:
        for k in range(sampling.draws):
            show("Reweighting", k / sampling.draws)
            draws[k] = solve(sampling.rng.gamma(means / scales, scales))
    return Masses(draws, draws.mean(axis=0) if blocks.is_open.any() else solve(means))


@dataclass
class _Chain:
    shapes: Array
    table: Array
    moves: int
    rng: np.random.Generator

    def __post_init__(self) -> None:
        self.logs = np.log(self.rng.dirichlet(np.ones(len(self.shapes))))

    def advance(self, draws: int, thin: int, tune: bool) -> Trace:
        state = (self.logs, self.shapes, self.table, self.moves, True)
        return {"masses": block_moves.advance(*state, draws, thin, self.rng)}


def _sampled(blocks: Blocks, shapes: Array, sampling: Sampling) -> Masses:
    spans, late = blocks.first < blocks.last, 1 + np.flatnonzero(blocks.entered[1:])
    first = np.append(blocks.first[spans], late)
    last = np.append(blocks.last[spans], np.full(len(late), blocks.size - 1))
    counts = np.append(blocks.totals[spans], -blocks.entered[late])
    table = block_moves.row_table(first, last, counts, blocks.size)
    # Blocks that may be all but empty need more than the Gibbs step, and the more so for more rows.
    moves = 2 + int(np.sum(shapes < 1) * max(1, np.log10(blocks.totals.sum()) ** 2 / 4))
    watched = np.unique(np.linspace(0, blocks.size - 2, 11).astype(int)[1:-1])
    run = Run(
        lambda rng: _Chain(shapes, table, moves, rng),
        lambda trace: np.round(np.cumsum(trace["masses"], axis=1)[:, watched], 9),
        sampling,
        warmup=50,
        sweeps_per_call=100,
    ).extend()
    trace, diagnostics = run.trace, run.diagnostics
    return Masses(trace["masses"], trace["masses"].mean(axis=0), diagnostics)
