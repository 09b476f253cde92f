"""A number or a curve, with its uncertainty."""

from __future__ import annotations

import uuid
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, cast, overload

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike, NDArray

from stickbreak.data.units import TimeUnit, interval_text
from stickbreak.data.validation import WHOLE_LINE, Support, check_level
from stickbreak.inference import diagnostics
from stickbreak.numerics.arrays import Array, Integers, evenly
from stickbreak.numerics.text import html_table, text_table

Floats: TypeAlias = NDArray[np.float64]
Index: TypeAlias = slice | EllipsisType | list[int] | NDArray[np.integer | np.bool_] | None
Operation: TypeAlias = Callable[..., Array]

if TYPE_CHECKING:
    import pandas as pd
    from typing_extensions import TypeVar

    Value = TypeVar("Value", covariant=True, default=Any)  # typing has defaults from Python 3.13
else:
    from typing import TypeVar

    Value = TypeVar("Value", covariant=True)

FOLDS = 4
LARGEST_MULTIPLE = 100.0


@dataclass(frozen=True)
class Origin:
    """The fit that draws came from.

    `identity` tells fits apart and never affects a number. `key` seeds the shuffle that makes
    them independent of another fit's, so that a program gives the same answer each time it runs.
    """

    key: int = 0
    chains: int = 1
    identity: str = field(default_factory=lambda: uuid.uuid4().hex)


# For each fit in an expression: how many before it had the same key, and the common length.
Pairing: TypeAlias = dict[Origin, tuple[int, int]]


