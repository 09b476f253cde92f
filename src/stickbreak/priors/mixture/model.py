"""A mixture with nothing left out, on the kernel's axis: its posterior and its prior draws."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from stickbreak.data import cells
from stickbreak.data.landmarks import from_first_entry
from stickbreak.data.observations import Observations
from stickbreak.data.validation import WHOLE_LINE
from stickbreak.distributions.fixed import is_scipy
from stickbreak.distributions.mixture import Mixture
from stickbreak.distributions.truncated import Truncated
from stickbreak.distributions.warps import Affine
from stickbreak.inference.chains import Run, Sampling, Trace
from stickbreak.inference.diagnostics import Diagnostics
from stickbreak.inference.hyperpriors import SCORES
from stickbreak.numerics.arrays import DECILES, Array
from stickbreak.numerics.sticks import break_sticks, by_owner
from stickbreak.priors.mixture import state
from stickbreak.priors.mixture.bases import Base, BoundedBase, tabulated
from stickbreak.priors.mixture.kernels import Beta, Gamma, Kernel, Normal, Poisson, Weibull
from stickbreak.priors.mixture.likelihood import curves, lay_out

POSTERIOR_STICKS, PRIOR_STICKS = 50, 500


@dataclass(frozen=True, eq=False)
class Model:
    concentration: Any
    discount: Any
    base: Base
    kernel: Kernel

    @property
    def hyperparameters(self) -> dict[str, Any]:
        """In the sampler's order."""
        own = {name: getattr(self.base, name) for name in self.base.learnable}
        return {"concentration": self.concentration, "discount": self.discount, **own}

    def start(
        self, data: Observations, axis: Affine, sampling: Sampling
    ) -> Callable[[float], tuple[Mixture, dict[str, Array], Diagnostics]]:
        """Start the chains, and return a function that runs them on within a budget.

        It gives draws, which are still to be cut to `data.support`, and the learnt parameters.
        """
        from stickbreak.priors.mixture.chain import MixtureChain, effort, expected_clusters

        target, probes = self.target(data, axis), data.quantile(DECILES)
        watched = from_first_entry(data)[0].support
        cost = effort(data.size) * (20 if target.curves else 3 if target.compiled else 1)

        def occupied(trace: Trace) -> Mixture:
            total = trace["weights"].sum(axis=1) + np.exp(trace["log_remainder"])
            shapes = axis.inverse(trace["locations"]), axis.scale * trace["scales"]
            return self.kernel.mixture(trace["weights"] / total[:, None], *shapes)

        def monitor(trace: Trace) -> Array:
            draws = occupied(trace)
            return (draws if watched == WHOLE_LINE else Truncated(draws, watched)).pdf(probes)

        run = Run(
            lambda rng: MixtureChain(target, rng),
            monitor,
            sampling,
            warmup=75,
            thin=1 if cost > 2 else 2 if data.size > 300 else 3,  # more if sweeps are cheap
            sweeps_per_call=math.ceil(500 / (cost * (1 + expected_clusters(target) / 20) ** 2)),
        )
        affordable = run.thin * 2 ** _affordable_doublings(run.trace)

        def resume(budget: float) -> tuple[Mixture, dict[str, Array], Diagnostics]:
            trace = run.extend(min(budget, affordable)).trace
            values = trace["hyper"].T
            values[state.BASE :] = self.base.in_units(values[state.BASE :], axis)
            seen, tolerance = occupied(trace), 0.01 / (data.size + 100)
            named = zip(self.hyperparameters.items(), values, strict=True)
            parameters = {name: draws for (name, given), draws in named if is_scipy(given)}
            if self.kernel.scale == "common":
                parameters["scale"] = seen.sds[:, 0]
            parameters["clusters"] = np.count_nonzero(seen.weights, axis=1)
            draws = self._complete(
                seen, seen.sds[:, 0], values, tolerance, POSTERIOR_STICKS, sampling.rng
            )
            return draws, parameters, run.diagnostics

        return resume

    def target(self, data: Observations, axis: Affine) -> state.Target:
        limit = cell_limit(data.size)
        rows = lay_out(cells.reduce(data, limit, most=3 * limit), data.support, axis)
        quantiles = np.array([tabulated(value) for value in self.hyperparameters.values()])
        quantiles[state.BASE :] = self.base.standardised(quantiles[state.BASE :], axis)
        bounds = None
        if isinstance(self.base, BoundedBase):
            bounds = axis.forward(np.array([self.base.low, self.base.high]))
        fixed, address = self.kernel.fixed_scale, 0
        if type(self.kernel) in (Beta, Gamma, Poisson, Weibull):
            from stickbreak.priors.mixture.curves import compiled

            address = compiled(type(self.kernel).__name__.lower()).address
        return state.Target(
            rows,
            quantiles,
            bounds,
            {"own": state.OWN_SCALES, "common": state.LEARNT_SCALE}.get(
                str(self.kernel.scale), state.FIXED_SCALE
            ),
            None if fixed is None else fixed / axis.scale,
            None if address or isinstance(self.kernel, Normal) else curves(self.kernel, rows, axis),
            address,
            (float(axis.inverse(np.array(0.0))), axis.scale),
        )

    def draw(self, size: int, rng: np.random.Generator) -> Mixture:
        tables = map(tabulated, self.hyperparameters.values())
        values = np.array([np.interp(rng.standard_normal(size), SCORES, t) for t in tables])
        scales = self.base.common_scales(values[state.BASE :], rng)
        scales[:] = self.kernel.fixed_scale or scales
        nothing = self.kernel.mixture(*np.empty((3, size, 0)))
        return self._complete(nothing, scales, values, 1e-5, PRIOR_STICKS, rng)

    def _complete(
        self,
        seen: Mixture,
        common_scales: Array,
        values: Array,
        tolerance: float,
        most: int,
        rng: np.random.Generator,
    ) -> Mixture:
        """Add the unoccupied components: a Pitman–Yor process with concentration α + K·d."""
        discount = values[state.DISCOUNT]
        concentration = values[state.CONCENTRATION] + np.count_nonzero(seen.weights, 1) * discount
        left = np.maximum(1 - seen.weights.sum(axis=1), 0)
        broken = break_sticks(left, concentration, tolerance, rng, discount, most)
        sticks = by_owner(*broken, len(left))
        draw, atoms = np.nonzero(sticks)[0], np.zeros((2, *sticks.shape))
        scales = None if self.kernel.scale == "own" else common_scales[draw]
        atoms[:, sticks > 0] = self.base.draw(values[state.BASE :, draw], scales, rng)
        pairs = zip((seen.weights, seen.means, seen.sds), (sticks, *atoms), strict=True)
        return self.kernel.mixture(*map(np.hstack, pairs))


def _affordable_doublings(trace: Trace) -> int:
    """Fewer with many components, which make sweeps dear."""
    crowding = np.count_nonzero(trace["weights"], axis=1).mean() / 30
    return max(2, 6 - round(2 * math.log2(max(crowding, 1))))


def cell_limit(size: int) -> int:
    """A cell's probability is exact, so few are needed where the density is smooth."""
    return round(min(46 * math.pow(size, 0.14), 85 * math.pow(size, 0.05)))
