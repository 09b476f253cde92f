"""Turn the JSON of a version 2 file into the forms of version 3. The arrays stay as they are.

Version 2 listed `objects`, each a class of release 0.1.0 with its fields or a recipe for a SciPy
distribution, and referred to them by number. This file imports nothing of today's classes, so
renaming those never touches it. A shared object stays shared here; `load` limits the expansion.
"""

from typing import Any

Json = Any

# For each class: its form, or None if its place tells what it is, and its fields. A field that was
# renamed is "old>new". Two fields that became a pair are "low+high>new".
_CLASSES = {
    "Observations": (None, "lower upper counts entry weights squared_weights support omitted"),
    "Lattice": (None, "step origin slack"),
    "Heaps": (None, "values masses>shares"),
    "Diagnostics": (None, "rhat ess sweeps converged"),
    "Origin": (None, "key chains identity"),
    "Partition": (None, "base edges"),
    "LazyTree": (None, "starts masses shapes seeds occupied strengths"),
    "Fit": (
        None,
        "draws prior parameters predictive log_evidence loo diagnostics notes>model_notes",
    ),
    "Posterior": ("posterior", "data origin seen>fitted_data rows resolution notes>data_notes"),
    "JointPosterior": (
        "joint-posterior",
        "draws prior columns rows counts learnt>parameters diagnostics origin notes",
    ),
    "Groups": ("groups", "unlabelled"),
    "JointMixtures": ("joint-mixture", "lengths weights means whiteners diagonal"),
    "NormalMixture": ("mixture", "weights means>locations sds>scales"),
    "KernelMixture": ("mixture", "weights means>locations sds>scales"),
    "PoissonMixture": ("poisson-mixture", "weights rates"),
    "BernsteinDensities": ("bernstein", "weights orders"),
    "LogLinear": ("log-linear", "nodes heights>log_densities decay"),
    "LogSeries": ("log-series", "coefficients basis nodes"),
    "Piecewise": ("piecewise", "masses"),
    "DeepTree": ("tree", "tree>leaves"),
    "WithAtoms": ("point-masses", "values masses smooth>rest slack"),
    "Discrete": ("process", "lower upper tree>leaves atoms weights bounds>support"),
    "Urn": ("urn", "lower upper masses fresh>rest fresh_mass>rest_mass bounds>support"),
    "Warped": ("warped", "inner warp>axis"),
    "Truncated": ("truncated", "inner bounds>support"),
    "Reweighted": ("reweighted", "inner cuts masses"),
    "ReweightedCounts": ("reweighted", "inner cuts masses"),
    "Blend": ("blend", "parts sources"),
    "AffineWarp": ("affine", "centre scale"),
    "AsinhWarp": ("asinh", "centre scale"),
    "LogWarp": ("log", "low+high>support scale"),
    "ProbitWarp": ("probit", "low+high>support"),
    "Unit": ("cdf", "distribution>base support"),
    "StraightenedWarp": ("straightened", "inner low+high>ends"),
    "Plateau": ("plateau", "centre scale start+stop>flat shoulder"),
}
# These are saved by their public names. A kernel's is under `kernels`, without "Kernel".
_PRIORS = (
    "AdaptivePolyaTree Auto Bernstein DirichletProcess DPMixture ExponentialFamily LogSpline "
    "PolyaTree TailFree NormalInverseGamma NormalInverseWishart"
)
_KERNELS = (
    "BoundedBase BetaKernel GammaKernel LognormalKernel NormalKernel PoissonKernel WeibullKernel"
)
_FIT = ("draws", "prior", "predictive", "log_evidence", "loo", "diagnostics", "model_notes")


