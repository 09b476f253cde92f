"""Widen a default prior wherever no row can tell one place from another.

A smooth prior that is tuned to the data is as sure of the shape inside a coarse bar, or between two
rounds of visits, as of the shape that it saw. The likelihood involves only the total mass of such a
*gap*. So each draw's density in it is multiplied by a random curve that keeps that total, and the
result is the exact posterior of the wider prior. `with_tails` does the like beyond the data's ends,
once `without_overshoot` has checked the mass out there against the counts.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import special

from stickbreak.data.cells import overlapping
from stickbreak.data.observations import Observations
from stickbreak.distributions.base import Densities
from stickbreak.distributions.spliced import Spliced, SplicedAverage
from stickbreak.distributions.wrappers import Reweighted
from stickbreak.model import Fit
from stickbreak.numerics.arrays import Array
from stickbreak.priors.tails import with_tails

CANDIDATES = 256  # gaps whose mass is looked at
LEAST_ROWS = 5  # expected in a gap; the posterior of a lighter one is wide already
NARROWEST = 0.4  # in normal scores; across less, a smooth density can't stray enough to matter
TILT, MOST_TILT = 0.7, 2.0  # the random curve's size: this many squared widths, up to a limit
OVERSHOOT = 2.0  # values expected beyond an end, where the count itself suggests one
SHAPELESS = 1e-9  # less mass than this is lost in a CDF's rounding error
PIECES = 12
WAVES = 4
GRID = 49


def check_widen(widen: object) -> None:
    if not (widen is None or isinstance(widen, bool)):
        raise ValueError(f"widen is {widen!r}; give True or False, or leave it out.")


def widened(fit: Fit, data: Observations, rng: np.random.Generator) -> Fit:
    """The same fit, looser in the data's gaps and beyond their ends. Counts stay as they are."""
    if not isinstance(fit.draws, Densities):
        return fit
    body, mean = fit.draws, fit.predictive
    for step in (with_gaps, without_overshoot):
        moved = step(body, data, rng)
        if moved is not body and isinstance(moved, Reweighted) and isinstance(mean, Densities):
            mean = Reweighted(mean, moved.cuts, moved.masses.mean(axis=0, keepdims=True))
        body = moved
    draws = with_tails(body, data, rng)
    if isinstance(mean, Densities) and isinstance(draws, Spliced):
        mean = SplicedAverage(draws, mean)
    return replace(fit, draws=draws, predictive=mean)


def with_gaps(draws: Densities, data: Observations, rng: np.random.Generator) -> Densities:
    """The same mass in every gap between the rows' ends, with a looser shape in the wide ones."""
    if data.is_exact:
        return draws
    few = draws.spread(16)
    gaps, widths = _wide_gaps(few, data)
    if len(gaps) == 0:
        return draws
    edges = _pieces(few, gaps)
    cuts = np.unique(edges)
    masses = np.maximum(np.diff(draws.cdf(cuts), prepend=0, append=1), 0)
    for gap_edges, width in zip(edges, widths, strict=True):
        first, last = np.searchsorted(cuts, gap_edges[[0, -1]])
        inside = masses[:, first + 1 : last + 1]
        size = min(TILT * width**2, MOST_TILT)
        tilted = inside * np.exp(size * _curves(len(draws), last - first, rng))
        inside[:] = tilted * (inside.sum(axis=1) / (tilted.sum(axis=1) + 1e-300))[:, None]
    return Reweighted(draws, cuts, masses)


