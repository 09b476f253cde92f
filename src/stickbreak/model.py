"""What a prior must do, and what it hands back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar

from stickbreak.arrays import Array, Seed
from stickbreak.data.observations import Observations
from stickbreak.diagnostics import Diagnostics
from stickbreak.distributions.base import Distributions
from stickbreak.distributions.fixed import describe
from stickbreak.sampling import Sampling


class Prior(ABC):
    """A prior over distributions. Subclasses are `@dataclass(frozen=True, repr=False)`."""

    conjugate: ClassVar[bool] = False  # its posteriors have `update`
    takes_weights: ClassVar[bool] = False  # otherwise `fit` accounts for sampling weights
    is_automatic: ClassVar[bool] = False  # no model was chosen, so `fit` may mend what it misses

    @property
    def has_density(self) -> bool:
        """If not, tied values need neither rounding nor point masses, and reach it as they are."""
        return True

    @abstractmethod
    def posterior(self, data: Observations, sampling: Sampling) -> Fit:
        """`sampling.draws` draws from the posterior, with no mass outside `data.support`."""

    def draw(self, size: int, *, rng: Seed = None) -> Distributions:
        """Draws from the prior, which must be fully specified."""
        raise ValueError(f"{self!r} is set from the data, so it has no draws of its own.")

    def plot(self, **options: Any) -> Any:
        """Plot draws from the prior, and return the Matplotlib axes."""
        from stickbreak.plots.predictive import plot_prior

        return plot_prior(self, **options)

    def __repr__(self) -> str:
        this: Any = self
        values = {f.name: (getattr(self, f.name), f.default) for f in fields(this)}
        given = [
            f"{name}={describe(value)}"
            for name, (value, default) in values.items()
            if describe(value) != describe(default)
        ]
        return f"{type(self).__name__}({', '.join(given)})"


@dataclass(frozen=True, eq=False)
class Fit:
    """A prior's answer: draws, and closed forms where it has them."""

    draws: Distributions
    prior: Prior  # with everything that was set from the data filled in
    parameters: dict[str, Array] = field(default_factory=dict)  # learnt ones, a value a draw
    predictive: Distributions | None = None  # a batch of one; by default the draws' mean
    log_evidence: float | None = None
    loo: Array | None = None  # for each row of the data, log p(row | all but one of its counts)
    diagnostics: Diagnostics | None = None  # None if the draws are exact and independent
    notes: tuple[str, ...] = ()  # sentences for the summary
