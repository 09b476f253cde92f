"""Quantiles from distribution functions, for many draws and probabilities at once."""

import numpy as np

from stickbreak.numerics.arrays import Array, count_below
from stickbreak.numerics.quadrature import Curve

_MAGNITUDE = np.int64(2**63 - 1)


def _ordinal(bits: Array) -> Array:
    """Map a float's bits to an integer with the same order, and back."""
    return np.asarray(bits ^ ((bits >> 63) & _MAGNITUDE))


def between(low: Array, high: Array) -> Array:
    """The float with as many floats below it as above it: halving this way needs no scale."""
    a, b = _ordinal(low.view(np.int64)), _ordinal(high.view(np.int64))
    return _ordinal((a >> 1) + (b >> 1) + (a & b & 1)).view(float)


def bisect(
    cdf: Curve, p: Array, draws: int, support: tuple[float, float], steps: int = 64
) -> Array:
    """The smallest x with cdf(x) ≥ p. Sixty-four steps find it exactly, at jumps too."""
    shape = (draws, p.shape[1])
    low = np.full(shape, np.nextafter(support[0], -np.inf))
    high = np.full(shape, support[1], float)
    with np.errstate(over="ignore", invalid="ignore"):  # trial points reach 1e308
        for _ in range(steps):
            middle = between(low, high)
            reached = cdf(middle) >= p
            low, high = np.where(reached, low, middle), np.where(reached, middle, high)
    return high


def newton(cdf: Curve, pdf: Curve, p: Array, grid: Array, support: tuple[float, float]) -> Array:
    """Newton's method from a bracket on `grid`, halving the bracket where a step leaves it."""
    grid = np.concatenate([support[:1], grid, support[1:]])
    table = cdf(grid)
    table[:, 0], table[:, -1] = 0, 1
    cell = count_below(table[:, 1:-1], p)
    low, high = grid[cell], grid[cell + 1]
    start, stop = (np.take_along_axis(table, cell + k, axis=1) for k in (0, 1))
    tolerance = 1e-12 * np.minimum(p, 1 - p) + 1e-15 * p
    with np.errstate(all="ignore"):  # a step that isn't finite is replaced below
        x = trial = low + (high - low) * (p - start) / (stop - start)
        done = np.zeros(cell.shape, bool)
        for step in range(120):
            middle = between(low, high)
            stalled = step > 8 and step % 2 == 0
            inside = (trial > low) & (trial < high) & (not stalled)
            x = np.where(done, x, np.where(inside, trial, middle))
            excess = cdf(x) - p
            trial = x - excess / pdf(x)
            done |= (abs(excess) <= tolerance) | (middle == low)
            done |= abs(trial - x) <= 2 * abs(np.spacing(x))
            if done.all():
                break
            low, high = np.where(excess < 0, x, low), np.where(excess < 0, high, x)
    return np.asarray(x)
