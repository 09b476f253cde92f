"""The Pólya tree strengths of the theory. Unlike lambdas, they can be sent to other processes."""

import math
from dataclasses import dataclass

from stickbreak.data.validation import check_positive

LOG_FROZEN = 690.0  # a split this strong is exactly even


@dataclass(frozen=True, repr=False)
class _Holder:
    smoothness: float

    def __call__(self, level: int) -> float:
        return math.exp(min(math.log(level) + level * self.smoothness * math.log(4), LOG_FROZEN))

    def __repr__(self) -> str:
        return f"holder_strength({self.smoothness:g})"


@dataclass(frozen=True, repr=False)
class _Rigid:
    def __call__(self, level: int) -> float:
        return math.exp(min(4 * math.exp(min(level, 7)) / 3, LOG_FROZEN))

    def __repr__(self) -> str:
        return "rigid_strength()"


def holder_strength(smoothness: float) -> _Holder:
    """a_k = k·4^(ks), which suits a truth of smoothness s ≤ 1."""
    return _Holder(check_positive(smoothness, "smoothness"))


def rigid_strength() -> _Rigid:
    """a_k = exp(4eᵏ/3): Walker's ηₙ is nearly 1/√n, yet levels 3 onwards never move."""
    return _Rigid()
