"""A Markov chain on the blocks' log masses, for rows that are censored on both sides.

`shapes` holds the prior and the rows within one block. The other rows run from edge `low` to edge
`high`, and `table[a, b]` counts those with low < a and high < b. A window is a row that reaches the
last edge, with a negative count. Under a small concentration few blocks have any mass, and rows
that hold the same such blocks are taken together, so a move's cost doesn't grow with the rows.
"""

import math
from dataclasses import dataclass

import numpy as np

from stickbreak.inference.chains import Run, Sampling, Trace
from stickbreak.inference.diagnostics import Diagnostics
from stickbreak.numerics.arrays import Array, Integers
from stickbreak.numerics.elementary import draw_log_gamma
from stickbreak.numerics.jit import kernel
from stickbreak.recording.likelihood import Likelihood

LOG_NOTHING = -30.0  # a smaller mass is left out of the rows' chances


def sample_masses(
    terms: Likelihood, shapes: Array, sampling: Sampling
) -> tuple[Array, Diagnostics]:
    """Draws of shape (draws, blocks). The likelihood's points are already counted in `shapes`."""
    telling = (terms.counts > 0) | (terms.lower >= 0)  # a window of all blocks has chance one
    first, last, counts = terms.lower[telling] + 1, terms.upper[telling], terms.counts[telling]
    table = row_table(first, last, counts, len(shapes))
    # Blocks that may be all but empty need more than the Gibbs step, and the more so for more rows.
    moves = 2 + int(np.sum(shapes < 1) * max(1, np.log10(terms.size) ** 2 / 4))
    watched = np.unique(np.linspace(0, len(shapes) - 2, 11).astype(int)[1:-1])
    run = Run(
        lambda rng: _Chain(shapes, table, moves, rng),
        lambda trace: np.round(np.cumsum(trace["masses"], axis=1)[:, watched], 9),
        sampling,
        warmup=50,
        sweeps_per_call=100,
    ).extend()
    return run.trace["masses"], run.diagnostics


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
        return {"masses": run_chain(*state, draws, thin, self.rng)}


def row_table(first: Integers, last: Integers, counts: Array, size: int) -> Array:
    table = np.zeros((size + 2, size + 2))
    np.add.at(table, (first + 1, last + 2), counts)
    return np.asarray(table.cumsum(axis=0).cumsum(axis=1))


@kernel
def _log_sum(logs: Array, start: int, stop: int) -> float:
    if stop - start == 1:
        return float(logs[start])
    top, total = -np.inf, 0.0
    for j in range(start, stop):
        top = max(top, logs[j])
    for j in range(start, stop):
        if logs[j] > top - 40:
            total += np.exp(logs[j] - top)
    return float(top + np.log(total))


@kernel
def _count_rows(table: Array, low: int, low_stop: int, high: int, high_stop: int) -> float:
    """Those whose lower and upper edges lie in these two ranges."""
    ending = table[low_stop, high_stop] - table[low_stop, high]
    return float(ending - table[low, high_stop] + table[low, high])


@kernel
def impute_and_draw(logs: Array, shapes: Array, table: Array, rng: np.random.Generator) -> None:
    """A Gibbs step: share out the rows that stop short of the last block, then draw the hazards."""
    size = len(logs)
    live, events = np.flatnonzero(logs[:-1] > LOG_NOTHING), np.zeros(size)
    masses = np.exp(logs[live])
    for end in range(len(live)):
        beyond = live[end + 1] + 1 if end + 1 < len(live) else size
        left, mass = 0, masses[: end + 1].sum()
        for k in range(end + 1):
            low = live[k - 1] + 1 if k else 0
            left += int(_count_rows(table, low, live[k] + 1, live[end] + 1, beyond))
            if left:
                taken = (
                    left if k == end or masses[k] >= mass else rng.binomial(left, masses[k] / mass)
                )
                events[live[k]] += taken
                left -= taken
            mass -= masses[k]
    later_shapes, later_rows = np.zeros(size), np.zeros(size)
    for j in range(size - 1, 0, -1):
        later_shapes[j - 1] = later_shapes[j] + shapes[j]
        later_rows[j - 1] = later_rows[j] + events[j] + _count_rows(table, j, j + 1, size, size + 1)
    rest = 0.0
    for j in range(size - 1):
        here = draw_log_gamma(shapes[j] + events[j], rng)
        later = draw_log_gamma(later_shapes[j] + later_rows[j], rng)
        both = np.logaddexp(here, later)
        logs[j] = rest + (here - both)
        rest += later - both
    logs[-1] = rest


