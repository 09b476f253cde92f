"""SciPy distributions, of both styles, as plain recipes from which they can be made again.

A recipe is (kind, name, parts, parameters): `parts` are positional arguments, which may be
distributions themselves. SciPy has no public way to take a distribution apart, so `recipe` reads
a few private attributes, and `build` uses only public names.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from scipy import stats

Recipe: TypeAlias = tuple[str, str, tuple[Any, ...], dict[str, Any]]

_CLASSIC = (stats.rv_continuous, stats.rv_discrete)
_CLASSES = ("Normal", "Logistic", "Uniform", "Binomial")
_DERIVED: dict[str, Callable[..., Any]] = {
    "abs": stats.abs,
    "affine": lambda inner, loc=0.0, scale=1.0: inner * scale + loc,
    "exp": stats.exp,
    "freeze": lambda family, *shapes, **parameters: family(*shapes, **parameters),
    "histogram": lambda heights, edges, density: stats.rv_histogram(
        (heights, edges), density=density
    ),
    "log": stats.log,
    "mixture": lambda *components, weights: stats.Mixture(components, weights=weights),
    "table": lambda values, masses: stats.rv_discrete(values=(values, masses)),
    "truncate": stats.truncate,
}


def recipe(distribution: Any) -> Recipe | None:
    """How to make `distribution` again, or None if that would take the user's own code."""
    if isinstance(distribution, _CLASSIC):
        return _family_recipe(distribution)
    if isinstance(getattr(distribution, "dist", None), _CLASSIC):
        return "derived", "freeze", (distribution.dist, *distribution.args), distribution.kwds
    if type(distribution) is stats.Mixture:
        parts = tuple(distribution.components)
        return "derived", "mixture", parts, {"weights": distribution.weights}
    if hasattr(distribution, "_original_parameters"):
        return _random_variable_recipe(distribution)
    return None


def build(kind: str, name: str, parts: tuple[Any, ...], parameters: dict[str, Any]) -> Any:
    """The distribution of a recipe. Nothing but SciPy's own distributions can be named."""
    if kind == "derived":
        return _DERIVED[name](*parts, **parameters)
    if kind == "class" and name in _CLASSES:
        return getattr(stats, name)(**parameters)
    family: Any = getattr(stats, name, None)
    if isinstance(family, _CLASSIC) and kind in ("family", "made"):
        return family if kind == "family" else stats.make_distribution(family)(**parameters)
    raise ValueError(f"this version of SciPy has no distribution {name!r}")


def _family_recipe(family: Any) -> Recipe | None:
    if type(family) is stats.rv_histogram:
        return "derived", "histogram", (*family._histogram, family._density), {}
    if type(family).__name__ == "rv_sample":
        return "derived", "table", (family.xk, family.pk), {}
    return ("family", family.name, (), {}) if _is_stock(family) else None


def _is_stock(family: Any) -> bool:
    """Whether a classic family is SciPy's own, and not a subclass that took its name."""
    stock: Any = getattr(stats, family.name, None)
    return type(stock) is type(family) and (stock.a, stock.b) == (family.a, family.b)


def _random_variable_recipe(variable: Any) -> Recipe | None:
    name, given = type(variable).__name__, dict(variable._original_parameters)
    inner = getattr(variable, "_dist", None)
    if name == "StandardNormal":
        return "class", "Normal", (), {}
    if name in _CLASSES:
        return "class", name, (), given
    if name == "ShiftedScaledDistribution":
        return "derived", "affine", (inner,), _only(given, "loc", "scale")
    if name == "TruncatedDistribution":
        return "derived", "truncate", (inner,), _only(given, "lb", "ub")
    if name == "FoldedDistribution":
        return "derived", "abs", (inner,), {}
    if name == "MonotonicTransformedDistribution" and variable._g in (np.exp, np.log):
        return "derived", variable._g.__name__, (inner,), {}
    # make_distribution borrows the bound methods of the classic family that it wraps.
    for method in vars(type(variable)).values():
        family: Any = getattr(method, "__self__", None)
        if isinstance(family, _CLASSIC) and _is_stock(family):
            return "made", family.name, (), given
    return None


def _only(parameters: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: parameters[name] for name in names if name in parameters}
