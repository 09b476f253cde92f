"""`DPMixture`: its arguments and defaults, its own draws, a fit, and the exact evidence."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, cast

import numpy as np
from scipy import special

from stickbreak.data.landmarks import from_first_entry
from stickbreak.data.observations import Observations
from stickbreak.data.validation import WHOLE_LINE, check_whole, is_number
from stickbreak.distributions.base import Densities, Distributions
from stickbreak.distributions.fixed import Fixed, describe, is_scipy
from stickbreak.distributions.mixture import Mixture
from stickbreak.distributions.warps import Affine
from stickbreak.distributions.wrappers import Truncated
from stickbreak.inference.chains import BUDGET, Run, Sampling, Trace
from stickbreak.inference.hyperpriors import (
    Learnable,
    at_scores,
    check_learnable,
    tabulated,
)
from stickbreak.model import Capabilities, Fit, Prior
from stickbreak.numerics.arrays import DECILES, Array, Seed
from stickbreak.numerics.normals import Normals, Variates
from stickbreak.numerics.sticks import break_sticks, by_owner, first_sticks, mean_remainders
from stickbreak.priors.mixture.bases import Base, BoundedBase, Extent, NormalInverseGamma
from stickbreak.priors.mixture.chain import MixtureChain, Target
from stickbreak.priors.mixture.kernels import NAMED, Kernel, Normal, Poisson
from stickbreak.priors.mixture.rows import coarse_cells, fine_cells, lay_out
from stickbreak.priors.mixture.target import BASE, CONCENTRATION, DISCOUNT
from stickbreak.priors.non_centred import Part, Quadrature, draw_learnable
from stickbreak.priors.widening import widened

if TYPE_CHECKING:
    from stickbreak.priors.joint import NormalInverseWishart

MAX_PRIOR_DRAWS = 100_000
POSTERIOR_STICKS, PRIOR_STICKS = 50, 500
FEWEST_STICKS, MOST_STICKS = 6, 40  # in the non-centred form
LEFT_OUT = 0.1  # the mean weight of its last stick, which takes the rest, over the resolution
CROWDED = 36  # components, beyond which sweeps cost so much that a run gets fewer
MAX_ENUMERATED = 10  # values, for the exact evidence


@dataclass(frozen=True, repr=False)
class DPMixture(Prior):
    """f = ∫ kernel(· | location, scale) dP, where P ~ PitmanYor(discount, concentration, base).

    `concentration` and `discount` take a number or a SciPy hyperprior; discount 0 is the Dirichlet
    process. `base` is a `NormalInverseGamma` or, by default, a `BoundedBase` set from the data.
    `kernel` is "normal", "common-scale", "lognormal", "gamma", "weibull", "beta", "poisson", or a
    `Kernel`. Several columns take "normal" or "diagonal", and a `NormalInverseWishart`.
    """

    concentration: Learnable | None = None
    discount: Learnable = 0
    base: Base | NormalInverseWishart | None = None
    kernel: str | Kernel = "normal"

    def __post_init__(self) -> None:
        check_learnable(self.concentration, "concentration")
        _check_discount(self.discount)
        if not isinstance(self.kernel, Kernel) and self.kernel not in (*NAMED, "diagonal"):
            raise ValueError(
                f"kernel is {self.kernel!r}; use one of {', '.join(NAMED)}, or an instance of a "
                "subclass of stickbreak.kernels.Kernel."
            )
        if self.base is not None and not hasattr(self.base, "__dataclass_fields__"):
            raise TypeError(
                f"base is {describe(self.base)}, but a mixture's base is a law of locations and "
                "scales; give a NormalInverseGamma, or leave it out."
            )

    @property
    def capabilities(self) -> Capabilities:
        counts = self.kernel == "poisson" or isinstance(self.kernel, Poisson)
        return Capabilities(density=not counts, clusters=True, tables=True)

    def posterior(self, data: Observations, sampling: Sampling) -> Fit:
        result = self.start(data, sampling)(np.inf)
        return widened(result, data, sampling.rng) if self.base is None else result

    def start(self, data: Observations, sampling: Sampling, *, coarse: bool = False) -> MixtureRun:
        """Start the chains. Calling the result runs them on, within a budget of sweeps a draw.

        `coarse` merges the data into fewer cells, which is enough for the default's candidates.
        """
        return MixtureRun(self, data, sampling, coarse)

    def draw(self, size: int, *, rng: Seed = None) -> Distributions:
        """Draws from the prior, which needs a `concentration` and a complete `base`."""
        size, resolved = check_whole(size, "size", 1, MAX_PRIOR_DRAWS), self._specified()
        mixture = resolved.draw(size, np.random.default_rng(rng))
        return resolved.kernel.from_line(mixture, WHOLE_LINE)

    def non_centred(self, quadrature: Quadrature, resolution: float) -> list[Part] | None:
        """Normals for the hyperparameters, and for each stick's weight, location and scale."""
        if not self.capabilities.density:
            return None
        resolved, nodes = self._specified(), quadrature.on_line()
        sticks = resolved.sticks_for(LEFT_OUT * resolution)

        def densities(normals: Normals) -> Densities:
            mixture = resolved.truncated(len(normals.z), sticks, normals)
            return cast(Densities, resolved.kernel.from_line(mixture, WHOLE_LINE))

        trial = Normals(np.zeros((1, 4 * sticks + len(resolved.hyperparameters) + 1)))
        support = densities(trial).support  # which also counts the normals that a draw uses

        def evaluate(z: Array) -> tuple[Array, float]:
            return densities(Normals(z)).logpdf(nodes.points), 0.0

        return [Part(trial.used, nodes, evaluate, support)]

    def _specified(self) -> ResolvedMixture:
        kernel, base = self.kernel_and_base()
        if self.concentration is None or base.missing(kernel.fixed_scale):
            raise ValueError(
                f"{self!r} is partly set from the data, so it has no draws of its own; give "
                "concentration= and base=NormalInverseGamma(mean, kappa, shape, rate)."
            )
        return ResolvedMixture(self.concentration, self.discount, base, kernel)

    def kernel_and_base(self) -> tuple[Kernel, Base]:
        """Both as objects, for one column."""
        if self.kernel == "diagonal" or not isinstance(self.base, Base | None):
            raise ValueError(
                f"{self!r} is for several columns; for one, leave out the kernel and the base, or "
                "give a NormalInverseGamma."
            )
        kernel = self.kernel if isinstance(self.kernel, Kernel) else NAMED[self.kernel]
        return kernel, self.base or BoundedBase()


