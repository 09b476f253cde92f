"""All that we read of the private parts of SciPy's distributions, which have no public way in."""

from __future__ import annotations

import dataclasses
import sys
from functools import partial
from typing import Any, Generic, Self, TypeAlias, TypeVar

import numpy as np

Result = TypeVar("Result")
Parts: TypeAlias = tuple[str, dict[str, Any]]

NEW_STYLE_CLASSES = ("Normal", "Logistic", "Uniform", "Binomial")
_INFRASTRUCTURE = "scipy.stats._distribution_infrastructure"


def is_discrete(distribution: object) -> bool:
    """New-style distributions all have a `pmf`, so only their private base class tells."""
    if hasattr(distribution, "icdf"):
        return "DiscreteDistribution" in [base.__name__ for base in type(distribution).__mro__]
    return hasattr(distribution, "pmf")


def is_on_whole_numbers(distribution: Any) -> bool:
    """Whether this is one of SciPy's families of counts, and not a table or shifted off them."""
    family = getattr(distribution, "dist", distribution)
    classic = hasattr(family, "inc") and not hasattr(family, "xk")
    new_style = hasattr(distribution, "icdf") and is_discrete(distribution)
    return (classic or new_style) and bool(distribution.median() % 1 == 0)


def take_apart(distribution: Any) -> Parts | None:
    """What kind of SciPy distribution this is, and its parts; None if it is the user's code.

    The kinds and the parts have the names that docs/format.md gives them.
    """
    from scipy import stats

    classic = stats.rv_continuous | stats.rv_discrete
    if type(distribution) is stats.rv_histogram:
        heights, edges = map(np.asarray, distribution._histogram)
        density = _plain(distribution._density)
        return "histogram", {"heights": heights, "edges": edges, "density": density}
    if isinstance(distribution, classic):
        if type(distribution).__name__ == "rv_sample":
            return "table", {"values": distribution.xk, "masses": distribution.pk}
        return ("family", {"name": distribution.name}) if _is_stock(distribution) else None
    if not type(distribution).__module__.startswith("scipy.stats."):
        return None
    if isinstance(getattr(distribution, "dist", None), classic):
        arguments, keywords = list(map(_plain, distribution.args)), _plain(distribution.kwds)
        return "frozen", {"inner": distribution.dist, "arguments": arguments, "keywords": keywords}
    if type(distribution) is stats.Mixture:
        return "mixture", {"parts": distribution.components, "weights": distribution.weights}
    if hasattr(distribution, "_original_parameters"):
        return _take_variable_apart(distribution)
    return None


def _take_variable_apart(variable: Any) -> Parts | None:
    name, given = type(variable).__name__, _plain(variable._original_parameters)
    if name == "StandardNormal":
        name, given = "Normal", {}
    if name in NEW_STYLE_CLASSES:
        return "variable", {"name": name, "arguments": [], "keywords": given}
    if name == "ShiftedScaledDistribution":
        loc, scale = given.get("loc", 0.0), given.get("scale", 1.0)
        return "affine", {"inner": variable._dist, "loc": loc, "scale": scale}
    if name == "TruncatedDistribution":
        support = [given.get("lb", -np.inf), given.get("ub", np.inf)]
        return "truncate", {"inner": variable._dist, "support": support}
    if name == "FoldedDistribution":
        return "abs", {"inner": variable._dist}
    if name == "MonotonicTransformedDistribution" and variable._g in (np.exp, np.log):
        return variable._g.__name__, {"inner": variable._dist}
    # make_distribution borrows the bound methods of the classic family that it wraps.
    for method in vars(type(variable)).values():
        family: Any = getattr(method, "__self__", None)
        if _is_stock(family):
            return "variable", {"name": family.name, "arguments": [], "keywords": given}
    return None


def _plain(value: object) -> Any:
    """NumPy's numbers and arrays as Python's, alone or in a dictionary."""
    if isinstance(value, dict):
        return {name: _plain(each) for name, each in value.items()}
    return np.asarray(value).tolist()


def _is_stock(family: Any) -> bool:
    """Whether this is one of SciPy's own classic families, and not a subclass with its name."""
    from scipy import stats

    if not isinstance(family, stats.rv_continuous | stats.rv_discrete):
        return False
    stock: Any = getattr(stats, family.name, None)
    return type(stock) is type(family) and (stock.a, stock.b) == (family.a, family.b)


class HoldsScipy:
    """A base for immutable classes whose fields may hold a `scipy.stats.Normal`, at any depth."""

    def __getstate__(self) -> dict[str, object]:
        return {name: picklable(value) for name, value in vars(self).items()}

    def __copy__(self) -> Self:
        return self  # a shallow copy would keep the stand-ins of `picklable` as its fields


@dataclasses.dataclass(frozen=True)
class Job(HoldsScipy, Generic[Result]):
    """A call for an executor, whose arguments may hold a `scipy.stats.Normal`."""

    call: partial[Result]

    def __call__(self) -> Result:
        return self.call()


def picklable(value: object) -> object:
    """A stand-in to pickle in place of `value`, which unpickles as its equal.

    Unpickling calls `Normal.__new__` with no arguments, which gives the standard normal, so a
    Normal sent to another process would silently lose its mean and scale (SciPy 1.17 and 1.18).
    """
    stats, cls = sys.modules.get("scipy.stats"), type(value)
    if stats is not None and cls is stats.Normal:
        return _Normal(value)
    if isinstance(value, tuple | list) and cls in (tuple, list):
        return type(value)(map(picklable, value))
    if isinstance(value, partial):
        keywords = {name: picklable(part) for name, part in value.keywords.items()}
        return partial(value.func, *map(picklable, value.args), **keywords)
    is_ours = dataclasses.is_dataclass(cls) and cls.__module__.startswith("stickbreak.")
    if is_ours or cls.__module__ == _INFRASTRUCTURE:
        twin = object.__new__(cls)
        vars(twin).update({name: picklable(part) for name, part in vars(value).items()})
        return twin
    return value


class _Normal:
    def __init__(self, normal: Any) -> None:
        self.normal = normal

    def __reduce__(self) -> tuple[object, ...]:
        from scipy import stats

        return partial(stats.Normal, mu=self.normal.mu, sigma=self.normal.sigma), ()
