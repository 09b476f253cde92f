"""A chance of success with a Beta prior."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from scipy import stats

from stickbreak.conjugate.checks import as_cells
from stickbreak.conjugate.dirichlet import Dirichlet
from stickbreak.data.validation import check_number, check_whole


@dataclass(frozen=True)
class BetaBernoulli:
    """θ ~ Beta(a, b), and each trial succeeds with chance θ.

    A zero parameter is the limit of small ones: Beta(0, b) is a point mass at 0, and Beta(0, 0) is
    improper until it has seen a trial. Data are 0s and 1s, or a number of successes with `trials`.
    """

    a: float = 1.0
    b: float = 1.0

    def __post_init__(self) -> None:
        check_number(self.a, "a", 0)
        check_number(self.b, "b", 0)

    def update(self, data: Any, trials: int | None = None) -> BetaBernoulli:
        successes, failures = _outcomes(data, trials)
        return BetaBernoulli(self.a + successes, self.b + failures)

    def log_evidence(self, data: Any, trials: int | None = None) -> float:
        """log B(a + r, b + n − r) − log B(a, b), for r successes in n trials in a given order."""
        return self._proper().log_evidence(_outcomes(data, trials))

    @property
    def mean(self) -> float:
        """Also the chance that the next trial succeeds."""
        return float(self._proper().mean[0])

    @property
    def variance(self) -> float:
        return float(self._proper().covariance[0, 0])

    @property
    def median(self) -> float:
        return float(self.distribution.median())

    @property
    def mode(self) -> float:
        if self.a > 1 and self.b > 1:
            return (self.a - 1) / (self.a + self.b - 2)
        if self.a == self.b or (min(self.a, self.b) > 0 and max(self.a, self.b) < 1):
            raise ValueError(
                f"Beta({self.a:g}, {self.b:g}) has no single mode; use mean or median."
            )
        return float(self.a > self.b)

    @property
    def distribution(self) -> Any:
        """Of θ, as a SciPy distribution."""
        return self._proper().marginal(0)

    def predictive(self, trials: int) -> Any:
        """The law of the number of successes in this many more trials."""
        check_whole(trials, "trials", 0, 2**53)
        certain = min(self.a, self.b) == 0
        return (
            stats.binom(trials, self.mean) if certain else stats.betabinom(trials, self.a, self.b)
        )

    def _proper(self) -> Dirichlet:
        if self.a + self.b == 0:
            raise ValueError("Beta(0, 0) is improper; update it with at least one trial first.")
        return Dirichlet([self.a, self.b])


def _outcomes(data: Any, trials: int | None) -> tuple[int, int]:
    if trials is None:
        outcomes = as_cells(data, "data (0s and 1s, unless trials= is given)", 2)
        return int(outcomes.sum()), int(len(outcomes) - outcomes.sum())
    successes = check_whole(
        data, "the number of successes", 0, check_whole(trials, "trials", 0, 2**53)
    )
    return successes, trials - successes