@dataclass(frozen=True, eq=False)
class ResolvedMixture:
    """A `DPMixture` with nothing left out, on its kernel's axis."""

    concentration: Learnable
    discount: Learnable
    base: Base
    kernel: Kernel

    @property
    def hyperparameters(self) -> dict[str, Learnable | None]:
        """In the sampler's order. A fixed scale leaves some of the base's unused, as None."""
        own = {name: getattr(self.base, name) for name in self.base.learnable}
        return {"concentration": self.concentration, "discount": self.discount, **own}

    def target(self, data: Observations, axis: Affine, coarse: bool) -> Target:
        rows = lay_out(coarse_cells(data) if coarse else fine_cells(data), axis)
        quantiles = np.array([tabulated(value) for value in self.hyperparameters.values()])
        quantiles[BASE:] = self.base.standardised(quantiles[BASE:], axis)
        bounds = None
        if isinstance(self.base, BoundedBase):
            bounds = axis.forward(np.array([self.base.low, self.base.high]))
        return Target(rows, quantiles, bounds, self.kernel, axis)

    def draw(self, size: int, rng: np.random.Generator) -> Mixture:
        values, scales = self._draw_shared(size, rng)
        nothing = self.kernel.mixture(*np.empty((3, size, 0)))
        return self.completed(nothing, scales, values, 1e-5, PRIOR_STICKS, rng)

    def truncated(self, size: int, sticks: int, rng: Variates) -> Mixture:
        """Draws that all have this many components."""
        values, scales = self._draw_shared(size, rng)
        discounts = values[DISCOUNT] if self.discount else None
        weights = first_sticks(values[CONCENTRATION], discounts, sticks, rng)
        components = self._draw_components(np.arange(size).repeat(sticks), values, scales, rng)
        return self.kernel.mixture(weights, *components.reshape(2, size, sticks))

    def sticks_for(self, remainder: float) -> int:
        """How many components leave the last about this weight, at high hyperparameters."""
        concentration, discount = (
            at_scores(each, np.ones(1))[0] for each in (self.concentration, self.discount)
        )
        breaks = np.count_nonzero(mean_remainders(concentration, discount, MOST_STICKS) > remainder)
        return int(np.clip(breaks + 2, FEWEST_STICKS, MOST_STICKS))

    def _draw_shared(self, size: int, rng: Variates) -> tuple[Array, Array]:
        """The hyperparameters, (fields, size), and the scale that a draw's components may share."""
        given = (1.0 if each is None else each for each in self.hyperparameters.values())
        values = np.array([draw_learnable(each, size, rng) for each in given])
        if self.kernel.scale == "common":
            return values, self.base.common_scales(values[BASE:], rng)
        return values, np.full(size, self.kernel.fixed_scale or np.nan)

    def _draw_components(
        self, owners: Array, values: Array, common_scales: Array, rng: Variates
    ) -> Array:
        """A location and a scale from the base of each of these draws: (2, owners)."""
        scales = None if self.kernel.scale == "own" else common_scales[owners]
        return self.base.draw(values[BASE:, owners], scales, rng)

    def completed(
        self,
        occupied: Mixture,
        common_scales: Array,
        values: Array,
        tolerance: float,
        most: int,
        rng: np.random.Generator,
    ) -> Mixture:
        """Add the unoccupied components: a Pitman–Yor process with concentration α + K·d."""
        discount = values[DISCOUNT]
        concentration = values[CONCENTRATION] + np.count_nonzero(occupied.weights, 1) * discount
        left = np.maximum(1 - occupied.weights.sum(axis=1), 0)
        broken = break_sticks(left, concentration, tolerance, rng, discount, most)
        sticks = by_owner(*broken, len(left))
        owners, parameters = np.nonzero(sticks)[0], np.zeros((2, *sticks.shape))
        parameters[:, sticks > 0] = self._draw_components(owners, values, common_scales, rng)
        pairs = zip(
            (occupied.weights, occupied.means, occupied.sds), (sticks, *parameters), strict=True
        )
        return self.kernel.mixture(*map(np.hstack, pairs))

    def log_evidence(self, data: Observations) -> float | None:
        """Summed over every partition, for a fixed, conjugate prior and a tiny, exact sample."""
        conjugate = type(self.kernel) is Normal and self.kernel.scale != "common"
        plain = data.is_exact and data.support == WHOLE_LINE and data.size <= MAX_ENUMERATED
        fixed = not any(map(is_scipy, self.hyperparameters.values()))
        if not (conjugate and plain and fixed and isinstance(self.base, NormalInverseGamma)):
            return None
        values = [float(tabulated(value)[0]) for value in self.hyperparameters.values()]
        x = np.repeat(data.values, data.counts)
        members = (np.arange(1, 2 ** len(x))[:, None] >> np.arange(len(x))) & 1
        marginals = _log_marginals(x, members, values[BASE:], self.kernel.fixed_scale)
        return _log_sum_over_partitions(marginals, members, values[CONCENTRATION], values[DISCOUNT])


