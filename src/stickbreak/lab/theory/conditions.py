"""The three conditions of Ghosal, Ghosh and van der Vaart, checked at one sample size."""

from dataclasses import dataclass
from typing import Any

from stickbreak.data.validation import check_positive
from stickbreak.lab.studies.replicates import check_size
from stickbreak.lab.theory.masses import PARTICLES, prior_mass
from stickbreak.lab.theory.packing import Sieve, box_sieve
from stickbreak.lab.theory.results import Quantity
from stickbreak.lab.theory.roots import MOST_N
from stickbreak.numerics.arrays import Seed
from stickbreak.numerics.text import text_table


@dataclass(frozen=True)
class Condition:
    """value ≤ limit. If an upper bound is above the limit, the condition is merely not shown."""

    name: str
    value: Quantity
    limit: float

    @property
    def holds(self) -> bool:
        return bool(self.value <= self.limit)


@dataclass(frozen=True)
class Conditions:
    entropy: Condition
    remainder: Condition
    prior_mass: Condition

    @property
    def hold(self) -> bool:
        return self.entropy.holds and self.remainder.holds and self.prior_mass.holds

    def __repr__(self) -> str:
        rows = [["condition", "value", "at most", "verdict"]]
        for each in (self.entropy, self.remainder, self.prior_mass):
            failure = "fails" if each.value.kind == "estimate" else "not shown"
            verdict = "holds" if each.holds else failure
            rows.append([each.name, repr(each.value), f"{each.limit:.6g}", verdict])
        return text_table(rows)


def ggv_conditions(
    prior: Any,
    truth: Any,
    n: int,
    radius: float,
    *,
    sieve: Sieve | None = None,
    constant: float = 1.0,
    particles: int = PARTICLES,
    rng: Seed = None,
) -> Conditions:
    """Check, for ε = radius and C = constant, on a `box_sieve` unless another is given:

    (a) log D(ε, sieve) ≤ nε²
    (b) Π(outside the sieve) ≤ exp(−(C + 3)nε²)
    (c) Π(B(ε)) ≥ exp(−Cnε²)
    """
    budget = check_size(n, most=MOST_N) * check_positive(radius, "radius") ** 2
    outside = -(check_positive(constant, "constant") + 3) * budget
    sieve = sieve or box_sieve(prior, outside)
    log_mass = prior_mass(prior, truth, radius, ball="kl-v", particles=particles, rng=rng)
    return Conditions(
        Condition(
            "(a) log packing number", Quantity(sieve.log_packing(radius), "upper bound"), budget
        ),
        Condition("(b) log mass outside", Quantity(sieve.log_outside, "upper bound"), outside),
        Condition("(c) minus log mass of the ball", Quantity(-log_mass.median), constant * budget),
    )
