"""Change which Bernstein components hold the weight, with the labels summed out.

A small concentration leaves few components in use, and labels are slow to find another such set.
A divided difference on r nearby components keeps the mixture's first r − 2 moments, so the
likelihood hardly changes along it. At each end of that line one weight is zero, and a beta
proposal with the prior's own powers jumps from end to end.
"""

import numpy as np

from stickbreak.numerics.arrays import Array
from stickbreak.numerics.jit import kernel
from stickbreak.priors.bernstein.basis import Rows, log_likelihood

MOST = 6  # components in one move


@kernel
def exchange(
    rows: Rows,
    columns: Array,
    weights: Array,
    shapes: Array,
    attempts: int,
    rng: np.random.Generator,
) -> None:
    """Metropolis steps on `weights`, in place."""
    fitted, trial = np.dot(weights, columns), np.empty(len(rows.counts))
    height, one_value = log_likelihood(rows.counts, fitted), 1 / rows.counts[: rows.seen].sum()
    at, line, moved = np.empty(MOST, np.int64), np.empty(MOST), np.empty(MOST)
    for _ in range(attempts):
        size, stride = 2 + int(rng.random() * (MOST - 1)), 1 + rng.random() * len(weights) ** 0.5
        at[0] = int(rng.random() * len(weights))
        for i in range(1, size):
            at[i] = at[i - 1] + 1 + int(rng.random() * stride)
        if at[size - 1] >= len(weights):
            continue
        low, high, back, ahead = 0, 0, np.inf, np.inf
        for i in range(size):
            product = 1.0
            for other in range(size):
                product *= at[i] - at[other] if other != i else 1
            line[i], room = 1 / product, weights[at[i]] * abs(product)
            if product > 0 and room < back:
                low, back = i, room
            if product < 0 and room < ahead:
                high, ahead = i, room
        length = back + ahead
        if length * min(line[low], -line[high]) < one_value:
            continue  # too short to matter, from anywhere on the line
        if min(shapes[at[low]], shapes[at[high]]) == 0:
            continue
        odds = log_gamma(shapes[at[high]], rng) - log_gamma(shapes[at[low]], rng)
        from_low, to_high, gain = length / (1 + np.exp(odds)), length / (1 + np.exp(-odds)), 0.0
        for i in range(size):
            moved[i] = max(weights[at[i]] + (from_low - back) * line[i], 0.0)
            if i != low and i != high:
                gain += (shapes[at[i]] - 1) * np.log(moved[i] / weights[at[i]])
        moved[low], moved[high] = from_low * line[low], -to_high * line[high]
        for m in range(len(trial)):
            trial[m] = fitted[m]
        for i in range(size):
            change = moved[i] - weights[at[i]]
            for m in range(len(trial)):
                trial[m] += change * columns[at[i], m]
        reached = log_likelihood(rows.counts, trial)
        if gain + reached - height > -rng.standard_exponential():
            fitted, trial, height = trial, fitted, reached
            for i in range(size):
                weights[at[i]] = moved[i]


@kernel
def log_gamma(shape: float, rng: np.random.Generator) -> float:
    """The log of a gamma variate, which itself underflows at small shapes."""
    return float(np.log(rng.standard_gamma(shape + 1)) - rng.standard_exponential() / shape)
