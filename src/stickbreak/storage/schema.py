"""What a saved file may hold, and how files of earlier versions are brought up to date.

docs/format.md says what to do here when a stored class moves or its fields change.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

# Stored name: "module.Class" under stickbreak. A name stays for ever; the class may move.
CLASSES = {
    "Observations": "data.observations.Observations",
    "Lattice": "recording.lattice.Lattice",
    "Heaps": "recording.heaping.Heaps",
    "Diagnostics": "inference.diagnostics.Diagnostics",
    "WithAtoms": "distributions.atoms.WithAtoms",
    "Average": "distributions.average.Average",
    "AverageDensity": "distributions.average.AverageDensity",
    "BernsteinDensities": "priors.bernstein.draws.BernsteinDensities",
    "Blend": "distributions.blend.Blend",
    "DeepTree": "priors.trees.deep_draws.DeepTree",
    "Discrete": "distributions.discrete.Discrete",
    "Fixed": "distributions.fixed.Fixed",
    "LazyTree": "distributions.lazy_tree.LazyTree",
    "LogLinear": "distributions.log_linear.LogLinear",
    "LogSeries": "priors.log_density.draws.LogSeries",
    "KernelMixture": "distributions.mixture.KernelMixture",
    "NormalMixture": "distributions.mixture.NormalMixture",
    "Partition": "distributions.partition.Partition",
    "Piecewise": "distributions.piecewise.Piecewise",
    "Plateau": "priors.base_measure.Plateau",
    "PoissonMixture": "distributions.poisson.PoissonMixture",
    "Reweighted": "distributions.reweighted.Reweighted",
    "ReweightedCounts": "distributions.reweighted.ReweightedCounts",
    "Rounded": "recording.rounded.Rounded",
    "Truncated": "distributions.truncated.Truncated",
    "Unit": "distributions.warps.Unit",
    "Urn": "priors.dirichlet_process.urn.Urn",
    "Warped": "distributions.warped.Warped",
    "AffineWarp": "distributions.warps.Affine",
    "AsinhWarp": "distributions.warps.Asinh",
    "CdfWarp": "distributions.warps.Cdf",
    "LogWarp": "distributions.warps.Log",
    "ProbitWarp": "distributions.warps.Probit",
    "StraightenedWarp": "distributions.warps.Straightened",
    "Origin": "posterior.estimate.Origin",
    "Groups": "groups.Groups",
    "Fit": "model.Fit",
    "NormalInverseWishart": "priors.joint.base.NormalInverseWishart",
    "JointMixtures": "priors.joint.normal_mixtures.JointMixtures",
    "JointPosterior": "priors.joint.posterior.JointPosterior",
    "Posterior": "posterior.column.Posterior",
    "AdaptivePolyaTree": "priors.trees.adaptive_polya_tree.AdaptivePolyaTree",
    "Auto": "priors.auto.Auto",
    "Bernstein": "priors.bernstein.prior.Bernstein",
    "DirichletProcess": "priors.dirichlet_process.prior.DirichletProcess",
    "DPMixture": "priors.mixture.prior.DPMixture",
    "ExponentialFamily": "priors.log_density.exponential_family.ExponentialFamily",
    "LogSpline": "priors.log_density.log_spline.LogSpline",
    "BoundedBase": "priors.mixture.bases.BoundedBase",
    "NormalInverseGamma": "priors.mixture.bases.NormalInverseGamma",
    "BetaKernel": "priors.mixture.kernels.Beta",
    "GammaKernel": "priors.mixture.kernels.Gamma",
    "LognormalKernel": "priors.mixture.kernels.Lognormal",
    "NormalKernel": "priors.mixture.kernels.Normal",
    "PoissonKernel": "priors.mixture.kernels.Poisson",
    "WeibullKernel": "priors.mixture.kernels.Weibull",
    "PolyaTree": "priors.trees.polya_tree.PolyaTree",
    "TailFree": "priors.trees.tail_free.TailFree",
}


def _with_tails(document: dict[str, Any]) -> None:
    """Version 2 gave two trees their `tails`, and added ReweightedCounts."""
    for record in document["objects"]:
        if record.get("class") in ("PolyaTree", "TailFree"):
            record["fields"].setdefault("tails", None)


# UPGRADES[i] rewrites, in place, the JSON document of a version i + 1 file as version i + 2.
UPGRADES: list[Callable[[dict[str, Any]], None]] = [_with_tails]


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
