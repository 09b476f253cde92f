"""Pair plots of a joint posterior."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from numpy.typing import ArrayLike

from stickbreak.numerics.arrays import Array, evenly
from stickbreak.numerics.text import percent
from stickbreak.plots.style import COLORS, INK, MUTED, dress, literal, ribbons
from stickbreak.priors.joint.columns import position
from stickbreak.priors.joint.normal_mixtures import JointMixtures

if TYPE_CHECKING:
    from stickbreak.priors.joint import JointPosterior

SHOWN_COLUMNS, MAX_COLUMNS = 5, 10
SHOWN_ROWS = 3000
MASSES = (0.95, 0.8, 0.5)


def plot_pairs(
    posterior: JointPosterior,
    columns: Sequence[str | int] | None = None,
    *,
    labels: ArrayLike | None = None,
    level: float = 0.95,
    figure: FigureBase | None = None,
) -> Array:
    """Marginal densities on the diagonal, and rows under the predictive's contours below it.

    `columns` are the first five unless given. `labels`, one a row, such as
    `post.clusters().labels`, colour the rows of the first nine. Returns the grid of axes.
    """
    names = posterior.columns
    chosen = [position(c, names) for c in (names[:SHOWN_COLUMNS] if columns is None else columns)]
    if not 2 <= len(set(chosen)) == len(chosen) <= MAX_COLUMNS:
        raise ValueError(f"columns is {columns!r}; choose 2 to {MAX_COLUMNS} different ones.")
    if labels is not None and np.shape(labels) != posterior.counts.shape:
        raise ValueError(f"labels has shape {np.shape(labels)}; give one for each row of the fit.")
    if figure is None:
        from matplotlib import pyplot

        side = min(3.0 + 1.5 * len(chosen), 13)
        figure = pyplot.figure(figsize=(side, side), layout="constrained")
    grid: Array = figure.subplots(len(chosen), len(chosen), sharex="col")

    fitted = np.flatnonzero(posterior.counts)
    shown = np.random.default_rng(0).permutation(fitted)[:SHOWN_ROWS]
    groups, codes = np.unique([0] if labels is None else np.asarray(labels)[shown], False, True)
    few = posterior.draws.take(evenly(len(posterior.draws), 100))
    limits = {j: _limits(posterior.rows[fitted, j]) for j in chosen}
    for (row, column), ax in np.ndenumerate(grid):
        x, y = chosen[column], chosen[row]
        if column > row:
            ax.set_axis_off()
            continue
        if column == row:
            _density(ax, posterior, x, limits[x], level)
        else:
            colours = MUTED if labels is None else np.take([*COLORS, MUTED], codes, mode="clip")
            area = np.clip(2500 / len(shown), 2, 12)
            ax.scatter(*posterior.rows[shown][:, [x, y]].T, area, colours, alpha=0.6, lw=0)
            _contours(ax, few.marginal([x, y]), limits[x], limits[y])
        at_bottom, at_left = row == len(chosen) - 1, column == 0 and row > 0
        dress(ax, xlabel=names[x] if at_bottom else None, ylabel=names[y] if at_left else None)
        ax.set_xlim(limits[x])
        ax.tick_params(labelleft=at_left)
    _key(grid, [] if labels is None else groups[: len(COLORS)].tolist())
    return grid


def _limits(values: Array) -> tuple[float, float]:
    """The data's range with a margin, short of far outliers."""
    low, first, last, high = np.quantile(values, [0, 0.02, 0.98, 1])
    reach = (last - first) or (high - low) or 1.0
    low, high = max(low, first - reach), min(high, last + reach)
    return low - 0.1 * reach, high + 0.1 * reach


def _density(
    ax: Axes, posterior: JointPosterior, column: int, limits: tuple[float, float], level: float
) -> None:
    marginal, x = posterior.marginal(posterior.columns[column]), np.linspace(*limits, 150)
    ribbons(ax, x, marginal.pdf(x), level, color=INK, label="density")
    ax.set_ylim(bottom=0)
    ax.set_yticks([])


def _contours(
    ax: Axes, pair: JointMixtures, across: tuple[float, float], up: tuple[float, float]
) -> None:
    """Outline the smallest regions that hold MASSES of the predictive."""
    points = np.stack(np.meshgrid(np.linspace(*across, 70), np.linspace(*up, 70)), axis=-1)
    log_densities = pair.log_mean_pdf(points.reshape(-1, 2)).reshape(70, 70)
    typical = pair.log_mean_pdf(pair.sample(4000, np.random.default_rng(0)))
    levels = np.quantile(typical, 1 - np.array(MASSES))
    x, y, widths = points[..., 0], points[..., 1], (0.5, 0.8, 1.2)
    ax.contour(x, y, log_densities, levels, colors=INK, linewidths=widths, linestyles="solid")
    ax.set_ylim(up)


def _key(grid: Array, groups: list[object]) -> None:
    """One legend, in the empty corner, in place of the diagonal's own."""
    corner = grid[0, -1]
    for colour, group in zip(COLORS, groups, strict=False):
        corner.scatter([], [], 18, colour, label=literal(f"cluster {group}"))
    masses = ", ".join(map(percent, MASSES[::-1]))
    corner.plot([], [], color=INK, lw=0.8, label=f"regions with {masses} of rows")
    for ax in grid.diagonal():
        ax.get_legend().remove()
    pairs = zip(
        corner.get_legend_handles_labels(), grid[0, 0].get_legend_handles_labels(), strict=True
    )
    handles, texts = (ours + theirs[1:] for ours, theirs in pairs)
    legend = corner.legend(handles, texts, loc="upper right", fontsize="small", frameon=False)
    legend.set_in_layout(False)
