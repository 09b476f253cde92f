"""One Markov chain of the multivariate mixture, on standardised rows."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stickbreak.distributions.fixed import is_scipy
from stickbreak.inference.chains import Trace
from stickbreak.inference.hyperpriors import SCORES, Learnable, at_score, at_scores
from stickbreak.numerics import linalg
from stickbreak.numerics.arrays import Array, Integers
from stickbreak.numerics.jit import kernel
from stickbreak.numerics.sticks import break_sticks
from stickbreak.priors.joint.base import Base, draw_component, update_base
from stickbreak.priors.joint.moves import (
    Allocation,
    add_rows,
    collapsed_sweep,
    gibbs_sweep,
    split_or_merge,
)
from stickbreak.priors.joint.ties import Recount, Repeats
from stickbreak.priors.joint.tiles import normal_logpdfs

MAX_CLUSTERS = 256
MAX_STICKS = 20  # that are broken from a draw's unoccupied weight
STEPS = (2.4, 1.0, 0.4, 0.15)  # of the random walk on a hyperparameter's normal score
MANY_ROWS = 2000
SHORT = 50  # rows a column, below which sweeps with the normals integrated out are worth their cost
# With many rows, a row is visited once in so many sweeps, by its odds of leaving its cluster.
PERIODS = np.array([16, 8, 4, 2, 1])
ODDS = np.array([0.001, 0.01, 0.05, 0.2])


@dataclass(frozen=True)
class StandardPrior:
    """The prior in standardised units."""

    concentration: Learnable
    discount: Learnable
    base: Base
    learns_base: bool
    repeats: Repeats | None = None

    @property
    def learnt(self) -> list[str]:
        """The names of the parameters that the chain draws."""
        process = [name for name in ("concentration", "discount") if is_scipy(getattr(self, name))]
        return [*process, "kappa", "df"] if self.learns_base else process

    @cached_property
    def tables(self) -> Array:
        """The concentration's and the discount's quantiles at `SCORES`."""
        return np.array([at_scores(given, SCORES) for given in (self.concentration, self.discount)])


class JointChain:
    def __init__(self, prior: StandardPrior, rng: np.random.Generator) -> None:
        self.prior, self.rng = prior, rng
        self.base = prior.base._replace(mean=prior.base.mean.copy(), scale=prior.base.scale.copy())
        self._scores = np.zeros(2)  # the concentration's and the discount's normal scores
        self.concentration, self.discount = (at_score(table, 0.0) for table in prior.tables)
        self._schedule: list[Integers] = []
        self._sweeps = 0

    def allocate(self, rows: Array, labels: Integers) -> None:
        """Start from these rows and labels. The next sweep allocates those labelled −1."""
        d, slots = rows.shape[1], min(len(rows), MAX_CLUSTERS)
        moments = np.zeros((slots, d + 1, d + 1))
        add_rows(moments, rows, labels, np.ones(len(rows)), self.base.block)
        normals = np.zeros((slots, d)), np.zeros((slots, d, d)), np.zeros(slots)
        self.allocation = Allocation(rows, labels, moments[:, d, d].copy(), moments, *normals)

    def step(self, attempts: int, split_rate: float = 1.0, visits: Integers | None = None) -> None:
        """Some split or merge attempts, then a Gibbs sweep, then the base."""
        state = self.allocation, self.base, self.concentration, self.discount
        if attempts:
            split_or_merge(*state, attempts, split_rate, self.rng)
        visits = np.arange(len(self.allocation.rows)) if visits is None else visits
        gibbs_sweep(*state, visits, self.rng)
        if self.prior.learns_base:
            _, _, sizes, _, means, whiteners, _ = self.allocation
            kappa, df = update_base(sizes, means, whiteners, self.base, self.rng)
            self.base = self.base._replace(kappa=kappa, df=df)

    def advance(self, draws: int, thin: int, tune: bool) -> Trace:
        """The trace's "mixture" holds a tuple a draw, so that no draw is padded to the widest."""
        mixtures, numbers = np.empty(draws, object), np.empty((5, draws))
        repeats = self.prior.repeats
        recount = Recount(repeats, len(self.allocation.sizes)) if repeats else None
        for t in range(draws):
            for _ in range(thin):
                self._iterate()
            used = np.flatnonzero(self.allocation.sizes)
            self.concentration, self.discount = update_process(
                self._scores, self.prior.tables, self.allocation.sizes[used], self.rng
            )
            allocation, base = self.allocation, self.base
            sizes, *normals = (
                recount.draw(allocation, base, self.concentration, self.discount, self.rng)
                if recount
                else (allocation.sizes[used], allocation.means[used], allocation.whiteners[used])
            )
            mixtures[t] = self._draw_mixture(sizes, *normals)
            numbers[:, t] = len(sizes), self.concentration, self.discount, base.kappa, base.df
        if tune:
            self.plan_visits()
        names = ("clusters", "concentration", "discount", "kappa", "df")
        return {"mixture": mixtures, **dict(zip(names, numbers, strict=True))}

    def log_joint(self) -> tuple[Integers, Array]:
        """The slots in use, and log(size × likelihood) for each of them and each row."""
        rows, _, sizes, _, means, whiteners, log_peaks = self.allocation
        used = np.flatnonzero(sizes)
        log_peaks = log_peaks[used] + np.log(sizes[used])
        return used, normal_logpdfs(rows, means[used], whiteners[used], log_peaks, self.base.block)

    def plan_visits(self) -> None:
        """With many rows, settle which ones each sweep visits.

        Most rows never change cluster, so they can take turns. The posterior is unchanged, since
        the scan schedule is fixed once the warm-up ends.
        """
        if len(self.allocation.rows) > MANY_ROWS:
            _, logs = self.log_joint()
            odds = np.exp(logs - logs.max(axis=0)).sum(axis=0) - 1
            periods = PERIODS[np.searchsorted(ODDS, odds)]
            periods[self.allocation.sizes[self.allocation.labels] < 50] = 1
            turns = np.arange(len(periods)) % periods
            self._schedule = [np.flatnonzero(turns == turn % periods) for turn in range(PERIODS[0])]

    def _iterate(self) -> None:
        """One step, with the moves that suit the table's shape."""
        self._sweeps += 1
        if self._sweeps % 200 == 0:  # shed the moments' rounding error
            self.allocate(self.allocation.rows, self.allocation.labels)
        if self._schedule:
            visits = self._schedule[self._sweeps % len(self._schedule)]
            self.step(attempts=4, split_rate=1 / 16, visits=visits)
            return
        if self._sweeps % 3 == 0 and len(self.allocation.rows) < SHORT * self.base.block:
            collapsed_sweep(self.allocation, self.base, self.concentration, self.discount, self.rng)
        # In dozens of columns a split is slow and seldom accepted.
        self.step(attempts=3, split_rate=min(1, (15 / self.base.block) ** 2))

    def _draw_mixture(
        self, sizes: Array, means: Array, whiteners: Array
    ) -> tuple[Array, Array, Array]:
        """The occupied components with drawn weights, then sticks broken from the weight left."""
        rng, discount, (used, d) = self.rng, self.discount, means.shape
        opening = self.concentration + discount * used
        weights = rng.dirichlet(np.append(sizes - discount, opening))
        tolerance = 0.01 / math.sqrt(sizes.sum())  # a fiftieth of a probability's posterior sd
        _, sticks = break_sticks(
            weights[-1:], np.array([opening]), tolerance, rng, np.array([discount]), MAX_STICKS
        )
        weights = np.append(weights[:-1], sticks)
        means = np.concatenate([means, np.empty((len(weights) - used, d))])
        whiteners = np.concatenate([whiteners, np.zeros((len(weights) - used, d, d))])
        for k in range(used, len(weights)):
            draw_component(np.zeros((d + 1, d + 1)), self.base, means[k], whiteners[k], rng)
        return weights, means, whiteners


