"""Hamiltonian moves on `tree_target`, with the curvature at the mode as their metric.

Imputing wide rows pins each split far more tightly than the rows themselves do, so Gibbs steps
crawl. These moves see only what the rows tell.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from stickbreak.numerics.arrays import Array
from stickbreak.numerics.jit import kernel
from stickbreak.priors.trees.target import Target, gradient, log_density

COUPLED = 128  # splits, from the root down, whose correlations the metric holds
EM_STEPS, NEWTON_STEPS = 12, 30
NUDGE, CLOSE = 1e-5, 0.05  # in logits; in squared standard deviations
MOST_LEAPS = 16


class Information(NamedTuple):
    """What the rows tell of the logits. The metric adds the prior's ab/(a + b) to it."""

    coupled: Array  # a matrix, for the first splits
    single: Array  # for each split, an upper bound


def laplace(target: Target, shapes: Array) -> tuple[Array, Information]:
    """The mode, and the information there."""
    smooth = target._replace(laws=target.laws._replace(tables=np.full(len(shapes), -1)))
    logits, total = np.log(shapes[:, 0] / shapes[:, 1]), shapes.sum(axis=1)
    prior, size = shapes.prod(axis=1) / total, min(len(shapes), COUPLED)

    def own_curvature() -> Array:
        return np.asarray(total * special.expit(logits) * special.expit(-logits))

    for _ in range(EM_STEPS):
        slopes, curvatures = gradient(target, shapes, logits)
        logits += np.clip(slopes / (curvatures + own_curvature() + 1e-300), -1, 1)
    height = log_density(target, shapes, logits)
    for _ in range(NEWTON_STEPS):
        slopes, curvatures = gradient(target, shapes, logits)
        single = np.maximum(curvatures + own_curvature() - prior, 0)
        hessian = _hessian(smooth, logits, size) + np.diag((own_curvature() - prior)[:size])
        scales = np.sqrt(single + prior)[:size]
        values, axes = np.linalg.eigh(np.nan_to_num(hessian / scales / scales[:, None]))
        axes *= scales[:, None]
        coupled = (axes * np.clip(abs(values), 1e-9, 2)) @ axes.T
        step = slopes / (single + prior)
        factor = linalg.cho_factor(coupled + np.diag(prior[:size]))
        step[:size] = linalg.cho_solve(factor, np.nan_to_num(slopes[:size]))
        if not step @ slopes > CLOSE:
            break
        for length in 0.5 ** np.arange(12):
            trial = logits + np.clip(length * step, -2, 2)
            if (reached := log_density(target, shapes, trial)) > height:
                break
        else:
            break
        logits, height = trial, reached
    return logits, Information(coupled, single)


def _hessian(target: Target, logits: Array, size: int) -> Array:
    """Of minus the log likelihood, by differences."""
    flat, points = np.zeros((len(logits), 2)), logits + NUDGE * np.eye(size + 1, len(logits))
    points[-1] = logits
    slopes = np.array([gradient(target, flat, point)[0][:size] for point in points])
    differences = (slopes[-1] - slopes[:-1]) / NUDGE
    return np.asarray((differences + differences.T) / 2)


@kernel
def metric_root(information: Information, shapes: Array) -> tuple[Array, Array]:
    """Cholesky's factor: its coupled part off the diagonal, mirrored, and 1 / its diagonal."""
    root, inverses = information.coupled.copy(), np.empty(len(shapes))
    size = len(root)
    for i in range(len(shapes)):
        prior = shapes[i, 0] * shapes[i, 1] / (shapes[i, 0] + shapes[i, 1])
        own = root[i, i] if i < size else information.single[i]
        inverses[i] = 1 / np.sqrt(max(own, 0) + prior + 1e-300)
        for j in range(i + 1, size):
            root[i, j] = root[j, i] = root[i, j] * inverses[i]
        for j in range(i + 1, size):
            _subtract(root[j, j:], root[i, j], root[i, j:])
    return root, inverses


@kernel
def _subtract(values: Array, factor: float, others: Array) -> None:
    for k in range(len(values)):
        values[k] -= factor * others[k]


@kernel
def _solve(root: Array, inverses: Array, values: Array, transposed: bool) -> Array:
    size, solved = len(root), values.copy()
    for k in range(len(values)):
        i = len(values) - 1 - k if transposed else k
        solved[i] *= inverses[i]
        if i < size:
            start, stop = (0, i) if transposed else (i + 1, size)
            factor = solved[i]
            for j in range(np.uint64(start), np.uint64(stop)):
                solved[j] -= factor * root[i, j]
    return solved


@kernel
def trajectory(
    target: Target,
    shapes: Array,
    logits: Array,
    height: float,
    metric: tuple[Array, Array],
    step: float,
    rng: np.random.Generator,
) -> tuple[float, float]:
    """Move `logits`, whose log density is `height`. Gives the new one, and the move's chance."""
    (root, inverses), size = metric, len(logits)
    step *= 0.6 + 0.6 * rng.random()
    leaps = min(MOST_LEAPS, int(1.5 / step + rng.random()) or 1)
    trial, momentum, gain = logits.copy(), np.empty(size), -height
    for i in range(size):
        momentum[i] = rng.standard_normal()
        gain += momentum[i] ** 2 / 2
    for leap in range(leaps + 1):
        force = _solve(root, inverses, gradient(target, shapes, trial)[0], False)
        _subtract(momentum, -step if 0 < leap < leaps else -step / 2, force)
        if leap < leaps:
            _subtract(trial, -step, _solve(root, inverses, momentum, True))
    reached = log_density(target, shapes, trial)
    for i in range(size):
        gain -= momentum[i] ** 2 / 2
    chance = np.exp(min(gain + reached, 0)) if np.isfinite(gain + reached) else 0.0
    if rng.random() >= chance:
        return height, chance
    for i in range(size):
        logits[i] = trial[i]
    return reached, chance
