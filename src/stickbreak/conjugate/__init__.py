"""Conjugate models of a few parameters, the urn schemes behind them, and Bayes rules.

A model is frozen: `update(data)` gives its posterior, and `log_evidence(data)` the log marginal
likelihood of the ordered sample.
"""

from stickbreak.conjugate.beta import BetaBernoulli
from stickbreak.conjugate.decisions import bayes_rule
from stickbreak.conjugate.dirichlet import Dirichlet
from stickbreak.conjugate.finite_tree import FinitePolyaTree
from stickbreak.conjugate.normal import HierarchicalNormal, NormalNormal
from stickbreak.conjugate.urns import ChineseRestaurant, PolyaUrn, StickBreaking

__all__ = [
    "BetaBernoulli",
    "ChineseRestaurant",
    "Dirichlet",
    "FinitePolyaTree",
    "HierarchicalNormal",
    "NormalNormal",
    "PolyaUrn",
    "StickBreaking",
    "bayes_rule",
]
