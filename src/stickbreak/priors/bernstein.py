"""The Bernstein–Dirichlet prior: a random mixture of beta densities."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stickbreak.arrays import Array, Seed
from stickbreak.data import cells
from stickbreak.data.observations import Observations
from stickbreak.data.validation import Support, as_support, check_whole
from stickbreak.distributions.bernstein import BernsteinDensities
from stickbreak.distributions.fixed import Fixed, describe, is_scipy
from stickbreak.distributions.unit import Unit
from stickbreak.distributions.warped import Warped
from stickbreak.model import Fit, Prior
from stickbreak.priors import unit_axis
from stickbreak.priors.learnable import at_scores, check_learnable
from stickbreak.sampling import Sampling, Trace, run_chains

MAX_ORDER = 1000  # binomial coefficients overflow from 1,030 on
LADDER = (4, 6, 8, 11, 16, 23, 32, 45, 64, 90, 128, 181, 256, 362, 512)  # orders set from the data
LEARNS_UP_TO = 2000  # observations; beyond that, moves between orders are rarely accepted
MAX_CELLS = 320
MAX_DRAWS = 100_000
REACH = 1.8  # the default base's normal score at the extreme values


@dataclass(frozen=True, repr=False)
class Bernstein(Prior):
    """f = Σ w_j·BetaPdf(u; j, k − j + 1), j = 1…k, with w ~ Dirichlet(M·G((j − 1)/k, j/k]).

    order          k, or a discrete SciPy distribution for it.
    concentration  M, or a hyperprior. Both are learnt if left out; for more than 2,000
                   observations they are set from the data instead.
    base           G, a SciPy distribution. If it is bounded, u runs evenly over its support.
                   Otherwise u = G(x). If left out, it is uniform on a bounded support and
                   otherwise set from the data.
    support        Bounds to which the base is cut back. A fit fills in its own.
    """

    order: Any = None
    concentration: Any = None
    base: Any = None
    support: Support | None = None

    def __post_init__(self) -> None:
        check_learnable(self.concentration, "concentration")
        unit_axis.check_base(self.base)
        as_support(self.support)
        if self.order is not None:
            _order_chances(self.order)

    def posterior(self, data: Observations, sampling: Sampling) -> Fit:
        from stickbreak.samplers.bernstein_basis import unit_rows
        from stickbreak.samplers.bernstein_chain import BernsteinChain
        from stickbreak.samplers.bernstein_hamiltonian import Slab

        data, placed = unit_axis.place(self, data, reach=REACH, flat=self.order is not None)
        axis = _polynomial_axis(placed)
        rows = unit_rows(cells.reduce(data, min(cells.cell_limit(data.size), MAX_CELLS)), axis)
        slab = functools.lru_cache(64)(functools.partial(Slab, rows))
        prior, notes = replace(self, base=placed.distribution, support=axis.support), ()
        if data.size > LEARNS_UP_TO and self.order is None:
            prior = replace(prior, order=_best_order(lambda k: slab(k).log_evidence, LADDER))
        if data.size > LEARNS_UP_TO and self.concentration is None and not is_scipy(prior.order):
            prior = replace(prior, concentration=float(prior.order))
        prior = prior._with_hyperpriors()
        law = prior._tabulated(placed, axis)

        # Chains start apart where they can travel, and otherwise all at a well-supported order.
        chances = _order_chances(prior.order)
        possible = np.flatnonzero(chances)
        rungs = possible[np.minimum(np.searchsorted(possible, LADDER), len(possible) - 1)]
        first = _best_order(lambda k: slab(k).log_evidence + np.log(chances[k]), np.unique(rungs))

        def start(rng: np.random.Generator) -> BernsteinChain:
            return BernsteinChain(
                rows, law, slab, slab(first).centre / slab(first).centre.sum(), rng
            )

        def batch(trace: Trace) -> BernsteinDensities:
            return BernsteinDensities(trace["weights"], trace["orders"])

        watched = axis.forward(data.quantile(np.linspace(0.1, 0.9, 9)))
        trace, diagnostics = run_chains(
            start,
            lambda trace: batch(trace).pdf(watched),
            sampling,
            warmup=75,
            doublings=4,
            sweeps_per_call=50,
        )
        parameters = {"order": trace["orders"]} if is_scipy(prior.order) else {}
        if is_scipy(prior.concentration):
            parameters["concentration"] = at_scores(prior.concentration, trace["scores"])
        return Fit(
            Warped(batch(trace), axis), prior, parameters, diagnostics=diagnostics, notes=notes
        )

    def draw(self, size: int, *, rng: Seed = None) -> Warped:
        """Draws from the prior. With no base and no support they are on [0, 1]."""
        size, rng = check_whole(size, "size", 1, MAX_DRAWS), np.random.default_rng(rng)
        prior, placed = self._with_hyperpriors(), unit_axis.own_axis(self)
        axis, chances = _polynomial_axis(placed), _order_chances(prior.order)
        orders = rng.choice(len(chances), size, p=chances)
        cuts = np.minimum(np.arange(orders.max() + 1) / orders[:, None], 1)
        shapes = np.diff(placed.forward(axis.inverse(cuts)), axis=1)
        shapes *= at_scores(prior.concentration, rng.standard_normal(size))[:, None]
        with np.errstate(divide="ignore"):  # gammas in logs, since small shapes underflow
            logs = (
                np.log(rng.standard_gamma(shapes + 1)) - rng.exponential(size=shapes.shape) / shapes
            )
        weights = np.exp(logs - logs.max(axis=1, keepdims=True))
        return Warped(BernsteinDensities(weights / weights.sum(axis=1)[:, None], orders), axis)

    def _with_hyperpriors(self) -> Bernstein:
        from scipy import stats

        learnt = stats.lognorm(1.5, scale=10)
        return replace(
            self,
            order=stats.geom(1 / 40) if self.order is None else self.order,
            concentration=learnt if self.concentration is None else self.concentration,
        )

    def _tabulated(self, placed: Unit, axis: Unit) -> Any:
        from stickbreak.samplers.bernstein_gibbs import Law
        from stickbreak.samplers.scores import SCORES

        nodes = np.sin(np.linspace(0, np.pi / 2, 2049)) ** 2
        with np.errstate(divide="ignore"):
            log_orders = np.log(_order_chances(self.order))
        base = nodes if axis is placed else placed.forward(axis.inverse(nodes))
        return Law(nodes, base, log_orders, np.log(at_scores(self.concentration, SCORES)))


def _polynomial_axis(placed: Unit) -> Unit:
    bounded = np.isfinite(Fixed(placed.distribution).support).all()
    return unit_axis.linear(placed.support) if bounded else placed


def _order_chances(order: Any) -> Array:
    """P(k) for k = 0, 1, …, up to the largest that is possible."""
    if not is_scipy(order):
        return np.append(np.zeros(check_whole(order, "order", 1, MAX_ORDER)), 1.0)
    valid = Fixed(order).is_discrete
    chances = np.append(0.0, order.pmf(np.arange(1, MAX_ORDER + 1)) if valid else 0.0)
    if not (valid and chances.sum() > 0.99 * (1 - order.pmf(0)) > 0):
        raise ValueError(
            f"order is {describe(order)}; give a whole number, or a discrete SciPy distribution "
            f"on 1 to {MAX_ORDER:,}, such as geom(0.05)."
        )
    return np.asarray(np.trim_zeros(chances, "b") / chances.sum())


def _best_order(score: Callable[[int], float], orders: Any) -> int:
    """Climb the orders until the score has fallen twice."""
    scores: list[float] = []
    for order in orders:
        scores.append(score(int(order)))
        if len(scores) - np.argmax(scores) > 3:
            break
    return int(orders[np.argmax(scores)])
