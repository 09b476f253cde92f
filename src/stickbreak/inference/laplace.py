"""Find a posterior's mode, where Laplace's approximation is made, by damped Newton steps."""

from collections.abc import Callable

from stickbreak.numerics.arrays import Array

MOST_HALVINGS = 40


def find_mode(
    log_density: Callable[[Array], float],
    newton_step: Callable[[Array], tuple[Array, float]],
    start: Array,
    *,
    tolerance: float,
    steps: int = 100,
) -> tuple[Array, bool]:
    """The highest point that was reached, and whether it is the mode.

    `newton_step` gives the step from a point, and its product with the gradient there: the squared
    Newton decrement, which is the squared distance to the mode in posterior standard deviations.
    The search ends when that falls below `tolerance`, so `newton_step` was last called at the mode.
    """
    point, value = start, log_density(start)
    for _ in range(steps):
        step, decrement = newton_step(point)
        if decrement < tolerance:
            return point, True
        if (higher := backtrack(log_density, point, value, step)) is None:
            break
        point, value = higher
    return point, False


def backtrack(
    log_density: Callable[[Array], float], point: Array, value: float, step: Array
) -> tuple[Array, float] | None:
    """Halve the step until it rises above `value`. Gives the new point and its value, or None."""
    for _ in range(MOST_HALVINGS):
        trial = point + step
        if (reached := log_density(trial)) > value:
            return trial, reached
        step = step / 2
    return None
