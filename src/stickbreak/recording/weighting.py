"""Sampling weights for any smooth prior: fit a matching unweighted sample, then a sandwich."""

from dataclasses import replace

import numpy as np

from stickbreak.data.observations import Observations
from stickbreak.distributions.base import Densities, Distributions
from stickbreak.distributions.wrappers import reweighted
from stickbreak.numerics.arrays import Array, arcsine_grid
from stickbreak.recording.point_masses import whole_counts

BINS = 24
LOST_SHARE = 0.08  # of the rows
OVERSAMPLED = 6  # effective rows for each one of the equivalent sample


def _shares(data: Observations) -> tuple[Array, Array]:
    """Each row's sums of weights and of their squares, scaled to total Kish's effective size."""
    assert data.weights is not None
    assert data.squared_weights is not None
    unit = data.weights.sum() / data.squared_weights.sum()
    return data.weights * unit, data.squared_weights * unit**2


def equivalent_sample(data: Observations, has_density: bool = True) -> Observations:
    """Unweighted rows with the weighted sample's distribution. Heavy rows don't become spikes."""
    unweighted = replace(data, weights=None, squared_weights=None)
    shares = _shares(data)[0]
    if shares.sum() < 3:
        raise ValueError(
            f"The weights leave an effective size of {shares.sum():.1f}, too few for this prior; "
            "use sb.DirichletProcess(), or trim the largest weights."
        )
    counts = whole_counts(shares)
    # A tail that was oversampled keeps its last row, or an edge could cut it off. Elsewhere that
    # row would only be an outlier.
    kept = data.values[counts > 0]
    for sign in (-1, 1):
        beyond = sign * data.values > (sign * kept).max()
        if data.counts[beyond].sum() > LOST_SHARE * data.size:
            counts[(sign * data.values).argmax()] = 1
    rows = replace(unweighted, counts=counts).merged()
    return _without_ties(rows) if has_density else rows


def _without_ties(rows: Observations) -> Observations:
    """A value that now counts several times reaches halfway to its nearest neighbour."""
    tied, distinct = rows.points & (rows.counts > 1), np.unique(rows.lower[rows.points])
    if not tied.any() or len(distinct) < 2:
        return rows
    gaps = np.pad(np.diff(distinct), 1, constant_values=np.inf)
    reach = tied * np.interp(rows.values, distinct, np.minimum(gaps[:-1], gaps[1:]) / 2)
    floor = rows.support[0] if rows.entry is None else np.maximum(rows.entry, rows.support[0])
    lower = np.where(tied, np.maximum(rows.lower - reach, floor), rows.lower)
    return replace(
        rows, lower=lower, upper=np.minimum(rows.upper + reach, rows.support[1])
    ).merged()


def with_design_variance(draws: Distributions, data: Observations) -> Distributions:
    """Rescale the draws' deviations so that their variance is the design-based one.

    Let C be the posterior covariance of the log masses of a few bins, and s a row's score for
    them. A row counted c times moves the posterior mean by c·C·s. The fit took the variance of
    that to be Σ c·(Cs)(Cs)ᵀ, and it is Σ c²·(Cs)(Cs)ᵀ; the rest of C, from the prior, stands.
    """
    if len(draws) < 8:
        return draws
    shares, squares = _shares(data)
    bins = int(np.clip(min(shares.sum(), len(draws)) / 8, 2, BINS))
    levels = arcsine_grid(bins + 1)[1:-1]
    cuts = np.median(draws.spread(64).ppf(0.02 + 0.96 * levels), axis=0)
    cuts = np.unique(cuts if isinstance(draws, Densities) else np.floor(cuts))
    masses = draws.mass(np.append(-np.inf, cuts), np.append(cuts, np.inf))
    # Square roots, unlike logs, stay tame in a bin that some draws leave nearly empty.
    root = np.sqrt(masses).mean(axis=0)
    deviations = 2 * (np.sqrt(masses) / root - 1)
    scores, group = _scores(data, cuts, root**2)
    missing = (scores.T * np.bincount(group, squares - shares)) @ scores

    variances, axes = np.linalg.eigh(np.cov(deviations.T))
    kept = variances > 1e-10 * variances[-1]
    factor = axes[:, kept] * np.sqrt(variances[kept])
    gains, turn = np.linalg.eigh(np.eye(kept.sum()) + factor.T @ missing @ factor)
    stretch = (turn * np.sqrt(np.maximum(gains, np.min(squares / shares)))) @ turn.T
    moved = (deviations @ (factor / variances[kept])) @ stretch @ factor.T
    new = np.where(masses > 1e-12, (root * np.maximum(1 + moved / 2, 0.05)) ** 2, masses)
    return reweighted(draws, cuts, new / new.sum(axis=1, keepdims=True))


def with_oversampled_regions(
    draws: Distributions, data: Observations, rng: np.random.Generator
) -> Distributions:
    """Where many light rows became a few, take the bins' masses from the weighted bootstrap."""
    bins = min(BINS, data.size // 40)
    if data.entry is not None or np.isinf(data.upper - data.lower).any() or bins < 3:
        return draws
    levels = arcsine_grid(bins + 1)[1:-1]
    order = np.argsort(data.values, kind="stable")
    last = np.searchsorted(np.cumsum(data.counts[order]), levels * data.size)
    cuts = np.unique(data.upper[order][last])
    totals, squares = (
        np.bincount(np.searchsorted(cuts, data.values), w, len(cuts) + 1) for w in _shares(data)
    )
    masses = draws.mass(np.append(-np.inf, cuts), np.append(cuts, np.inf))
    light = (OVERSAMPLED * squares < totals) & (masses.min(axis=0) > 1e-12)
    if not light.any():
        return draws
    shapes = totals[light] ** 2 / squares[light]
    known = rng.standard_gamma(shapes, (len(draws), len(shapes))) * totals[light] / shapes
    # The other rows' total is uncertain too, and it moves all these masses together.
    rest = rng.standard_gamma(totals[~light].sum(), (len(draws), 1))
    masses[:, ~light] *= rest / masses[:, ~light].sum(axis=1, keepdims=True)
    masses[:, light] = known
    return reweighted(draws, cuts, masses / masses.sum(axis=1, keepdims=True))


def _scores(data: Observations, cuts: Array, masses: Array) -> tuple[Array, Array]:
    """The score for the bins' log masses of each kind of row, and each row's kind."""
    entry = np.full(len(data.counts), -np.inf) if data.entry is None else data.entry
    size = len(masses)
    last = np.searchsorted(cuts, data.upper)
    start = np.minimum(np.searchsorted(cuts, data.lower, side="right"), last)
    ends = [start, last, np.minimum(np.searchsorted(cuts, entry, side="right"), start)]
    kinds, group = np.unique(np.ravel_multi_index(ends, (size,) * 3), return_inverse=True)
    first, last, entered = (k[:, None] for k in np.unravel_index(kinds, (size,) * 3))
    number = np.arange(size)
    inside, possible = masses * ((number >= first) & (number <= last)), masses * (number >= entered)
    scores = inside / inside.sum(axis=1)[:, None] - possible / possible.sum(axis=1)[:, None]
    return scores, group
