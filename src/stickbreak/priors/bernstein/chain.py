"""A Markov chain for the Bernstein–Dirichlet posterior."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stickbreak.inference.hyperpriors import at_score
from stickbreak.numerics.arrays import Array
from stickbreak.priors.bernstein.basis import Rows
from stickbreak.priors.bernstein.gibbs import Law, base_cuts, draw_rates, sweep
from stickbreak.priors.bernstein.hamiltonian import Slab

SWEEPS = 10  # a draw
LABELS_MIX_UP_TO = 500  # observations
ACCEPTANCE = 0.85


@dataclass
class BernsteinChain:
    """Gibbs sweeps, and for large samples Hamiltonian paths with the labels summed out."""

    rows: Rows
    law: Law
    slab: Callable[[int], Slab]  # by order
    weights: Array
    rng: np.random.Generator
    score: float = 0.0
    step: float = 0.2
    tuned: int = 0

    def advance(self, draws: int, thin: int, tune: bool) -> dict[str, Array]:
        kept = np.zeros((draws, len(self.law.log_orders) - 1))
        orders, scores = np.empty(draws, np.int64), np.empty(draws)
        large = self.rows.counts[: self.rows.seen].sum() > LABELS_MIX_UP_TO
        sweeps = SWEEPS if not large else 0 if self._has_only_walls() else 1
        shapes = self._shapes()
        for i in range(draws):
            for _ in range(thin):
                if sweeps:
                    state = sweep(self.rows, self.law, self.weights, self.score, sweeps, self.rng)
                    self.weights, self.score = state
                    shapes = self._shapes() if large else shapes
                if large:
                    self.glide(shapes, tune)
            kept[i, : len(self.weights)] = self.weights
            orders[i], scores[i] = len(self.weights), self.score
        return {"weights": kept[:, : orders.max()], "orders": orders, "scores": scores}

    def glide(self, shapes: Array, tune: bool) -> None:
        """One Hamiltonian path."""
        slab = self.slab(len(self.weights))
        concentration = float(np.exp(at_score(self.law.log_concentrations, self.score)))
        own, rates = draw_rates(self.rows, slab.columns, self.weights, concentration, self.rng)
        unit = own + rates.max()
        h, chance = slab.move(
            self.weights * unit, shapes, (own + rates) / unit, self.step, self.rng
        )
        self.weights = h / h.sum()
        if tune:
            self.tuned += 1
            self.step = min(self.step * np.exp((chance - ACCEPTANCE) / self.tuned**0.5), 1.0)

    def _shapes(self) -> Array:
        concentration = np.exp(at_score(self.law.log_concentrations, self.score))
        shapes: Array = concentration * np.diff(base_cuts(self.law, len(self.weights)))
        return np.round(shapes, 12)  # so that a flat Dirichlet has no poles

    def _has_only_walls(self) -> bool:
        """Then the paths need no help: no pole traps a weight, and nothing else is learnt."""
        fixed = np.isfinite(self.law.log_orders).sum() == 1
        return bool(
            fixed and np.ptp(self.law.log_concentrations) == 0 and self._shapes().min() >= 1
        )
