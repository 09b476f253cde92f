"""Sweeps over the labels, weights, concentration and order of a Bernstein–Dirichlet mixture.

Weights are kept unnormalised, as h. Every normalising sum in the posterior, the Dirichlet's own
and those of late entry, becomes a rate through 1/s^m ∝ ∫ v^(m−1)·exp(−v·s) dv. Given the labels,
the h_j are then independent gammas.
"""

import math
from typing import NamedTuple

import numpy as np

from stickbreak.inference.hyperpriors import REACH, at_score
from stickbreak.numerics.arrays import Array
from stickbreak.numerics.jit import kernel
from stickbreak.priors.bernstein.basis import Rows, log_likelihood, table
from stickbreak.priors.bernstein.exchange import exchange, log_gamma

FEW = 12  # smaller counts are labelled one by one
SPARSE = 0.3  # a mean Dirichlet parameter below this leaves most components idle
EXCHANGES = 1000  # attempts in one call


class Law(NamedTuple):
    """The prior: w | k, M ~ Dirichlet(M·G((j − 1)/k, j/k])."""

    nodes: Array
    base: Array  # G at the nodes
    log_orders: Array  # log P(k) for k = 0, 1, …
    log_concentrations: Array  # log M by normal score; constant if M is fixed


@kernel
def sweep(
    rows: Rows, law: Law, weights: Array, score: float, sweeps: int, rng: np.random.Generator
) -> tuple[Array, float]:
    """New weights, whose length is the order, and a new score for the concentration."""
    columns = table(rows, len(weights))
    for _ in range(sweeps):
        concentration = np.exp(at_score(law.log_concentrations, score))
        cuts = base_cuts(law, len(weights))
        own, rates = draw_rates(rows, columns, weights, concentration, rng)
        labelled = _label(rows, columns, weights, rng)
        if law.log_concentrations[0] < law.log_concentrations[-1]:
            score, own = _move_concentration(law, cuts, labelled, rates, score, own, rng)
            concentration = np.exp(at_score(law.log_concentrations, score))
        weights, shapes, total = np.empty(len(weights)), np.empty(len(weights)), 0.0
        for j in range(len(weights)):
            shapes[j] = concentration * (cuts[j + 1] - cuts[j])
            weights[j] = rng.standard_gamma(shapes[j] + labelled[j]) / (own + rates[j])
            total += weights[j]
        for j in range(len(weights)):
            weights[j] /= total
        if concentration < SPARSE * len(weights):
            exchange(rows, columns, weights, shapes, EXCHANGES // sweeps, rng)

        # One Dirichlet process gives the weights of every order, so the prior of w cancels.
        jump = int((1 + len(weights) / 3) ** rng.random())
        order = len(weights) + (jump if rng.random() < 0.5 else -jump)
        if 0 < order < len(law.log_orders) and law.log_orders[order] > -np.inf:
            moved = _regroup(weights, cuts, base_cuts(law, order), concentration, rng)
            other = table(rows, order)
            gain = log_likelihood(rows.counts, np.dot(moved, other)) + law.log_orders[order]
            gain -= log_likelihood(rows.counts, np.dot(weights, columns))
            gain += _log_jump(order, jump) - _log_jump(len(weights), jump)
            if gain - law.log_orders[len(weights)] > -rng.standard_exponential():
                weights, columns = moved, other
    return weights, score


@kernel
def base_cuts(law: Law, order: int) -> Array:
    """G(j/order) for j = 0…order."""
    cuts, i = np.empty(order + 1), 0
    for j in range(order + 1):
        while law.nodes[i + 1] < j / order:
            i += 1
        share = (j / order - law.nodes[i]) / (law.nodes[i + 1] - law.nodes[i])
        cuts[j] = law.base[i] + share * (law.base[i + 1] - law.base[i])
    return cuts


@kernel
def draw_rates(
    rows: Rows, columns: Array, weights: Array, concentration: float, rng: np.random.Generator
) -> tuple[float, Array]:
    """The rate that the Dirichlet puts on every h_j, and that which the data put on each."""
    rates = np.zeros(len(weights))
    for m in range(rows.seen, len(rows.counts)):
        visible = 0.0
        for j in range(len(weights)):
            visible += weights[j] * columns[j, m]
        rate = rng.standard_gamma(-rows.counts[m]) / visible
        for j in range(len(weights)):
            rates[j] += rate * columns[j, m]
    return max(rng.standard_gamma(concentration), 1e-100), rates


@kernel
def _label(rows: Rows, columns: Array, weights: Array, rng: np.random.Generator) -> Array:
    """Split each row's count among the components, and return their totals."""
    labelled, below = np.zeros(len(weights)), np.zeros(len(weights) + 1)
    for m in range(rows.seen):
        for j in range(len(weights)):
            below[j + 1] = below[j] + weights[j] * columns[j, m]
        left, j = int(rows.counts[m]), len(weights)
        while left >= FEW and j > 1:
            j -= 1
            taken = rng.binomial(left, 1 - below[j] / below[j + 1])
            labelled[j] += taken
            left -= taken
        for _ in range(left if j > 1 else 0):
            target, low, high = rng.random() * below[j], 0, j
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if below[middle] <= target else (low, middle)
            labelled[low] += 1
        labelled[0] += 0 if j > 1 else left
    return labelled


@kernel
def _move_concentration(
    law: Law,
    cuts: Array,
    labelled: Array,
    rates: Array,
    score: float,
    own: float,
    rng: np.random.Generator,
) -> tuple[float, float]:
    """A Metropolis step with the weights integrated out. The Dirichlet's rate scales with M."""
    moved = score + rng.standard_normal() * 0.1 ** rng.random()
    if abs(moved) >= REACH:
        return score, own
    old = np.exp(at_score(law.log_concentrations, score))
    new = np.exp(at_score(law.log_concentrations, moved))
    scaled = own * new / old
    gain = (score**2 - moved**2) / 2 + new * np.log(scaled) - old * np.log(own)
    for j in range(len(labelled)):
        before, after = old * (cuts[j + 1] - cuts[j]), new * (cuts[j + 1] - cuts[j])
        gain += (before + labelled[j]) * np.log(own + rates[j])
        gain -= (after + labelled[j]) * np.log(scaled + rates[j])
        if labelled[j] > 0:
            gain += math.lgamma(after + labelled[j]) - math.lgamma(after)
            gain -= math.lgamma(before + labelled[j]) - math.lgamma(before)
    return (moved, scaled) if gain > -rng.standard_exponential() else (score, own)


@kernel
def _regroup(
    weights: Array, old: Array, new: Array, concentration: float, rng: np.random.Generator
) -> Array:
    """Draw a Dirichlet process's masses between the new cuts, given those between the old."""
    result, i = np.zeros(len(new) - 1), 0
    for j in range(len(weights)):
        rest, start = weights[j], old[j]
        while i < len(result) - 1 and new[i + 1] < old[j + 1]:
            if new[i + 1] > start:
                left = log_gamma(concentration * (new[i + 1] - start), rng)
                right = log_gamma(concentration * (old[j + 1] - new[i + 1]), rng)
                result[i] += rest / (1 + np.exp(right - left))
                rest, start = rest / (1 + np.exp(left - right)), new[i + 1]
            i += 1
        result[i] += rest
    return result


@kernel
def _log_jump(order: int, jump: int) -> float:
    """The log chance that `sweep` proposes a jump of this size from this order."""
    reach = 1 + order / 3
    return float(np.log(max(np.log(min(jump + 1, reach) / jump), 0.0) / np.log(reach)))