@kernel
def _log_likelihood_ratio(
    old: Array, new: Array, start: int, stop: int, table: Array, edges: Integers, sums: Array
) -> float:
    """The rows' log likelihood ratio, between masses that differ in blocks start…stop − 1 alone."""
    # Edges with no mass between them make a class, which has one old and one new CDF.
    classes, first, last, moved = 1, 0, 0, 0.0
    edges[0], sums[0, 0], sums[1, 0] = 0, 0.0, 0.0
    for j in range(len(old)):
        if old[j] > 0 or new[j] > 0:
            if start <= j < stop:
                first, last, moved = first or classes, classes, moved + abs(new[j] - old[j])
            edges[classes] = j + 1
            sums[0, classes] = sums[0, classes - 1] + old[j]
            sums[1, classes] = sums[1, classes - 1] + new[j]
            classes += 1
    edges[classes], log_ratio = len(old) + 1, 0.0
    for low in range(last if moved > 1e-13 else 0):
        for high in range(max(low + 1, first), last if low < first else classes):
            count = _count_rows(table, edges[low], edges[low + 1], edges[high], edges[high + 1])
            if count:
                before, after = sums[0, high] - sums[0, low], sums[1, high] - sums[1, low]
                if after < 1e-11 and after < before:
                    return -np.inf
                log_ratio += count * np.log(after / before)
    return log_ratio


@kernel
def _log_weight(a: float, b: float, left: float, right: float) -> float:
    """Beta(a, b) over its mean with the uniform, up to a factor, at these log shares."""
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    return float(-np.logaddexp(0, log_beta - (a - 1) * left - (b - 1) * right))


@kernel
def _two_runs(masses: Array, rng: np.random.Generator) -> tuple[int, int, int, int]:
    """Their starts and stops. Most are single blocks, picked with a chance ∝ their joint mass."""
    size, kind = len(masses), rng.random()
    if kind < 0.15:
        middle, reach = 1 + int(rng.random() * (size - 1)), size ** rng.random()
        start = max(0, middle - 1 - int(rng.random() * reach))
        return start, middle, middle, min(size, middle + 1 + int(rng.random() * reach))
    block, goal = 0, rng.random()
    while block < size - 1 and goal >= masses[block]:
        block, goal = block + 1, goal - masses[block]
    gap = 1 + int((4 if kind < 0.9 else size / 4) * rng.random() ** 3)
    start = block - gap if rng.random() < 0.5 else block
    return start, start + 1, start + gap, start + gap + 1


@kernel
def shift_between_runs(
    logs: Array, shapes: Array, table: Array, moves: int, rng: np.random.Generator
) -> None:
    """Metropolis moves on how two nearby runs of blocks share their mass.

    Gibbs steps hardly ever give mass to a block that has none, so they can't move an atom. Under
    the prior the left run's share is Beta, whatever the rest. It changes sides, walks, or is drawn
    afresh: from that Beta or, since that is nearly always close to 0 or 1, from the uniform.
    """
    size = len(logs)
    masses = np.where(logs > LOG_NOTHING, np.exp(logs), 0.0)
    trial, edges, sums = masses.copy(), np.empty(size + 2, np.int64), np.empty((2, size + 1))
    rows = 1 + abs(table[-1, -1]) + shapes.sum()
    for _ in range(moves):
        start, left_stop, right_start, stop = _two_runs(masses, rng)
        if start < 0 or stop > size:
            continue
        left, right = _log_sum(logs, start, left_stop), _log_sum(logs, right_start, stop)
        both, kind = np.logaddexp(left, right), rng.random()
        a, b = shapes[start:left_stop].sum() + 1e-200, shapes[right_start:stop].sum() + 1e-200
        if kind < 0.5:
            odds = (
                draw_log_gamma(a, rng) - draw_log_gamma(b, rng) if kind < 0.25 else rng.logistic()
            )
        elif kind < 0.7:
            odds = right - left
        else:
            odds = left - right + rng.standard_normal() * 3 * rows ** (-0.4 * rng.random())
        new_left, new_right = both - np.logaddexp(0, -odds), both - np.logaddexp(0, odds)
        if kind < 0.5:
            log_ratio = _log_weight(a, b, new_left - both, new_right - both)
            log_ratio -= _log_weight(a, b, left - both, right - both)
        else:
            log_ratio = a * (new_left - left) + b * (new_right - right)
        for j in range(start, stop):
            if not left_stop <= j < right_start:
                log = logs[j] - left + new_left if j < left_stop else logs[j] - right + new_right
                trial[j] = np.exp(log) if log > LOG_NOTHING else 0.0
        log_ratio += _log_likelihood_ratio(masses, trial, start, stop, table, edges, sums)
        accepted = np.log(rng.random()) < log_ratio
        for j in range(start, stop):
            if accepted and not left_stop <= j < right_start:
                logs[j] = (
                    logs[j] - left + new_left if j < left_stop else logs[j] - right + new_right
                )
                masses[j] = trial[j]
            trial[j] = masses[j]


@kernel
def run_chain(
    logs: Array,
    shapes: Array,
    table: Array,
    moves: int,
    imputes: bool,
    draws: int,
    thin: int,
    rng: np.random.Generator,
) -> Array:
    """Every thin-th sweep's masses."""
    masses = np.empty((draws, len(logs)))
    for draw in range(draws):
        for _ in range(thin):
            shift_between_runs(logs, shapes, table, moves, rng)
            if imputes:
                impute_and_draw(logs, shapes, table, rng)
        for j in range(len(logs)):
            masses[draw, j] = np.exp(logs[j])
    return masses
