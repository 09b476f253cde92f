"""Consistency and contraction rates, made computable."""

from stickbreak.lab.charts.parametric import Parametric
from stickbreak.lab.studies.agreement import merging
from stickbreak.lab.studies.contractions import contraction
from stickbreak.lab.studies.inconsistency import diaconis_freedman, location_posterior
from stickbreak.lab.studies.metrics import half_mass_estimator
from stickbreak.lab.studies.risks import bayes_risk, beta_risk, dominance, normal_risk, risk
from stickbreak.lab.studies.sieves import bernstein_mle, mixture_mle, series_mle
from stickbreak.lab.studies.study import Study, Theory
from stickbreak.lab.studies.truths import linear_truth, smooth_truth, two_bumps
from stickbreak.lab.theory.concentration import (
    concentration_rate,
    evidence_bound,
    kl_support,
    rate,
    rate_floor,
)
from stickbreak.lab.theory.conditions import ggv_conditions
from stickbreak.lab.theory.masses import prior_mass
from stickbreak.lab.theory.packing import Sieve, box_sieve, greedy_packing, holder_sieve
from stickbreak.lab.theory.rates import theoretical_rate
from stickbreak.lab.theory.results import Quantity
from stickbreak.lab.theory.separation import Amplified, ball_test, complement_test
from stickbreak.lab.theory.strengths import holder_strength, rigid_strength
from stickbreak.lab.theory.walker import log_walker_sum, spread_rate

__all__ = [
    "Amplified", "Parametric", "Quantity", "Sieve", "Study", "Theory", "ball_test", "bayes_risk",
    "bernstein_mle", "beta_risk", "box_sieve", "complement_test", "concentration_rate",
    "contraction", "diaconis_freedman", "dominance", "evidence_bound", "ggv_conditions",
    "greedy_packing", "half_mass_estimator", "holder_sieve", "holder_strength", "kl_support",
    "linear_truth", "location_posterior", "log_walker_sum", "merging", "mixture_mle", "normal_risk",
    "prior_mass", "rate", "rate_floor", "rigid_strength", "risk", "series_mle", "smooth_truth",
    "spread_rate", "theoretical_rate", "two_bumps",
]  # fmt: skip
