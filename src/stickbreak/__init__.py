"""Bayesian nonparametric inference: a sample in, the posterior over its distribution out."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names are imported when first used, so that importing the package costs nothing.
_HOMES = {
    "AdaptivePolyaTree": "priors.adaptive_polya_tree",
    "Auto": "priors.auto",
    "Bernstein": "priors.bernstein",
    "ConvergenceWarning": "diagnostics",
    "DPMixture": "priors.dp_mixture",
    "DirichletProcess": "priors.dirichlet_process",
    "Estimate": "estimate",
    "ExponentialFamily": "priors.exponential_family",
    "JointPosterior": "multivariate",
    "NormalInverseGamma": "kernels",
    "NormalInverseWishart": "multivariate",
    "Observations": "data.observations",
    "PolyaTree": "priors.polya_tree",
    "Posterior": "posterior",
    "Prior": "model",
    "TailFree": "priors.tail_free",
    "compare": "comparison",
    "fit": "fitting",
    "fit_groups": "groups",
    "load": "io.saving",
    "two_sample_test": "two_sample",
}
_NAMESPACES = ("conjugate", "distances", "kernels", "lab", "sklearn", "testing")


def __getattr__(name: str) -> Any:
    if name in _NAMESPACES:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*_HOMES, *_NAMESPACES]
