"""One Markov chain of the multivariate mixture, on standardised rows."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from stickbreak.distributions.fixed import is_scipy
from stickbreak.inference.chains import Trace
from stickbreak.inference.hyperpriors import at_scores
from stickbreak.numerics.arrays import Array, Integers
from stickbreak.priors.joint.base_update import update_base
from stickbreak.priors.joint.collapsed import collapsed_sweep
from stickbreak.priors.joint.gibbs import Seating, add_rows, sweep
from stickbreak.priors.joint.recount import Recount
from stickbreak.priors.joint.repeats import Repeats
from stickbreak.priors.joint.split_merge import split_or_merge
from stickbreak.priors.joint.tiles import score_normals
from stickbreak.priors.joint.wishart import Base, draw_component

MAX_CLUSTERS = 256
MAX_UNOCCUPIED = 30  # components that share a draw's unoccupied weight
CANDIDATES = 16
MANY_ROWS = 2000
SHORT = 50  # rows a column, below which sweeps with the normals integrated out are worth their cost
# With many rows, a row is reseated once in so many sweeps, by its odds of leaving its cluster.
PERIODS = np.array([16, 8, 4, 2, 1])
ODDS = np.array([0.001, 0.01, 0.05, 0.2])


@dataclass(frozen=True)
class Model:
    """The prior in standardised units. Concentration and discount are numbers or hyperpriors."""

    concentration: Any
    discount: Any
    base: Base
    learns_base: bool
    repeats: Repeats | None = None

    @property
    def learnt(self) -> list[str]:
        """The names of the parameters that the chain draws."""
        process = [name for name in ("concentration", "discount") if is_scipy(getattr(self, name))]
        return process + ["kappa", "df"] * self.learns_base


class JointChain:
    def __init__(self, model: Model, rng: np.random.Generator) -> None:
        self.model, self.rng = model, rng
        self.base = model.base._replace(mean=model.base.mean.copy(), scale=model.base.scale.copy())
        self._given = (model.concentration, model.discount)
        medians = [at_scores(given, np.zeros(1)).item() for given in self._given]
        self.concentration, self.discount = medians
        self._log_importance = 0.0  # of the current pair; see _candidates
        self._rota: list[Integers] = []
        self._sweeps = 0

    def seat(self, rows: Array, labels: Integers) -> None:
        """Start from these rows and labels. The next sweep seats those labelled −1."""
        d, slots = rows.shape[1], min(len(rows), MAX_CLUSTERS)
        moments = np.zeros((slots, d + 1, d + 1))
        add_rows(moments, rows, labels, np.ones(len(rows)), self.base.block)
        normals = np.zeros((slots, d)), np.zeros((slots, d, d)), np.zeros(slots)
        self.seating = Seating(rows, labels, moments[:, d, d].copy(), moments, *normals)

    def step(self, attempts: int, split_rate: float = 1.0, visits: Integers | None = None) -> None:
        """Some split or merge attempts, then a Gibbs sweep, then the base."""
        state = self.seating, self.base, self.concentration, self.discount
        if attempts:
            split_or_merge(*state, attempts, split_rate, self.rng)
        sweep(*state, np.arange(len(self.seating.rows)) if visits is None else visits, self.rng)
        if self.model.learns_base:
            kappa, df = update_base(self.seating, self.base, self.rng)
            self.base = self.base._replace(kappa=kappa, df=df)

    def advance(self, draws: int, thin: int, tune: bool) -> Trace:
        """The trace's "mixture" holds a tuple a draw, so that no draw is padded to the widest."""
        mixtures, numbers = np.empty(draws, object), np.empty((5, draws))
        repeats = self.model.repeats
        recount = Recount(repeats, len(self.seating.sizes)) if repeats else None
        for t, candidates in enumerate(self._candidates(draws)):
            for _ in range(thin):
                self._iterate()
            used = np.flatnonzero(self.seating.sizes)
            self._update_process(self.seating.sizes[used], candidates)
            seating, base = self.seating, self.base
            sizes, *normals = (
                recount.draw(seating, base, self.concentration, self.discount, self.rng)
                if recount
                else (seating.sizes[used], seating.means[used], seating.whiteners[used])
            )
            mixtures[t] = self._draw_mixture(sizes, *normals)
            numbers[:, t] = len(sizes), self.concentration, self.discount, base.kappa, base.df
        if tune:
            self.plan_visits()
        names = ("clusters", "concentration", "discount", "kappa", "df")
        return {"mixture": mixtures, **dict(zip(names, numbers, strict=True))}

    def scores(self) -> tuple[Integers, Array]:
        """The slots in use, and log(size × likelihood) for each of them and each row."""
        rows, _, sizes, _, means, whiteners, peaks = self.seating
        used = np.flatnonzero(sizes)
        peaks = peaks[used] + np.log(sizes[used])
        return used, score_normals(rows, means[used], whiteners[used], peaks, self.base.block)

    def plan_visits(self) -> None:
        """With many rows, settle which ones each sweep reseats.

        Most rows never change cluster, so they can take turns. The posterior is unchanged, since
        the rota is fixed once the warm-up ends.
        """
        if len(self.seating.rows) > MANY_ROWS:
            _, scores = self.scores()
            odds = np.exp(scores - scores.max(axis=0)).sum(axis=0) - 1
            periods = PERIODS[np.searchsorted(ODDS, odds)]
            periods[self.seating.sizes[self.seating.labels] < 50] = 1
            turns = np.arange(len(periods)) % periods
            self._rota = [np.flatnonzero(turns == turn % periods) for turn in range(PERIODS[0])]

    @property
    def visits(self) -> int:
        """About how many rows a sweep reseats."""
        return len(self._rota[0] if self._rota else self.seating.rows)

    def _iterate(self) -> None:
        """One step, with the moves that suit the table's shape."""
        self._sweeps += 1
        if self._sweeps % 200 == 0:  # shed the moments' rounding error
            self.seat(self.seating.rows, self.seating.labels)
        if self._rota:
            visits = self._rota[self._sweeps % len(self._rota)]
            self.step(attempts=4, split_rate=1 / 16, visits=visits)
            return
        if self._sweeps % 3 == 0 and len(self.seating.rows) < SHORT * self.base.block:
            collapsed_sweep(self.seating, self.base, self.concentration, self.discount, self.rng)
        # In dozens of columns a split is dear and seldom accepted.
        self.step(attempts=3, split_rate=min(1, (15 / self.base.block) ** 2))

    def _candidates(self, draws: int) -> Array:
        """(draws, 3, CANDIDATES): concentrations, discounts, and their log importance weights.

        They come from the hyperpriors, with normal scores stretched twofold to reach the tails.
        """
        result = np.zeros((draws, 3, CANDIDATES))
        for k, given in enumerate(self._given):
            scores = np.clip(2 * self.rng.standard_normal((draws, CANDIDATES)), -8, 8)
            result[:, k] = at_scores(given, scores.ravel()).reshape(scores.shape)
            result[:, 2] -= 3 / 8 * scores**2 * is_scipy(given)
        result[:, 1] = np.minimum(result[:, 1], 1 - 1e-9)
        return result

    def _update_process(self, sizes: Array, candidates: Array) -> None:
        """Choose among the candidates and the current pair, by the partition's probability."""
        if not candidates[2].any():
            return
        candidates[:, 0] = self.concentration, self.discount, self._log_importance
        concentration, discount, log_importance = candidates
        openings = concentration + discount * np.arange(1, len(sizes))[:, None]
        scores = log_importance + np.log(openings).sum(axis=0)
        scores += special.gammaln(concentration + 1) - special.gammaln(concentration + sizes.sum())
        scores += special.gammaln(sizes[:, None] - discount).sum(axis=0)
        scores -= len(sizes) * special.gammaln(1 - discount)
        chosen = np.argmax(scores + self.rng.gumbel(size=CANDIDATES))
        self.concentration, self.discount, self._log_importance = candidates[:, chosen].tolist()

    def _draw_mixture(
        self, sizes: Array, means: Array, whiteners: Array
    ) -> tuple[Array, Array, Array]:
        """The occupied components with drawn weights, then sticks broken from the weight left."""
        rng, discount, (used, d) = self.rng, self.discount, means.shape
        opening = self.concentration + discount * used
        *weights, left = rng.dirichlet([*(sizes - discount), opening])
        for j in range(1, MAX_UNOCCUPIED):
            if left < 0.01 / math.sqrt(sizes.sum()):  # a fiftieth of a probability's posterior sd
                break
            weights.append(left * rng.beta(1 - discount, opening + j * discount))
            left -= weights[-1]
        weights.append(left)
        means = np.concatenate([means, np.empty((len(weights) - used, d))])
        whiteners = np.concatenate([whiteners, np.zeros((len(weights) - used, d, d))])
        for k in range(used, len(weights)):
            draw_component(np.zeros((d + 1, d + 1)), self.base, means[k], whiteners[k], rng)
        return np.array(weights), means, whiteners