class Estimate(NDArrayOperatorsMixin, Generic[Value]):
    """Posterior draws of a quantity, with shape (draws, *shape).

    Arithmetic, comparisons and NumPy's elementwise functions give new estimates. Those of one fit
    combine draw by draw, and those of different fits as independent. The summaries of an
    `Estimate[float]` are floats, and those of an `Estimate[Floats]` are arrays of its shape.
    """

    def __init__(
        self,
        draws: ArrayLike,
        origin: Origin | None = None,
        *,
        at: Floats | None = None,
        limits: Support = WHOLE_LINE,
        unit: TimeUnit | None = None,
    ) -> None:
        self.draws: Floats = np.asarray(draws)
        self.at = at  # the points of a curve
        self.unit = unit  # if the draws are durations or dates
        self._limits = limits
        self._origins: tuple[Origin, ...] = (origin or Origin(),)
        # Only for a combination of fits: how it was made, so that it can be paired anew.
        self._recipe: tuple[Operation, tuple[object, ...], Pairing] | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one draw: () for a number."""
        return tuple(self.draws.shape[1:])

    @cached_property
    def _ordered(self) -> Array:
        return np.sort(self.draws.astype(float, copy=False), axis=0)

    @property
    def _chains(self) -> int:
        return self._origins[0].chains if self._recipe is None else 1

    @property
    def mean(self) -> Value:
        """The posterior mean."""
        with np.errstate(invalid="ignore"):  # draws of both infinities have no mean
            return self._value(self.draws.mean(axis=0))

    @property
    def median(self) -> Value:
        """The posterior median."""
        return self._value(order_statistic(self._ordered, (len(self.draws) - 1) / 2))

    @property
    def mode(self) -> Value:
        """The commonest value of a discrete quantity, and otherwise the half-sample mode."""
        return self._value(np.apply_along_axis(_mode, 0, self._ordered))

    @property
    def sd(self) -> Value:
        """The posterior standard deviation."""
        with np.errstate(invalid="ignore"):
            return self._value(self.draws.std(axis=0, ddof=1))

    @property
    def mcse(self) -> Value:
        """The Monte Carlo standard error of `mean`."""
        return self._value(
            np.asarray(self.sd) / np.sqrt(diagnostics.ess(self.draws, self._chains, "mean"))
        )

    @property
    def ess(self) -> Value:
        """The effective sample size of the draws."""
        return self._value(diagnostics.ess(self.draws, self._chains))

    @property
    def rhat(self) -> Value:
        """The rank-normalised split R-hat, which is near 1 if the chains agree."""
        return self._value(diagnostics.rhat(self.draws, self._chains))

    def interval(self, level: float = 0.95) -> tuple[Value, Value]:
        """The equal-tailed interval at each point."""
        check_level(level)
        low, high = pointwise(self._ordered, level)
        return self._value(low), self._value(high)

    def band(self, level: float = 0.95) -> tuple[Value, Value]:
        """Limits that hold the whole curve, at all its points at once."""
        check_level(level)
        if self.draws[0].size <= 1:
            return self.interval(level)
        curves = self.draws.reshape(len(self.draws), -1).astype(float, copy=False)
        low, high = np.clip(simultaneous(curves, level), *self._limits)
        return self._value(low.reshape(self.shape)), self._value(high.reshape(self.shape))

    @overload
    def prob_above(self, value: float | Estimate[float]) -> Value: ...
    @overload
    def prob_above(self, value: ArrayLike | Estimate[Floats]) -> Floats: ...
    def prob_above(self, value: ArrayLike | Estimate) -> Value | Floats:
        """The posterior chance of exceeding a number or another estimate."""
        return (self > value).mean

    def texts(self, level: float = 0.95) -> tuple[str, str]:
        """A number's median and interval as text, with its unit or as dates if it is a time."""
        low, high = pointwise(self._ordered, level)
        return interval_text(float(np.asarray(self.median)), float(low), float(high), self.unit)

    def to_pandas(self: Estimate, level: float = 0.95) -> pd.DataFrame:
        """A data frame with a row a point: mean, median and the ends of the interval."""
        import pandas as pd

        low, high = self.interval(level)
        columns = {"mean": self.mean, "median": self.median, "low": low, "high": high}
        index = None if self.at is None else pd.Index(np.ravel(self.at), name="at")
        return pd.DataFrame({name: np.ravel(v) for name, v in columns.items()}, index=index)

    if TYPE_CHECKING:  # NumPy's mixin supplies the operators, and doesn't know what they return

        @overload
        def __add__(self, other: float | Estimate[float], /) -> Estimate[Value]: ...
        @overload
        def __add__(self, other: ArrayLike | Estimate[Floats], /) -> Estimate[Floats]: ...
        def __add__(self, other: ArrayLike | Estimate, /) -> Estimate: ...
        def __neg__(self) -> Estimate[Value]: ...

        __sub__ = __mul__ = __truediv__ = __pow__ = __and__ = __or__ = __add__
        __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rpow__ = __add__
        __lt__ = __le__ = __gt__ = __ge__ = __add__
        __abs__ = __invert__ = __neg__

    @overload
    def __getitem__(self, index: int) -> Estimate[float]: ...
    @overload
    def __getitem__(self, index: Index | tuple[int | Index, ...]) -> Estimate[Floats]: ...
    def __getitem__(self, index: int | Index | tuple[int | Index, ...]) -> Estimate:
        picked = combine(_Pick(index), (self,))
        picked.at = None if self.at is None else np.asarray(self.at[index])
        picked._limits, picked.unit = self._limits, self.unit
        return picked

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or ufunc.nout != 1 or ufunc.signature:
            return NotImplemented
        # `a += b` passes out=a; a new estimate is returned instead, as for Python's numbers.
        if not all(isinstance(target, Estimate) for target in options.pop("out", ())) or options:
            return NotImplemented
        return combine(ufunc, inputs)

    def __bool__(self) -> bool:
        raise TypeError("An Estimate is uncertain, not true or false; use prob_above or .mean.")

    def _value(self, summary: ArrayLike) -> Value:
        return cast(Value, float(cast(float, summary)) if np.ndim(summary) == 0 else summary)

    def _paired(self, pairing: Pairing) -> Array:
        if self._recipe is None:
            origin = self._origins[0]
            return self.draws[_shuffle(origin, len(self.draws), *pairing[origin])]
        operation, operands, used = self._recipe
        if all(pairing[origin] == used[origin] for origin in used):
            return self.draws
        return _apply(operation, operands, pairing)

    def _rows(self: Estimate) -> list[list[str]]:
        medians, lows, highs = (np.ravel(v).tolist() for v in (self.median, *self.interval()))
        labels = np.arange(len(medians)) if self.at is None else np.ravel(self.at)
        shown = evenly(len(medians), min(len(medians), 11))
        rows = [
            [f"{labels[k]:.6g}", *interval_text(medians[k], lows[k], highs[k], self.unit)]
            for k in shown
        ]
        return [["at", "median", "95% interval"], *rows]

    def __repr__(self) -> str:
        if not self.shape:
            return "Estimate({}, 95% interval {})".format(*self._rows()[1][1:])
        return f"Estimate of shape {self.shape}\n{text_table(self._rows())}"

    def _repr_html_(self) -> str:
        return html_table([row[0 if self.shape else 1 :] for row in self._rows()])


@dataclass(frozen=True)
class _Pick:
    index: int | Index | tuple[int | Index, ...]

    def __call__(self, draws: Array) -> Array:
        index = self.index if isinstance(self.index, tuple) else (self.index,)
        return np.asarray(draws[(slice(None), *index)])


