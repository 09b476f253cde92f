"""The saved forms of batches of draws, and of the axis maps that they may be warped by."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from stickbreak import kernels
from stickbreak.distributions import warps
from stickbreak.distributions.atoms import WithAtoms
from stickbreak.distributions.base import Densities, Distributions
from stickbreak.distributions.blend import Blend
from stickbreak.distributions.discrete import EXACT_ROWS, Discrete
from stickbreak.distributions.lazy_tree import MAX_LEVELS, MEAN, LazyTree
from stickbreak.distributions.log_linear import LogLinear
from stickbreak.distributions.mixture import KernelMixture, NormalMixture
from stickbreak.distributions.partition import Partition
from stickbreak.distributions.piecewise import Piecewise
from stickbreak.distributions.poisson import PoissonMixture
from stickbreak.distributions.reweighted import Reweighted, ReweightedCounts, reweighted
from stickbreak.distributions.spliced import Spliced, Tail
from stickbreak.distributions.truncated import Truncated
from stickbreak.distributions.warped import Warped
from stickbreak.priors.bernstein.draws import BernsteinDensities
from stickbreak.priors.dirichlet_process.urn import Urn
from stickbreak.priors.joint.normal_mixtures import JointMixtures
from stickbreak.priors.log_density.draws import LogSeries
from stickbreak.priors.trees.deep import DeepTree
from stickbreak.storage.priors import read_distribution, write_distribution
from stickbreak.storage.records import Fields, Record, not_data, optional

MAX_LISTED = 2**20  # draws × rows of a process, up to which every mass is stored: 8 MiB
KERNELS: dict[str, Callable[[], kernels.Kernel]] = {
    "gamma": kernels.Gamma,
    "weibull": kernels.Weibull,
    "beta": kernels.Beta,
}
BASES = ("cosine", "legendre", "bspline")


def write_draws(draws: Distributions) -> Record:
    match draws:
        case NormalMixture() | KernelMixture():
            return {
                "form": "mixture",
                "kernel": _kernel_name(draws),
                "weights": draws.weights,
                "locations": draws.means,
                "scales": draws.sds,
            }
        case PoissonMixture():
            return {"form": "poisson-mixture", "weights": draws.weights, "rates": draws.rates}
        case BernsteinDensities():
            return {"form": "bernstein", "weights": draws.weights, "orders": draws.orders}
        case LogLinear():
            return {
                "form": "log-linear",
                "nodes": draws.nodes,
                "log_densities": draws.log_densities,
                "decay": draws.decay,
            }
        case LogSeries():
            return {
                "form": "log-series",
                "nodes": draws.nodes,
                "basis": draws.basis,
                "coefficients": draws.coefficients,
            }
        case Piecewise():
            return {"form": "piecewise", **_write_cells(draws.partition), "masses": draws.masses}
        case DeepTree():
            return {
                "form": "tree",
                **_write_cells(draws.whole),
                "leaves": _write_leaves(draws.tree),
            }
        case WithAtoms():
            return {
                "form": "point-masses",
                "values": draws.values,
                "masses": draws.masses,
                "slack": draws.slack,
                "rest": optional(draws.smooth, write_draws),
            }
        case Discrete():
            return {
                "form": "process",
                "lower": draws.lower,
                "upper": draws.upper,
                "leaves": _write_leaves(_listed(draws.tree)),
                "atoms": draws.atoms,
                "weights": draws.weights,
                "support": draws.bounds,
            }
        case Urn():
            return {
                "form": "urn",
                "lower": draws.lower,
                "upper": draws.upper,
                "masses": draws.masses,
                "rest": optional(draws.fresh, write_draws),
                "rest_mass": draws.fresh_mass,
                "support": draws.bounds,
            }
        case Warped():
            return {
                "form": "warped",
                "inner": write_draws(draws.inner),
                "axis": _write_axis(draws.warp),
            }
        case Truncated():
            return {"form": "truncated", "inner": write_draws(draws.inner), "support": draws.bounds}
        case Reweighted() | ReweightedCounts():
            return {
                "form": "reweighted",
                "inner": write_draws(draws.inner),
                "cuts": draws.cuts,
                "masses": draws.masses,
            }
        case Spliced():
            return {
                "form": "spliced",
                "inner": write_draws(draws.inner),
                "lower": _write_tail(draws.lower),
                "upper": _write_tail(draws.upper),
            }
        case Blend():
            parts = [write_draws(part) for part in draws.parts]
            return {"form": "blend", "parts": parts, "sources": draws.sources}
    raise not_data(draws, "draws")


def read_draws(fields: Fields) -> Distributions:
    if fields.form not in _READERS:
        raise fields.unknown()
    return _READERS[fields.form](fields)


def _read_densities(fields: Fields) -> Densities:
    draws = read_draws(fields)
    if not isinstance(draws, Densities):
        raise fields.unknown()
    return draws


# Densities.


def _kernel_name(draws: NormalMixture | KernelMixture) -> str:
    if isinstance(draws, NormalMixture):
        return "normal"
    for name, kernel in KERNELS.items():
        if type(draws.family) is kernel:
            return name
    raise not_data(draws.family, "the kernel")


def _read_mixture(fields: Fields) -> Densities:
    weights, locations, scales = (
        fields.array(name, "draws", "components") for name in ("weights", "locations", "scales")
    )
    kernel = fields.text("kernel")
    if kernel == "normal":
        return NormalMixture(weights, locations, scales)
    fields.require(kernel in KERNELS, "kernel")
    return KernelMixture(weights, locations, scales, KERNELS[kernel]())


def _read_bernstein(fields: Fields) -> BernsteinDensities:
    weights, orders = fields.array("weights", "draws", "terms"), fields.integers("orders", "draws")
    fields.require(((orders >= 1) & (orders <= weights.shape[1])).all(), "orders")
    return BernsteinDensities(weights, orders)


def _read_log_linear(fields: Fields) -> LogLinear:
    return LogLinear(
        fields.array("nodes", "nodes"),
        fields.array("log_densities", "draws", "nodes"),
        fields.array("decay", "draws", 2),
    )


def _read_log_series(fields: Fields) -> LogSeries:
    fields.require(fields.text("basis") in BASES, "basis")
    coefficients = fields.array("coefficients", "draws", "terms")
    return LogSeries(coefficients, fields.text("basis"), fields.array("nodes", "nodes"))


def _write_cells(partition: Partition) -> Record:
    return {"base": write_distribution(partition.base, "the base"), "edges": partition.edges}


def _read_cells(fields: Fields, cells: int) -> Partition:
    return Partition(read_distribution(fields.child("base")), fields.array("edges", cells + 1))


def _read_piecewise(fields: Fields) -> Piecewise:
    masses = fields.array("masses", "draws", "cells")
    return Piecewise(_read_cells(fields, masses.shape[1]), masses)


def _read_tree(fields: Fields) -> DeepTree:
    return DeepTree(_read_cells(fields, 1), _read_leaves(fields.child("leaves")))


# Draws with point masses.


def _read_poisson_mixture(fields: Fields) -> PoissonMixture:
    weights = fields.array("weights", "draws", "components")
    return PoissonMixture(weights, fields.array("rates", "draws", "components"))


def _read_point_masses(fields: Fields) -> WithAtoms:
    values, masses = fields.array("values", "values"), fields.array("masses", "draws", "values")
    rest = fields.optional("rest", read_draws)
    fields.require(rest is None or len(rest) == len(masses), "rest")
    return WithAtoms(values, masses, rest, slack=fields.number("slack"))


def _read_process(fields: Fields) -> Discrete:
    tree = _read_leaves(fields.child("leaves"))
    draws, rows = len(tree.masses), int(tree.starts[-1])
    fields.require(len(tree.shapes) == rows, "leaves")
    return Discrete(
        lower=fields.array("lower", rows),
        upper=fields.array("upper", rows),
        tree=tree,
        atoms=fields.array("atoms", draws, "atoms"),
        weights=fields.array("weights", draws, "atoms"),
        bounds=fields.bounds("support"),
    )


def _read_urn(fields: Fields) -> Urn:
    lower, upper, masses = (fields.array(name, "rows") for name in ("lower", "upper", "masses"))
    rest = fields.optional("rest", _read_piecewise)
    fields.require(rest is None or len(rest) == 1, "rest")
    return Urn(lower, upper, masses, rest, fields.number("rest_mass"), fields.bounds("support"))


def _listed(tree: LazyTree) -> LazyTree:
    """If it is small, the same tree with each leaf as a block, so that no split is left to make."""
    draws, leaves = len(tree.masses), int(tree.starts[-1])
    # Beyond EXACT_ROWS, expectations join the leaves of a block, and so depend on the blocks.
    if leaves == len(tree.starts) - 1 or leaves > EXACT_ROWS or draws * leaves > MAX_LISTED:
        return tree
    masses = tree.run_masses(np.arange(leaves))
    return LazyTree(np.arange(leaves + 1), masses, tree.shapes, tree.seeds)


def _write_leaves(tree: LazyTree) -> Record:
    has_splits = tree.starts[-1] > len(tree.starts) - 1
    return {
        "starts": tree.starts,
        "masses": tree.masses,
        "shapes": tree.shapes,
        "occupied": tree.occupied,
        "strengths": tree.strengths,
        "seeds": tree.seeds if has_splits else None,
    }


def _read_leaves(fields: Fields) -> LazyTree:
    masses, shapes = fields.array("masses", "draws", "blocks"), fields.array("shapes", "occupied")
    starts = fields.integers("starts", masses.shape[1] + 1)
    rising = len(starts) > 1 and (starts[1:] > starts[:-1]).all()
    fields.require(rising and starts[0] == 0 and starts[-1] <= 2**53, "starts")
    # The generator would reject proposals for ever if a shape were not a finite number.
    strengths = fields.numbers("strengths")
    fields.require(((shapes >= 0) & (shapes < 1e200)).all(), "shapes")
    fields.require(len(strengths) < MAX_LEVELS, "strengths")
    fields.require(all(0 <= strength < 1e200 for strength in strengths), "strengths")
    occupied = fields.integers("occupied", "occupied") if fields.has("occupied") else None
    if fields.has("seeds"):
        seeds = fields.integers("seeds", "draws")
    else:
        fields.require(starts[-1] == len(starts) - 1, "seeds")
        seeds = np.full(len(masses), MEAN)
    return LazyTree(starts, masses, shapes, seeds, occupied, strengths)


# Wrappers.


def _read_warped(fields: Fields) -> Warped:
    return Warped(_read_densities(fields.child("inner")), _read_axis(fields.child("axis")))


def _read_truncated(fields: Fields) -> Truncated:
    return Truncated(_read_densities(fields.child("inner")), fields.bounds("support"))


def _read_reweighted(fields: Fields) -> Distributions:
    inner, cuts = read_draws(fields.child("inner")), fields.array("cuts", "cuts")
    return reweighted(inner, cuts, fields.array("masses", len(inner), len(cuts) + 1))


def _write_tail(tail: Tail) -> Record:
    return {
        "start": tail.start,
        "limit": tail.limit,
        "mass": tail.mass,
        "depths": tail.depths,
        "log_scales": tail.log_scales,
        "index": tail.index,
    }


def _read_tail(fields: Fields, draws: int) -> Tail:
    start, limit, mass, index = (
        fields.array(name, draws) for name in ("start", "limit", "mass", "index")
    )
    depths = fields.array("depths", "knots")
    fields.require(len(depths) and depths[0] == 0 and (np.diff(depths) > 0).all(), "depths")
    return Tail(start, limit, mass, depths, fields.array("log_scales", draws, "knots"), index)


def _read_spliced(fields: Fields) -> Spliced:
    inner = _read_densities(fields.child("inner"))
    lower, upper = (_read_tail(fields.child(side), len(inner)) for side in ("lower", "upper"))
    return Spliced(inner, lower, upper)


def _read_blend(fields: Fields) -> Blend:
    parts = tuple(map(_read_densities, fields.children("parts")))
    sources = fields.integers("sources", sum(map(len, parts)))
    expected = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    fields.require((np.sort(sources) == expected).all(), "sources")
    return Blend(parts, sources)


_READERS = {
    "mixture": _read_mixture,
    "bernstein": _read_bernstein,
    "log-linear": _read_log_linear,
    "log-series": _read_log_series,
    "piecewise": _read_piecewise,
    "tree": _read_tree,
    "poisson-mixture": _read_poisson_mixture,
    "point-masses": _read_point_masses,
    "process": _read_process,
    "urn": _read_urn,
    "warped": _read_warped,
    "truncated": _read_truncated,
    "reweighted": _read_reweighted,
    "spliced": _read_spliced,
    "blend": _read_blend,
}


# Axis maps.


def _write_axis(warp: warps.Warp) -> Record:
    match warp:
        case warps.Affine():
            return {"form": "affine", "centre": warp.centre, "scale": warp.scale}
        case warps.Asinh():
            return {"form": "asinh", "centre": warp.centre, "scale": warp.scale}
        case warps.Log():
            return {"form": "log", "support": [warp.low, warp.high], "scale": warp.scale}
        case warps.Probit():
            return {"form": "probit", "support": [warp.low, warp.high]}
        case warps.Unit():
            base = write_distribution(warp.distribution, "the base")
            return {"form": "cdf", "base": base, "support": warp.support}
        case warps.Straightened():
            inner = _write_axis(warp.inner)
            return {"form": "straightened", "inner": inner, "ends": [warp.low, warp.high]}
    raise not_data(warp, "the axis")


def _read_axis(fields: Fields) -> warps.Warp:
    match fields.form:
        case "affine":
            return warps.Affine(fields.number("centre"), fields.number("scale"))
        case "asinh":
            return warps.Asinh(fields.number("centre"), fields.number("scale"))
        case "log":
            return warps.Log(*fields.bounds("support"), fields.number("scale"))
        case "probit":
            return warps.Probit(*fields.bounds("support"))
        case "cdf":
            return warps.Unit(read_distribution(fields.child("base")), fields.bounds("support"))
        case "straightened":
            return warps.Straightened(_read_axis(fields.child("inner")), *fields.bounds("ends"))
    raise fields.unknown()


# Several columns.


def write_joint_draws(draws: JointMixtures) -> Record:
    return {
        "form": "joint-mixture",
        "lengths": draws.lengths,
        "weights": draws.weights,
        "means": draws.means,
        "whiteners": draws.whiteners,
        "diagonal": draws.diagonal,
    }


def read_joint_draws(fields: Fields, columns: int) -> JointMixtures:
    if fields.form != "joint-mixture":
        raise fields.unknown()
    lengths, weights = fields.integers("lengths", "draws"), fields.array("weights", "components")
    in_range = ((lengths >= 1) & (lengths <= len(weights))).all()
    fields.require(in_range and lengths.sum() == len(weights), "lengths")
    means = fields.array("means", "components", columns)
    whiteners = fields.array("whiteners", "components", columns, columns)
    return JointMixtures(lengths, weights, means, whiteners, fields.typed("diagonal", bool))
