"""Dirichlet process and Pitman–Yor mixtures."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stickbreak.data.landmarks import from_first_entry
from stickbreak.data.observations import Observations
from stickbreak.data.validation import WHOLE_LINE, check_whole, is_number
from stickbreak.distributions.base import Distributions
from stickbreak.distributions.fixed import Fixed, describe, is_scipy
from stickbreak.distributions.truncated import Truncated
from stickbreak.distributions.warped import Warped, straight_beyond
from stickbreak.inference.chains import Sampling
from stickbreak.inference.hyperpriors import check_learnable
from stickbreak.model import Capabilities, Fit, Prior
from stickbreak.numerics.arrays import Seed
from stickbreak.priors.mixture import evidence
from stickbreak.priors.mixture.bases import Base, BoundedBase, Extent, NormalInverseGamma
from stickbreak.priors.mixture.kernels import NAMED, Kernel, Normal, Poisson
from stickbreak.priors.mixture.model import Model

MAX_PRIOR_DRAWS = 100_000


@dataclass(frozen=True, repr=False)
class DPMixture(Prior):
    """f = ∫ kernel(· | location, scale) dP, where P ~ PitmanYor(discount, concentration, base).

    `concentration` and `discount` take a number or a SciPy hyperprior; discount 0 is the Dirichlet
    process. `base` is a `NormalInverseGamma` or, by default, a `BoundedBase` set from the data.
    `kernel` is "normal", "common-scale", "lognormal", "gamma", "weibull", "beta", "poisson", or a
    `Kernel`. Several columns take "normal" or "diagonal", and a `NormalInverseWishart`.
    """

    concentration: Any = None
    discount: Any = 0
    base: Any = None
    kernel: Any = "normal"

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
        return self.start(data, sampling)(np.inf)

    def start(
        self, data: Observations, sampling: Sampling, *, coarse: bool = False
    ) -> Callable[[float], Fit]:
        """Start the chains. The result runs them on, within a budget of sweeps for each draw.

        `coarse` merges the data into fewer cells, which is enough for the default's candidates.
        """
        from scipy import stats

        kernel, base = self.kernel_and_base()
        # Numbers that are given in the data's units keep their meaning only on the data's own axis.
        given = isinstance(base, NormalInverseGamma) or kernel.fixed_scale is not None
        unbounded = data.support == WHOLE_LINE == kernel.support
        if not given and kernel.support == WHOLE_LINE:
            data = from_first_entry(data)[0]  # or components would crowd where nobody was watched
        truncate = given and kernel.support == WHOLE_LINE != data.support
        line = data if truncate else kernel.to_line(data)
        extent = Extent.of(line, kernel.fixed_scale or base.fallback_unit)
        base = base.resolved(extent, kernel.fixed_scale, stats)
        concentration = self.concentration or _default_concentration(data.size, stats)
        model = Model(concentration, self.discount, base, kernel)
        sample = model.start(line, base.axis(extent), sampling)

        def resume(budget: float) -> Fit:
            mixture, parameters, verdict = sample(budget)
            bounds = data.support
            draws = Truncated(mixture, bounds) if truncate else kernel.from_line(mixture, bounds)
            if unbounded and isinstance(draws, Warped):
                draws = straight_beyond(draws, data.extremes)
            return Fit(
                draws,
                replace(self, concentration=concentration, base=base),
                parameters,
                log_evidence=_log_evidence(model, data),
                diagnostics=verdict,
            )

        return resume

    def draw(self, size: int, *, rng: Seed = None) -> Distributions:
        size = check_whole(size, "size", 1, MAX_PRIOR_DRAWS)
        kernel, base = self.kernel_and_base()
        if self.concentration is None or base.missing(kernel.fixed_scale):
            raise ValueError(
                f"{self!r} is partly set from the data, so it has no draws of its own; give "
                "concentration= and base=NormalInverseGamma(mean, kappa, shape, rate)."
            )
        model = Model(self.concentration, self.discount, base, kernel)
        return kernel.from_line(model.draw(size, np.random.default_rng(rng)), WHOLE_LINE)

    def kernel_and_base(self) -> tuple[Kernel, Base]:
        """Both as objects, for one column."""
        if self.kernel == "diagonal" or not isinstance(self.base, Base | None):
            raise ValueError(
                f"{self!r} is for several columns; for one, leave out the kernel and the base, or "
                "give a NormalInverseGamma."
            )
        kernel = self.kernel if isinstance(self.kernel, Kernel) else NAMED[self.kernel]
        return kernel, self.base or BoundedBase()


def _default_concentration(size: int, stats: Any) -> Any:
    """Lower for more data, which would otherwise be given ever more redundant components."""
    return stats.expon(scale=3 / min(size, 10_000) ** (1 / 3))


def _check_discount(value: Any) -> None:
    if is_scipy(value):
        low, high = Fixed(value).support
        valid = low >= 0 and high <= 1 and not Fixed(value).is_discrete
    else:
        valid = is_number(value) and 0 <= float(value) < 1
    if not valid:
        raise ValueError(
            f"discount is {describe(value)}; give a number from 0 up to but not including 1, or a "
            "continuous SciPy distribution on that range to learn it."
        )


def _log_evidence(model: Model, data: Observations) -> float | None:
    """Only a fixed, conjugate prior and a tiny, exact sample have a formula."""
    kernel, base = model.kernel, model.base
    conjugate = type(kernel) is Normal and kernel.scale != "common"
    plain = data.is_exact and data.support == WHOLE_LINE and data.size <= evidence.MAX_SIZE
    fixed = not any(map(is_scipy, model.hyperparameters.values()))
    if not (conjugate and plain and fixed and isinstance(base, NormalInverseGamma)):
        return None
    x = np.repeat(data.values, data.counts)
    return evidence.log_evidence(x, model.concentration, model.discount, base, kernel.fixed_scale)
