"""Plots that set groups side by side."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from stickbreak.numerics.text import percent
from stickbreak.plots import style
from stickbreak.plots.window import axis_label, view_of
from stickbreak.posterior.estimate import Estimate
from stickbreak.posterior.wording import plain

if TYPE_CHECKING:
    from stickbreak.two_sample import TwoSampleTest

MOST_NAMED = 30
PALE = "#a6cee4"


def plot_estimates(
    estimates: Mapping[Hashable, Estimate[float]],
    name: str,
    *,
    zero: bool = False,
    ax: Axes | None = None,
    level: float = 0.95,
) -> Axes:
    """A row for each group: its median, inside its 50% interval and that of `level`.

    An answer that is beyond the data is pale, and says so. An arrowhead ends a line that runs on.
    """
    if not estimates or any(each.shape for each in estimates.values()):
        raise ValueError("This plot needs one number a group, and a group besides the reference.")
    ax, rows = style.axes(ax), np.arange(len(estimates))
    few = len(rows) <= MOST_NAMED
    if zero:
        ax.axvline(0, color=style.INK, lw=0.8)
    beyond = np.array([each.beyond_data for each in estimates.values()])
    numbers = np.transpose([each.shown(level) for each in estimates.values()])
    view = view_of(numbers, beyond, 0 if zero else None)
    ax.set_xlim(view.low, view.high)
    colors = [PALE if marked else style.COLORS[0] for marked in beyond]
    for share, width in ((level, 1.2), (0.5, 3.5)):
        ends = np.transpose([each.shown(share)[1:] for each in estimates.values()])
        width = width if few else width / 4
        ax.hlines(rows, *np.clip(ends, *view.surroundings), color=colors, lw=width)
        ax.plot([], [], color=style.COLORS[0], lw=width, label=f"{percent(share)} interval")
    medians, lows, highs = numbers
    for runs_on, edge, head in (
        (lows < view.low, view.low, "<"),
        (highs > view.high, view.high, ">"),
    ):
        x = np.full(runs_on.sum(), edge)
        ax.plot(x, rows[runs_on], head, color=style.MUTED, ms=5 if few else 1, clip_on=False)
    ax.plot(
        medians[~beyond], rows[~beyond], "o", color=style.INK, ms=5 if few else 1, label="median"
    )
    if beyond.any():
        ax.plot(medians[beyond], rows[beyond], "o", color=style.MUTED, mfc="w", ms=5 if few else 1)
    for row, each in enumerate(estimates.values()):
        if each.beyond_data and few:
            text, place = each.texts(level)[0], ax.get_yaxis_transform()
            ax.text(
                0.99,
                row - 0.008 * len(rows),
                text,
                transform=place,
                ha="right",
                va="bottom",
                size="small",
            )
    named = slice(None, None, -(-len(rows) // MOST_NAMED))
    ax.set_yticks(rows[named], [style.literal(label) for label in estimates][named])
    ax.set_ylim(len(rows) - 0.5, -0.5)
    unit = next(iter(estimates.values())).unit
    style.date_ticks(ax, unit)
    return style.dress(ax, xlabel=axis_label(name, unit))


def plot_two_sample(
    test: TwoSampleTest,
    *,
    ax: Axes | None = None,
    level: float = 0.95,
    name: str = "value",
    labels: tuple[str, str] = ("x", "y"),
) -> Axes:
    """The ratio of the two distributions, on an axis along which the pooled sample is even."""
    ax, values = style.axes(ax), np.asarray(test.ratio.at)
    edges = np.append(0, np.cumsum(test.pooled_shares))
    low, high = (np.append(end, end[-1]) for end in test.ratio.interval(level))
    ax.axhline(1, color=style.INK, lw=0.8)
    ax.stairs(
        test.ratio.median, edges, baseline=None, color=style.COLORS[0], lw=1.8, label="median"
    )
    label = f"{percent(level)} interval at each point"
    style.fill(ax, edges, (low, high), True, color=style.COLORS[0], alpha=0.28, label=label)
    for region in test.regions:
        first, last = np.searchsorted(values, [region.low, region.high])
        side = "xy".index(region.more)
        color, label = style.COLORS[1 + side], style.literal(f"more of {labels[side]}")
        ax.axvspan(edges[first], edges[last + 1], ymax=0.03, lw=0, color=color, label=label)
    dates = test.unit if test.unit is not None and test.unit.dates else None
    ticks = np.unique(np.searchsorted(edges[1:], np.linspace(0.02, 0.98, 4 if dates else 9)))
    middles = (edges[ticks] + edges[ticks + 1]) / 2
    ax.set_xticks(middles, [plain(value, unit=dates) for value in values[ticks]])
    ax.set(xlim=(0, 1), yscale="log")
    if high.max() < 4 * low.min():
        ax.set_yscale("linear")
    else:
        ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        ax.yaxis.set_minor_formatter(NullFormatter())
    xlabel = f"{axis_label(name, test.unit)}, spaced by the pooled sample's quantiles"
    return style.dress(ax, xlabel=xlabel, ylabel=f"density of {labels[1]} over {labels[0]}'s")
