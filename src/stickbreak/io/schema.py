"""What a saved file may hold, and how files of earlier versions are brought up to date.

docs/format.md says what to do here when a stored class moves or its fields change.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

# Stored name: "module.Class" under stickbreak. A name stays for ever; the class may move.
CLASSES = {
    "AffineWarp": "distributions.warps.Affine",
    "AsinhWarp": "distributions.warps.Asinh",
    "Auto": "priors.auto.Auto",
    "Average": "distributions.average.Average",
    "AverageDensity": "distributions.average.AverageDensity",
    "Bernstein": "priors.bernstein.Bernstein",
    "BernsteinDensities": "distributions.bernstein.BernsteinDensities",
    "BetaKernel": "priors.mixture.kernels.Beta",
    "Blend": "distributions.blend.Blend",
    "Blocks": "priors.process.blocks.Blocks",
    "BoundedBase": "priors.mixture.bases.BoundedBase",
    "CdfWarp": "distributions.warps.Cdf",
    "DPMixture": "priors.dp_mixture.DPMixture",
    "Diagnostics": "diagnostics.Diagnostics",
    "DirichletProcess": "priors.dirichlet_process.DirichletProcess",
    "Discrete": "distributions.discrete.Discrete",
    "ExponentialFamily": "priors.exponential_family.ExponentialFamily",
    "Fit": "model.Fit",
    "Fixed": "distributions.fixed.Fixed",
    "GammaKernel": "priors.mixture.kernels.Gamma",
    "JointMixtures": "multivariate.normal_mixtures.JointMixtures",
    "JointPosterior": "multivariate.posterior.JointPosterior",
    "KernelMixture": "distributions.mixture.KernelMixture",
    "Lattice": "data.rounding.Lattice",
    "LazyTree": "distributions.lazy_tree.LazyTree",
    "LogLinear": "distributions.log_linear.LogLinear",
    "LogSeries": "distributions.log_series.LogSeries",
    "LogSpline": "priors.log_spline.LogSpline",
    "LogWarp": "distributions.warps.Log",
    "LognormalKernel": "priors.mixture.kernels.Lognormal",
    "Masses": "priors.process.masses.Masses",
    "NormalInverseGamma": "priors.mixture.bases.NormalInverseGamma",
    "NormalInverseWishart": "multivariate.base.NormalInverseWishart",
    "NormalKernel": "priors.mixture.kernels.Normal",
    "NormalMixture": "distributions.mixture.NormalMixture",
    "Observations": "data.observations.Observations",
    "Origin": "estimate.Origin",
    "Partition": "distributions.partition.Partition",
    "Piecewise": "distributions.piecewise.Piecewise",
    "Plateau": "distributions.plateau.Plateau",
    "PoissonKernel": "priors.mixture.kernels.Poisson",
    "PoissonMixture": "distributions.poisson.PoissonMixture",
    "Posterior": "posterior.Posterior",
    "ProbitWarp": "distributions.warps.Probit",
    "Reweighted": "distributions.reweighted.Reweighted",
    "Rounded": "distributions.rounded.Rounded",
    "Truncated": "distributions.truncated.Truncated",
    "Unit": "distributions.unit.Unit",
    "Urn": "distributions.urn.Urn",
    "Warped": "distributions.warped.Warped",
    "WeibullKernel": "priors.mixture.kernels.Weibull",
    "WithAtoms": "distributions.atoms.WithAtoms",
    "_Chain": "priors.process.masses._Chain",
}

# UPGRADES[i] rewrites, in place, the JSON document of a version i + 1 file as version i + 2.
UPGRADES: list[Callable[[dict[str, Any]], None]] = []


def version() -> int:
    """The format version that this release writes."""
    return 1 + len(UPGRADES)


def stored_class(name: str) -> Any:
    """The class behind a stored name, imported only now that a file needs it."""
    module, _, attribute = CLASSES[name].rpartition(".")
    return getattr(import_module(f"stickbreak.{module}"), attribute)


def stored_name(cls: type) -> str | None:
    """The name under which a class is stored, or None if it isn't one of the listed classes."""
    place = f"{cls.__module__}.{cls.__qualname__}"
    return next((name for name, own in CLASSES.items() if f"stickbreak.{own}" == place), None)