def without_overshoot(draws: Densities, data: Observations, rng: np.random.Generator) -> Densities:
    """Near an end that the draws pass and no row did, take the masses from the counts alone.

    A stiff prior can't fall as fast as some data end. It takes mass from the outermost values, and
    is then sure of values that never came. So the mass beyond becomes Beta(1, n), and bins of those
    values get their Dirichlet posterior. Unlike `with_gaps`, this replaces part of the fit.
    """
    first, last = data.extremes
    ends = np.array([np.nextafter(first, -np.inf), last])
    beyond = np.column_stack([draws.cdf(ends[0]), draws.sf(last)])
    # Late entry hides early values, so their absence shows nothing.
    closed = [data.entry is None and data.lower[0] >= first, data.upper.max() <= last]
    expected = np.where(closed, data.size * beyond.mean(axis=0), 0)
    overshot = expected > OVERSHOOT
    if first == last or not overshot.any():
        return draws
    inner_cuts, counts = _outer_bins(data, np.where(overshot, expected, 0))
    cuts = np.concatenate([ends[:1], inner_cuts, ends[1:]])
    gammas = rng.standard_gamma(np.concatenate([[1], counts, [1]]), (len(draws), len(cuts) + 1))
    beyond = np.where(overshot, gammas[:, [0, -1]] / gammas.sum(axis=1, keepdims=True), beyond)
    within = gammas[:, 1:-1] * ((1 - beyond.sum(axis=1)) / gammas[:, 1:-1].sum(axis=1))[:, None]
    masses = np.column_stack([beyond[:, 0], np.maximum(within, 0), beyond[:, 1]])
    old = np.maximum(np.diff(draws.cdf(cuts), prepend=0, append=1), 0)
    shapeless = ((old < SHAPELESS) & (masses > SHAPELESS)).any(axis=1, keepdims=True)
    return Reweighted(draws, cuts, np.where(shapeless, old, masses))


def _outer_bins(data: Observations, excesses: Array) -> tuple[Array, Array]:
    """Cuts between rows, at doubling ranks from each end, and the counts that they part.

    An excess of e values stands out from the noise of about e² values, so they go that far in.
    """
    if data.entry is not None or overlapping(data).any():
        return np.empty(0), np.array([float(data.size)])
    ranks, running = 2 ** np.arange(2, 40), np.cumsum(data.counts)
    low, high = (ranks[ranks <= min(4 * excess**2, data.size / 4)] for excess in excesses)
    rows = np.unique(np.searchsorted(running, np.append(low, data.size - high)))
    rows = rows[rows < len(running) - 1]
    cuts = data.upper[rows] + (data.lower[rows + 1] - data.upper[rows]) / 2
    return cuts, np.diff(running[rows], prepend=0, append=data.size).astype(float)


def _wide_gaps(draws: Densities, data: Observations) -> tuple[Array, Array]:
    """Their ends, (gaps, 2), and their widths in normal scores."""
    times = [data.lower, data.upper] + ([] if data.entry is None else [data.entry])
    ends = np.sort(np.concatenate(times))
    ends = ends[(ends > data.support[0]) & (ends < data.support[1])]
    ends = ends[np.diff(ends, prepend=-np.inf) > 0]
    if len(ends) < 2:
        return np.empty((0, 2)), np.empty(0)
    # Of many ends, only the longest step in each run of neighbours can be a wide gap.
    runs = np.array_split(np.diff(ends), min(CANDIDATES, len(ends) - 1))
    starts = np.cumsum([0, *map(len, runs[:-1])]) + [run.argmax() for run in runs]
    gaps = np.column_stack([ends[starts], ends[starts + 1]])
    below = draws.cdf(gaps.ravel()).mean(axis=0).reshape(gaps.shape)
    least = 0.5 / (data.size + 1)
    widths = np.ptp(special.ndtri(np.clip(below, least, 1 - least)), axis=1)
    wide = (widths >= NARROWEST) & (data.size * np.ptp(below, axis=1) >= LEAST_ROWS)
    return gaps[wide], widths[wide]


def _pieces(draws: Densities, gaps: Array) -> Array:
    """Edges, (gaps, PIECES + 1), that are spaced half by length and half by mass."""
    grids = np.linspace(gaps[:, 0], gaps[:, 1], GRID, axis=1)
    below = draws.cdf(grids.ravel()).mean(axis=0).reshape(grids.shape)
    shares = (below - below[:, :1]) / np.ptp(below, axis=1, keepdims=True)
    places, steps = (shares + np.linspace(0, 1, GRID)) / 2, np.linspace(0, 1, PIECES + 1)
    edges = np.array([np.interp(steps, *pair) for pair in zip(places, grids, strict=True)])
    edges[:, [0, -1]] = gaps
    return edges


def _curves(size: int, pieces: int, rng: np.random.Generator) -> Array:
    """The first terms of a Brownian motion's cosine series, at the pieces' middles."""
    waves = np.arange(1, WAVES + 1)[:, None]
    cosines = np.cos(np.pi * waves * (np.arange(pieces) + 0.5) / pieces) / waves
    return np.asarray(rng.standard_normal((size, WAVES)) @ cosines)