def migrated(document: dict[str, Json]) -> Json:
    """The root of a version 2 document, as version 3 would have it."""
    objects: list[Json] = []

    def value(node: Json) -> Json:
        match node:
            case list(items) | {"list": items}:
                return [value(item) for item in items]
            case {"dict": pairs}:
                return [[value(key), value(item)] for key, item in pairs]
            case {"object": index}:
                return objects[index]  # an earlier one, so there are no cycles
        return node

    for record in document["objects"]:
        if "scipy" in record:
            objects.append(_scipy(*value(record["scipy"])))
        else:
            fields = {name: value(node) for name, node in record["fields"].items()}
            objects.append(_object(record["class"], fields))
    return value(document["root"])


def _object(name: str, old: dict[str, Json]) -> Json:
    if name in _PRIORS.split():
        return {"form": "constructor", "name": name, "arguments": old}
    if name in _KERNELS.split():
        public_name = f"kernels.{name.removesuffix('Kernel')}"
        return {"form": "constructor", "name": public_name, "arguments": old}
    if name not in _CLASSES:
        raise ValueError(f"unknown class {name!r}")
    form, fields = _CLASSES[name]
    new: dict[str, Json] = {} if form is None else {"form": form}
    for field in fields.split():
        sources, _, target = field.partition(">")
        values = [old[source] for source in sources.split("+")]
        new[target or sources] = values if len(values) > 1 else values[0]
    return new | _restructured(name, old)


def _restructured(name: str, old: dict[str, Json]) -> dict[str, Json]:
    """The fields that changed in more than their name."""
    match name:
        case "NormalMixture":
            return {"kernel": "normal"}
        case "KernelMixture":
            return {"kernel": old["family"]["name"].removeprefix("kernels.").lower()}
        case "Piecewise" | "DeepTree":
            cells = old["partition" if name == "Piecewise" else "whole"]
            return {"base": cells["base"], "edges": cells["edges"]}
        case "Fit":
            return {"parameters": dict(old["parameters"])}
        case "JointPosterior":
            return {"parameters": dict(old["learnt"])}
        case "Posterior":
            new = {field: old["fit"][field] for field in (*_FIT, "parameters")}
            masses = {"values": old["atom_values"], "masses": old["atom_masses"]}
            new["recording"] = {
                "bounds": old["data"]["support"],
                "rounding": old["lattice"],
                "heaps": old["heaps"],
                "point_masses": None if old["atom_values"] is None else masses,
            }
            return new
        case "Groups":
            return {
                "fitted": [{"label": key, "posterior": post} for key, post in old["posteriors"]],
                "failed": [{"label": key, "reason": reason} for key, reason in old["failed"]],
            }
    return {}


def _scipy(kind: str, name: str, parts: list[Json], pairs: list[Json]) -> Json:
    keywords = dict(pairs)
    match kind, name, parts:
        case "family", _, _:
            return {"form": "scipy-family", "name": name}
        case "class" | "made", _, _:
            return {"form": "scipy-variable", "name": name, "arguments": [], "keywords": keywords}
        case "derived", "freeze", [family, *arguments]:
            parameters = {"arguments": arguments, "keywords": keywords}
            return {"form": "scipy-frozen", "inner": family, **parameters}
        case "derived", "histogram", [heights, edges, density]:
            bars = {"heights": heights, "edges": edges}
            return {"form": "scipy-histogram", **bars, "density": density}
        case "derived", "table", [values, masses]:
            return {"form": "scipy-table", "values": values, "masses": masses}
        case "derived", "affine", [inner]:
            shift = {"loc": keywords.get("loc", 0.0), "scale": keywords.get("scale", 1.0)}
            return {"form": "scipy-affine", "inner": inner, **shift}
        case "derived", "truncate", [inner]:
            ends = [keywords.get("lb", {"float": "-inf"}), keywords.get("ub", {"float": "inf"})]
            return {"form": "scipy-truncate", "inner": inner, "support": ends}
        case "derived", "abs" | "exp" | "log", [inner]:
            return {"form": f"scipy-{name}", "inner": inner}
        case "derived", "mixture", _:
            return {"form": "scipy-mixture", "parts": parts, "weights": keywords["weights"]}
    raise ValueError(f"unknown SciPy recipe {name!r}")
