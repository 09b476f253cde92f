"""The clusters that a mixture's posterior implies, in one column or many.

Given a drawn mixture, rows choose their components independently, so the draws say all there is to
say about the partition. The best partition is sought for a bounded sample of *anchor* rows, and
extended to any row by asking which cluster it would do least harm to join.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np

from stickbreak.data.intake import Table
from stickbreak.data.units import TimeUnit
from stickbreak.data.validation import Column, as_column
from stickbreak.distributions.mixture import Mixture, PoissonMixture, poisson_logpmf
from stickbreak.distributions.warps import Warped
from stickbreak.numerics.arrays import Array, Integers
from stickbreak.numerics.text import html_table, text_table
from stickbreak.posterior.estimate import Estimate, Floats
from stickbreak.posterior.partitions import Partitions, check_loss
from stickbreak.recording.point_masses import whole_counts

if TYPE_CHECKING:
    from stickbreak.posterior.column import Posterior

ANCHORS = 2000
LABELS = 200_000  # draws × anchors in the search
FEWEST_DRAWS = 50
CHUNK = 50_000  # draws × rows whose components are weighed at a time
STARTS = 3
LARGE_ATOM = 0.05  # a point mass with this share of one column is a cluster of its own


class Components(Protocol):
    """Drawn mixtures, read component by component."""

    def __len__(self) -> int: ...

    def take(self, indices: Integers) -> Self: ...

    def log_components(self, rows: Array) -> Array:
        """log(weight × likelihood): (draws, components, rows)."""


@dataclass(frozen=True, eq=False, repr=False)
class Clusters:
    """What `post.clusters()` returns. Clusters are numbered from 0, the largest first.

    `count` is the number of occupied components, which is usually more than the number of labels.
    A row with a missing value has the label −1, and NaN for its probabilities.
    """

    count: Estimate[float]
    loss: str
    _draws: Components
    _rows: Array
    _counts: Integers  # of each of `_rows` in the fit
    _read: Callable[[Column | Table], Array]  # from a caller's new rows to the form of `_rows`
    _index: Integers | slice  # from `_rows` to the caller's

    def __post_init__(self) -> None:
        check_loss(self.loss)

    @property
    def labels(self) -> Integers:
        """The partition with the least expected loss, in the caller's row order."""
        return self._solution[0][self._index].copy()

    @property
    def sizes(self) -> Integers:
        """How many of the fitted rows have each label."""
        return self._tally(self._solution[0], self._solution[1].shape[1])

    @cached_property
    def probabilities(self) -> Floats:
        """(rows, clusters): the chance that a row's component is one that lies in the cluster."""
        return self._average(self._rows, self._solution[2])[self._index]

    def assign(self, rows: Column | Table) -> Integers:
        """Labels for new rows, by the rule that labelled the fitted ones."""
        return self._cheapest(self._read(rows), self._solution[1])

    def membership(self, rows: Column | Table) -> Floats:
        """`probabilities` for new rows."""
        return self._average(self._read(rows), self._solution[2])

    @cached_property
    def _few(self) -> Components:
        """The draws that are read: more rows make do with fewer."""
        draws = len(self._draws)
        wanted = min(draws, max(FEWEST_DRAWS, LABELS // self._counts.sum()))
        return self._draws.take(np.arange(wanted) * draws // wanted)

    @cached_property
    def _solution(self) -> tuple[Integers, Array, Array]:
        """The labels of `_rows`, and two (draws × components, clusters) tables.

        The first is the cost of joining a cluster, the second marks where each component lies.
        """
        rng = np.random.default_rng(0)
        anchors, weights = self._anchors(rng)
        shares = _shares(self._few, anchors)
        draws, width, _ = shares.shape
        thresholds = rng.random((draws, 1, len(anchors)))
        drawn = np.sum(shares.cumsum(axis=1)[:, :-1] < thresholds, axis=1)
        partitions = Partitions(drawn, width, weights, self.loss)
        starts = shares[np.arange(STARTS) * draws // STARTS].argmax(axis=1)
        best = partitions.best(starts, int(self.count.draws.max()))

        costs = partitions.joining_costs(best)
        labels = self._cheapest(self._rows, costs)
        sizes = self._tally(labels, costs.shape[1])
        kept = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        renumbered = np.full(len(sizes) + 1, -1)
        renumbered[kept] = np.arange(len(kept))
        overlaps = shares.reshape(-1, len(anchors)) @ (weights[:, None] * (best[:, None] == kept))
        return renumbered[labels], costs[:, kept], np.eye(len(kept))[overlaps.argmax(axis=1)]

    def _anchors(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Weighted observations that stand for all. Small components get more than their share."""
        order = np.lexsort(self._rows.T)
        order = order[self._counts[order] > 0]
        rows, counts = self._rows[order], self._counts[order]
        if counts.sum() <= ANCHORS:
            return np.repeat(rows, counts, axis=0), np.ones(counts.sum())
        one = self._few.take(np.array([0]))
        chunks = np.array_split(rows, 1 + len(rows) // CHUNK)
        likeliest = np.concatenate([one.log_components(c)[0].argmax(axis=0) for c in chunks])
        sizes = np.bincount(likeliest, counts)
        rates = 1 / counts.sum() + 1 / (sizes[likeliest] * np.count_nonzero(sizes))
        rates = np.minimum(rates * ANCHORS / 2, 1)
        copies = whole_counts(rates * counts, rng.random())
        return np.repeat(rows, copies, axis=0), np.repeat(1 / rates, copies)

    def _tally(self, labels: Integers, clusters: int) -> Integers:
        return np.bincount(labels + 1, self._counts, clusters + 1)[1:].astype(np.int64)

    def _cheapest(self, rows: Array, costs: Array) -> Integers:
        expected = self._average(rows, costs)
        return np.where(np.isnan(expected[:, 0]), -1, expected.argmin(axis=1))

    def _average(self, rows: Array, table: Array) -> Array:
        """For each row, the table's line for its component, averaged over components and draws."""
        result = np.full((len(rows), table.shape[1]), np.nan)
        complete = np.flatnonzero(~np.isnan(rows).any(axis=1))
        step = max(128, CHUNK // len(self._few))
        for start in range(0, len(complete), step):
            chunk = complete[start : start + step]
            shares = _shares(self._few, rows[chunk]).reshape(-1, len(chunk))
            with np.errstate(invalid="ignore"):  # a row that no component can produce
                result[chunk] = (table.T @ shares / shares.sum(axis=0)).T
        return result

    def table(self) -> list[list[str]]:
        """The clusters' sizes as text, header first."""
        sizes = self.sizes
        body = [[str(k), f"{n:,}", f"{n / sizes.sum():.1%}"] for k, n in enumerate(sizes)]
        return [["cluster", "rows", "share"], *body]

    def count_text(self) -> str:
        """The number of occupied components, as a sentence."""
        median, (low, high) = self.count.median, self.count.interval()
        return f"Occupied components: {median:.0f} (95% interval {low:.0f} to {high:.0f})."

    def __repr__(self) -> str:
        return f"{text_table(self.table())}\n{self.count_text()}"

    def _repr_html_(self) -> str:
        return f"{html_table(self.table())}<p>{self.count_text()}</p>"


def _shares(draws: Components, rows: Array) -> Array:
    """The chance of each component, (draws, components, rows); all 0 if a draw rules a row out."""
    logs = draws.log_components(rows)
    top = logs.max(axis=1, keepdims=True)
    possible = np.isfinite(top)
    logs -= np.where(possible, top, 0)
    np.exp(np.fmax(logs, -100, out=logs), out=logs)  # underflow is slow
    logs *= possible / logs.sum(axis=1, keepdims=True)
    return logs


@dataclass(frozen=True, eq=False)
class ColumnComponents:
    """A one-column mixture's draws, read component by component through their warps.

    Rows have shape (n, 2), for (lower, upper]; equal ends are an exact value.
    """

    draws: Any
    extremes: Array  # the data's outermost values inside the support
    atoms: Array  # point masses, each of which is one more component

    def __len__(self) -> int:
        return len(self.draws)

    def take(self, indices: Integers) -> Self:
        return replace(self, draws=self.draws.take(indices))

    def log_components(self, rows: Array) -> Array:
        """log(weight × likelihood): (draws, components, rows)."""
        logs = self._smooth(rows)
        if not len(self.atoms):
            return logs
        margins = 1e-3 * np.nan_to_num(np.ptp(rows, axis=1), posinf=0)
        on_atom = abs(rows.mean(axis=1) - self.atoms[:, None]) <= margins
        logs[:, :, on_atom.any(axis=0)] = -np.inf
        return np.hstack([logs, np.tile(np.where(on_atom, 0, -np.inf), (len(self), 1, 1))])

    def _smooth(self, rows: Array) -> Array:
        draws, (lower, upper), (first, last) = self.draws, rows.T, self.extremes
        if isinstance(draws, PoissonMixture):
            values = np.maximum(np.ceil(np.where(np.isinf(upper), lower + 1, upper)), 0)
            with np.errstate(divide="ignore"):
                log_weights = np.log(draws.weights[:, :, None])
            return np.asarray(log_weights + poisson_logpmf(values, draws.rates[:, :, None]))
        # As in the fit, a value on a bound is "closer to the bound than the rest".
        lower = np.where(lower >= draws.support[1], last, lower)
        upper = np.where(upper <= draws.support[0], first, upper)
        while not isinstance(draws, Mixture):
            if isinstance(draws, Warped):
                lower, upper = draws.warp.forward(lower), draws.warp.forward(upper)
            draws = draws.inner
        logs = np.ascontiguousarray(draws.log_shares(lower, upper).mT)
        # Far in a tail an interval's mass underflows, and the density still tells.
        far = np.isinf(logs.max(axis=1)).any(axis=0)
        ends = np.where(np.isfinite(lower), lower, upper)[far]
        logs[:, :, far] = draws.log_shares(ends, ends).mT
        return logs


def of_column(posterior: Posterior, loss: str) -> Clusters:
    """The clusters of one column. A fit to `Observations` labels their distinct, sorted rows."""
    fit, data = posterior.fit, posterior.data
    if "clusters" not in fit.parameters:
        raise TypeError(
            f"This {type(posterior.prior).__name__} posterior has no mixture components to make "
            "clusters of; fit a continuous column with sb.DPMixture()."
        )
    step = posterior.lattice.step if posterior.lattice else 0.0
    read = partial(_as_intervals, step=step, unit=posterior.unit)
    index: Integers | slice
    if posterior.rows is None:
        rows, counts, index = np.column_stack([data.lower, data.upper]), data.counts, slice(None)
    else:
        values, index = np.unique(posterior.rows, return_inverse=True)
        seen = values[~np.isnan(values)]
        # The fit may have snapped values to their lattice, so match each to the nearest.
        nearest = np.searchsorted(seen[:-1] + np.diff(seen) / 2, data.values)
        rows, counts = read(values), np.bincount(nearest, data.counts, len(values)).astype(np.int64)
    low, high = fit.draws.support
    inside = data.values[(data.values > low) & (data.values < high)]
    extremes = np.array([inside.min(), inside.max()] if len(inside) else [(low + high) / 2] * 2)
    atoms = np.array([value for value, mass in posterior.atoms.items() if mass.mean >= LARGE_ATOM])
    count = posterior.estimate(fit.parameters["clusters"] + len(atoms))
    components = ColumnComponents(fit.draws, extremes, atoms)
    return Clusters(count, loss, components, rows, counts, read, index)


def _as_intervals(values: object, step: float, unit: TimeUnit | None) -> Array:
    column = as_column(values, "rows", unit)
    finite = np.where(np.isinf(column), np.nan, column)
    return np.column_stack([finite - step / 2, finite + step / 2])
