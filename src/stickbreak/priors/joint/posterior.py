"""The posterior over the joint distribution of several columns."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Literal, TypeAlias, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike

from stickbreak.data.intake import Table
from stickbreak.data.observations import Observations
from stickbreak.data.validation import POSITIVE, check_level
from stickbreak.distributions.base import check_query
from stickbreak.distributions.mixture import NormalMixture
from stickbreak.inference.diagnostics import Diagnostics
from stickbreak.model import Fit, Prior
from stickbreak.numerics.arrays import Array, Integers, Seed
from stickbreak.posterior.clusters import Clusters
from stickbreak.posterior.column import Posterior
from stickbreak.posterior.estimate import Estimate, Floats, Origin
from stickbreak.posterior.summary import Summary
from stickbreak.priors.joint.columns import Names, as_points, position
from stickbreak.priors.joint.normal_mixtures import JointMixtures

if TYPE_CHECKING:
    from matplotlib.figure import FigureBase

ColumnKey: TypeAlias = str | int  # a name or a position
Key = TypeVar("Key", bound=ColumnKey)
Points: TypeAlias = ArrayLike | Table


@dataclass(frozen=True, eq=False, repr=False)
class JointPosterior:
    """What `fit` returns for a table. A column is given by its name or its position."""

    draws: JointMixtures
    prior: Prior
    columns: Names
    rows: Array  # the caller's, in their order
    counts: Integers  # of each row; 0 if it was left out
    learnt: dict[str, Array]  # a value a draw
    diagnostics: Diagnostics
    origin: Origin = field(default_factory=Origin)
    notes: tuple[str, ...] = ()

    def pdf(self, points: Points) -> Estimate[Floats]:
        """The joint density at points of shape (…, columns)."""
        x = as_points(points, self.columns)
        if np.isnan(x).any():
            raise ValueError("The points include NaN; ask at numbers only.")
        check_query(len(self.draws), x[..., 0].size)
        logs = _log_density(self.draws.logpdf, x)
        return Estimate(np.exp(logs, out=logs), self.origin, limits=POSITIVE)

    def expect(self) -> Estimate[Floats]:
        """Each column's mean."""
        return self.estimate(self.draws.mean())

    def cov(self) -> Estimate[Floats]:
        """The columns' covariance matrix."""
        return self.estimate(self.draws.covariance())

    def std(self) -> Estimate[Floats]:
        """Each column's standard deviation."""
        return self.estimate(np.sqrt(np.diagonal(self.draws.covariance(), axis1=1, axis2=2)))

    def corr(self) -> Estimate[Floats]:
        """The columns' correlation matrix."""
        covariance = self.draws.covariance()
        sds = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
        return self.estimate(covariance / sds[:, None] / sds[:, :, None])

    @overload
    def marginal(self, column: ColumnKey) -> Posterior: ...

    @overload
    def marginal(self, column: list[Key] | tuple[ColumnKey, ...]) -> JointPosterior: ...

    def marginal(self, column: ColumnKey | Sequence[ColumnKey]) -> Posterior | JointPosterior:
        """The `Posterior` of one column, or the `JointPosterior` of a list of two or more."""
        chosen = self._positions([column] if isinstance(column, str | int | np.integer) else column)
        if len(chosen) == 1:
            return self.conditional(self.columns[chosen[0]], {})
        names = tuple(self.columns[j] for j in chosen)
        draws = self.draws.marginal(chosen)
        return replace(self, draws=draws, columns=names, rows=self.rows[:, chosen])

    def conditional(self, column: ColumnKey, given: Mapping[Key, float]) -> Posterior:
        """The `Posterior` of one column given values of others, averaged over any that remain."""
        chosen, values = self._conditions(column, given)
        if values.ndim > 1:
            raise ValueError(
                "given has several values for a column; give one, or use regression()."
            )
        draws = NormalMixture(*self.draws.marginal(chosen).last_given(values))
        rows, counts = self.rows[self.counts > 0][:, chosen], self.counts[self.counts > 0]
        notes = self.notes
        if given:
            # A Posterior's data set its plots' range and histogram, so give it comparable rows.
            offsets = (rows[:, :-1] - values) / np.median(self.std().draws[:, chosen[:-1]], axis=0)
            near = np.argsort(np.sum(offsets**2, axis=1))[: max(20, len(rows) // 10)]
            rows, counts = rows[near], counts[near]
            at = ", ".join(
                f"{self.columns[j]} = {v:g}" for j, v in zip(chosen, values, strict=False)
            )
            notes += (
                f"This is {self.columns[chosen[-1]]} given {at}, from the fit to all "
                f"{self.counts.sum():,} rows. The data shown are the {counts.sum():,} nearest.",
            )
        fit = Fit(draws, self.prior, diagnostics=self.diagnostics)
        data = Observations.exact(rows[:, -1], counts=counts).merged()
        return Posterior(fit, data, self.origin, resolution=0, notes=notes)

    def regression(
        self, column: ColumnKey, given: Mapping[Key, ArrayLike], quantile: float | None = None
    ) -> Estimate[Floats]:
        """The mean of a column, or a quantile, as a curve over given values that broadcast."""
        if quantile is not None:
            check_level(quantile, "quantile")
        chosen, values = self._conditions(column, given)
        draws, shape = self.draws.marginal(chosen), values.shape[:-1]
        curve = np.empty((*shape, len(draws)))
        for point in np.ndindex(shape):
            mixture = NormalMixture(*draws.last_given(values[point]))
            curve[point] = mixture.moment(1) if quantile is None else mixture.ppf(quantile)[:, 0]
        at = next((np.asarray(v, float) for v in given.values() if np.shape(v) == shape), None)
        return Estimate(np.moveaxis(curve, -1, 0), self.origin, at=at)

    def estimate(self, draws: Array) -> Estimate[Floats]:
        """Wrap values computed from `self.draws`, to pair with this fit's other answers."""
        return Estimate(draws, self.origin)

    @property
    def predictive(self) -> JointPredictive:
        """The distribution of the next row: the posterior mean."""
        return JointPredictive(self.draws, self.columns)

    @property
    def parameters(self) -> dict[str, Estimate[float]]:
        """The number of occupied components, and each hyperparameter that was learnt."""
        return {name: Estimate(draws, self.origin) for name, draws in self.learnt.items()}

    def clusters(self, loss: Literal["vi", "binder"] = "vi") -> Clusters:
        """Labels that minimise the expected variation of information, or Binder's loss."""
        count, read = self.parameters["clusters"], partial(_new_rows, names=self.columns)
        return Clusters(count, loss, self.draws, self.rows, self.counts, read, slice(None))

    def summary(self, level: float = 0.95) -> Summary:
        """A table of the columns' means and sds and of the parameters, with the notes."""
        check_level(level)
        means, sds = self.expect(), self.std()
        estimates: dict[str, Estimate[float]] = {}
        for j, name in enumerate(self.columns):
            estimates |= {f"mean of {name}": means[j], f"sd of {name}": sds[j]}
        notes = (*self.notes, f"Prior: {self.prior!r}.", f"Sampler: {self.diagnostics}.")
        return Summary(f"Posterior from {self._size}", estimates | self.parameters, notes, level)

    def plot(
        self,
        columns: Sequence[ColumnKey] | None = None,
        *,
        labels: ArrayLike | None = None,
        level: float = 0.95,
        figure: FigureBase | None = None,
    ) -> Array:
        """A pair plot with the predictive's contours, coloured by `labels`. Gives the axes."""
        from stickbreak.plots.pairs import plot_pairs

        return plot_pairs(self, columns, labels=labels, level=level, figure=figure)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a file that `sb.load` reads."""
        from stickbreak.storage.saving import save

        save(self, path)

    def __repr__(self) -> str:
        return f"JointPosterior({self._size}, {len(self.draws):,} draws, {self.diagnostics})"

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    @property
    def _size(self) -> str:
        return f"{self.counts.sum():,} rows of {len(self.columns)} columns"

    def _positions(self, columns: Sequence[ColumnKey]) -> list[int]:
        chosen = [position(column, self.columns) for column in columns]
        if not chosen or len(set(chosen)) < len(chosen):
            raise ValueError(f"The columns are {list(columns)}; name one or more, each only once.")
        return chosen

    def _conditions(
        self, column: ColumnKey, given: Mapping[Key, ArrayLike]
    ) -> tuple[list[int], Array]:
        """The given columns and then the wanted one; the values, of shape (…, given columns)."""
        if not isinstance(given, Mapping):
            raise TypeError(
                f"given is {given!r}; pass a dict such as {{{self.columns[0]!r}: 2.5}}."
            )
        values = np.array(np.broadcast_arrays(*given.values()), float)
        if not np.isfinite(values).all():
            raise ValueError(f"given is {given!r}; its values must be finite numbers.")
        return self._positions([*given, column]), np.moveaxis(values, 0, -1)


@dataclass(frozen=True, eq=False, repr=False)
class JointPredictive:
    """The distribution of the next row, with the methods of a SciPy multivariate distribution."""

    draws: JointMixtures
    columns: Names

    def logpdf(self, points: Points) -> Array:
        """The log density at points of shape (…, columns)."""
        return _log_density(self.draws.log_mean_pdf, as_points(points, self.columns))[()]

    def pdf(self, points: Points) -> Array:
        """The density at points of shape (…, columns)."""
        return np.exp(self.logpdf(points))

    def rvs(
        self,
        size: int | tuple[int, ...] | None = None,
        random_state: Seed = None,
        *,
        rng: Seed = None,
    ) -> Array:
        """New rows, of shape (*size, columns)."""
        generator = np.random.default_rng(random_state if rng is None else rng)
        shape = () if size is None else np.broadcast_shapes(size)
        return self.draws.sample(int(np.prod(shape)), generator).reshape(*shape, len(self.columns))

    def __repr__(self) -> str:
        return f"JointPredictive({', '.join(self.columns)})"


def _log_density(method: Callable[[Array], Array], points: Array) -> Array:
    """`method` at points of shape (…, d): −∞ at infinity, and NaN where a value is missing."""
    rows = points.reshape(-1, points.shape[-1])
    logs = method(np.nan_to_num(rows, posinf=0, neginf=0))
    logs[..., np.isinf(rows).any(axis=1)] = -np.inf
    logs[..., np.isnan(rows).any(axis=1)] = np.nan
    return logs.reshape(logs.shape[:-1] + points.shape[:-1])


def _new_rows(rows: Points, names: Names) -> Array:
    return as_points(rows, names).reshape(-1, len(names))