class MixtureRun:
    """A mixture's chains on some data. Call it with a budget to run them on, and get the fit."""

    def __init__(
        self, prior: DPMixture, data: Observations, sampling: Sampling, coarse: bool
    ) -> None:
        kernel, base = prior.kernel_and_base()
        # Numbers that are given in the data's units keep their meaning only on the data's own axis.
        in_data_units = isinstance(base, NormalInverseGamma) or kernel.fixed_scale is not None
        if not in_data_units and kernel.support == WHOLE_LINE:
            data = from_first_entry(data)[0]  # or components would crowd where nobody was watched
        self.truncate = in_data_units and kernel.support == WHOLE_LINE != data.support
        line = data if self.truncate else kernel.to_line(data)

        extent = Extent.of(line, kernel.fixed_scale or base.fallback_unit)
        base = base.resolved(extent, kernel.fixed_scale)
        concentration = prior.concentration or _default_concentration(data.size)
        self.prior = replace(prior, concentration=concentration, base=base)
        self.resolved = ResolvedMixture(concentration, prior.discount, base, kernel)
        self.data, self.axis = data, base.axis(extent)
        self.deciles, self.watched = line.quantile(DECILES), from_first_entry(line)[0].support

        target = self.resolved.target(line, self.axis, coarse)
        cost, crowding = target.sweep_cost, (1 + target.expected_clusters / 20) ** 2
        thin = 1 if cost > 2 else 2 if coarse or data.size > 300 else 3  # more if sweeps are cheap
        self.run = Run(
            lambda rng: MixtureChain(target, rng),
            self._density_at_deciles,
            sampling,
            warmup=75,
            thin=int(np.clip(sampling.budget, 1, thin)),
            sweeps_per_call=math.ceil(500 / (cost * crowding)),
        )
        components = np.count_nonzero(self.run.trace["weights"], axis=1).mean()
        self.work_per_sweep = float(components * len(target.rows.counts))
        self.most_sweeps = self.run.thin * np.clip(BUDGET * (CROWDED / components) ** 2, 4, BUDGET)

    def __call__(self, budget: float) -> Fit:
        trace = self.run.extend(min(budget, self.most_sweeps)).trace
        resolved, occupied, values = self.resolved, self._occupied(trace), trace["hyper"].T
        values[BASE:] = resolved.base.in_units(values[BASE:], self.axis)
        named = zip(resolved.hyperparameters.items(), values, strict=True)
        parameters = {name: draws for (name, given), draws in named if is_scipy(given)}
        if resolved.kernel.scale == "common":
            parameters["scale"] = occupied.sds[:, 0]
        parameters["clusters"] = np.count_nonzero(occupied.weights, axis=1)
        tolerance, rng = 0.01 / (self.data.size + 100), self.run.sampling.rng
        mixture = resolved.completed(
            occupied, occupied.sds[:, 0], values, tolerance, POSTERIOR_STICKS, rng
        )
        return Fit(
            self._on_data_axis(mixture),
            self.prior,
            parameters,
            log_evidence=resolved.log_evidence(self.data),
            diagnostics=self.run.diagnostics,
        )

    def _occupied(self, trace: Trace) -> Mixture:
        total = trace["weights"].sum(axis=1) + np.exp(trace["log_remainder"])
        shapes = self.axis.inverse(trace["locations"]), self.axis.scale * trace["scales"]
        return self.resolved.kernel.mixture(trace["weights"] / total[:, None], *shapes)

    def _density_at_deciles(self, trace: Trace) -> Array:
        draws = self._occupied(trace)
        if self.watched == WHOLE_LINE:
            return draws.pdf(self.deciles)
        return Truncated(draws, self.watched).pdf(self.deciles)

    def _on_data_axis(self, mixture: Mixture) -> Distributions:
        if self.truncate:
            return Truncated(mixture, self.data.support)
        return self.resolved.kernel.from_line(mixture, self.data.support)