def combine(operation: Operation, operands: tuple[object, ...]) -> Estimate:
    """Apply a function of arrays to estimates and constants, with their draws properly paired."""
    estimates = [e for e in operands if isinstance(e, Estimate)]
    origins = tuple(dict.fromkeys(origin for e in estimates for origin in e._origins))
    pairing: Pairing = {}
    if len(origins) > 1:
        length, seen = max(len(e.draws) for e in estimates), Counter[int]()
        for origin in origins:
            pairing[origin] = (seen[origin.key], length)
            seen[origin.key] += 1
    result = Estimate(_apply(operation, operands, pairing))
    result.at = next((e.at for e in estimates if e.shape == result.shape), None)
    units = {e.unit if isinstance(e, Estimate) else None for e in operands}
    if operation is np.subtract and len(units) == 1 and (unit := units.pop()):
        result.unit = unit.of_differences
    result._origins = origins
    result._recipe = (operation, operands, pairing) if pairing else None
    return result


def _apply(operation: Operation, operands: tuple[object, ...], pairing: Pairing) -> Array:
    arrays = [
        (e._paired(pairing) if pairing else e.draws) if isinstance(e, Estimate) else np.array([e])
        for e in operands
    ]
    # Broadcast the quantities' own axes, keeping draws first.
    rank = max(a.ndim for a in arrays)
    aligned = [a.reshape(len(a), *[1] * (rank - a.ndim), *a.shape[1:]) for a in arrays]
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(operation(*aligned))


def _shuffle(origin: Origin, size: int, twin: int, length: int) -> Integers:
    return np.resize(np.random.default_rng([origin.key, twin]).permutation(size), length)


def _mode(ordered: Array) -> float:
    values, counts = np.unique(ordered, return_counts=True)
    if counts.max() > 0.05 * len(ordered) and counts.max() > 1:
        return float(values[counts.argmax()])
    ordered = ordered[np.isfinite(ordered)]
    while len(ordered) > 3:
        half = (len(ordered) + 1) // 2
        start = np.argmin(ordered[half - 1 :] - ordered[: len(ordered) - half + 1])
        ordered = ordered[start : start + half]
    return float(ordered.mean())


def order_statistic(ordered: Array, rank: float) -> Array:
    """Interpolate between sorted draws, any of which may be infinite."""
    rank = float(np.clip(rank, 0, len(ordered) - 1))
    below, above = ordered[int(np.floor(rank))], ordered[int(np.ceil(rank))]
    with np.errstate(invalid="ignore"):
        blend = below + (rank % 1) * (above - below)
    result = np.where(np.isinf(below), below, np.where(np.isinf(above), above, blend))
    return np.where(np.isnan(ordered[-1]), np.nan, result)


def pointwise(ordered: Array, level: float) -> tuple[Array, Array]:
    """A fresh draw falls below the k-th smallest of n with chance k / (n + 1)."""
    rank = (len(ordered) + 1) * (1 - level) / 2 - 1
    return order_statistic(ordered, rank), order_statistic(ordered, len(ordered) - 1 - rank)


def simultaneous(draws: Array, level: float) -> tuple[Array, Array]:
    """Limits that hold `level` of fresh curves; draws is (draws, points).

    The band is the median plus one multiple of each point's own reach, below and above. The
    multiple is set on draws that had no part in the reaches, so that it suits fresh ones too.
    """
    if len(draws) < 4 * FOLDS:
        return draws.min(axis=0), draws.max(axis=0)
    needed, reaches = [], []
    with np.errstate(all="ignore"):  # where draws are all equal or infinite, a point asks nothing
        for fold in np.array_split(np.arange(len(draws)), FOLDS):
            centre, below, above = _reaches(np.sort(np.delete(draws, fold, axis=0), axis=0))
            reaches.append((centre, below, above))
            excess = np.fmax((draws[fold] - centre) / above, (centre - draws[fold]) / below)
            needed.append(np.nan_to_num(excess, posinf=LARGEST_MULTIPLE).max(axis=1))
        multiple = order_statistic(np.sort(np.concatenate(needed)), level * (len(draws) + 1) - 1)
        centre, below, above = np.median(reaches, axis=0)
        low, high = pointwise(np.sort(draws, axis=0), level)
        return np.fmin(centre - multiple * below, low), np.fmax(centre + multiple * above, high)


def _reaches(ordered: Array) -> tuple[Array, Array, Array]:
    """The median and its distances from the 2% and 98% points.

    Where draws have a long tail the reach follows a farther point, or that one place would widen
    the band everywhere.
    """
    ranks = np.array([0.004, 0.02, 0.5, 0.98, 0.996]) * (len(ordered) - 1)
    lowest, low, centre, high, highest = (order_statistic(ordered, rank) for rank in ranks)
    below, above = np.nan_to_num([centre - lowest, highest - centre], posinf=0) / 1.5
    return centre, np.fmax(centre - low, below), np.fmax(high - centre, above)