@kernel
def log_partition_prior(sizes: Array, concentration: float, discount: float) -> float:
    """The Pitman–Yor process's log probability of a partition into clusters of these sizes."""
    total = math.lgamma(concentration + 1) - math.lgamma(concentration + sizes.sum())
    for k in range(len(sizes)):
        total += math.lgamma(sizes[k] - discount) - math.lgamma(1 - discount)
        if k > 0:
            total += math.log(concentration + k * discount)
    return total


@kernel
def log_process_posterior(scores: Array, tables: Array, sizes: Array) -> float:
    concentration, discount = at_score(tables[0], scores[0]), at_score(tables[1], scores[1])
    if not (concentration > 0 and 0 <= discount < 1):  # beyond REACH, the tables are extrapolated
        return -np.inf
    return log_partition_prior(sizes, concentration, discount) - linalg.dot(scores, scores) / 2


@kernel
def update_process(
    scores: Array, tables: Array, sizes: Array, rng: np.random.Generator
) -> tuple[float, float]:
    """Metropolis steps on the two normal scores, in place. Gives (concentration, discount)."""
    current = log_process_posterior(scores, tables, sizes)
    for k in range(2):
        if tables[k, 0] == tables[k, -1]:  # it is fixed
            continue
        for step in STEPS:
            old = scores[k]
            scores[k] += step * rng.standard_normal()
            proposed = log_process_posterior(scores, tables, sizes)
            if math.log(1 - rng.random()) < proposed - current:
                current = proposed
            else:
                scores[k] = old
    return at_score(tables[0], scores[0]), at_score(tables[1], scores[1])