def _default_concentration(size: int) -> Learnable:
    """Lower for more data, which would otherwise be given ever more redundant components."""
    from scipy import stats  # slow to import

    hyperprior: Learnable = stats.expon(scale=3 / min(size, 10_000) ** (1 / 3))
    return hyperprior


def _check_discount(value: object) -> None:
    if is_scipy(value):
        low, high = Fixed(value).support
        valid = low >= 0 and high <= 1 and not Fixed(value).is_discrete
    else:
        valid = is_number(value) and bool(0 <= np.asarray(value, float) < 1)
    if not valid:
        raise ValueError(
            f"discount is {describe(value)}; give a number from 0 up to but not including 1, or a "
            "continuous SciPy distribution on that range to learn it."
        )


def _log_marginals(x: Array, members: Array, base: list[float], scale: float | None) -> Array:
    """Each subset's marginal likelihood under one normal component, whose scale may be fixed."""
    mean, kappa, shape, rate = base
    x, sizes = x - mean, members.sum(axis=1)
    means, shrinkage = members @ x / sizes, kappa / (kappa + sizes)
    squares = np.sum(members * (x - means[:, None]) ** 2, axis=1) + shrinkage * sizes * means**2
    logs = (np.log(shrinkage) - sizes * math.log(2 * math.pi)) / 2
    if scale is not None:
        return np.asarray(logs - sizes * math.log(scale) - squares / (2 * scale**2))
    logs += special.gammaln(shape + sizes / 2) - math.lgamma(shape) + shape * math.log(rate)
    return np.asarray(logs - (shape + sizes / 2) * np.log(rate + squares / 2))


def _log_sum_over_partitions(
    marginals: Array, members: Array, concentration: float, discount: float
) -> float:
    """Row i of `members`, and of `marginals`, is the subset whose bits are those of i + 1."""
    size = members.shape[1]
    seating = special.gammaln(members.sum(axis=1) - discount) - math.lgamma(1 - discount)
    blocks = np.append(-np.inf, seating + marginals)
    # ways[S, k]: the log of the sum, over partitions of the set S into k blocks, of their products.
    sets = np.arange(len(blocks))
    ways = np.full((len(sets), size + 1), -np.inf)
    ways[0, 0] = 0
    for whole in sets[1:]:
        first = sets[((sets & ~whole) == 0) & ((sets & whole & -whole) > 0)]
        ways[whole, 1:] = np.logaddexp.reduce(blocks[first, None] + ways[whole ^ first, :-1])
    later = np.arange(1, size)
    tables = np.cumsum(np.append(0, np.log(concentration + discount * later)))
    return float(special.logsumexp(ways[-1, 1:] + tables) - np.log(concentration + later).sum())
