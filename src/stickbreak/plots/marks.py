"""The data's layers of a plot: bars, ticks, point masses, and where the data end."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from stickbreak.data.observations import Observations
from stickbreak.numerics.arrays import Array
from stickbreak.numerics.text import percent
from stickbreak.plots.empirical import empirical_cdf
from stickbreak.plots.style import COLORS, INK, MUTED
from stickbreak.plots.window import Window, bar_edges, censored_rows, data_ends, plain, smooth_rows
from stickbreak.posterior.column import Posterior
from stickbreak.posterior.estimate import Estimate

MOST_TICKS = 400


def show_window(ax: Axes, window: Window) -> None:
    if window.log:
        if window.knee:
            ax.set_xscale("asinh", linear_width=window.knee)
        else:
            ax.set_xscale("log")
        ax.set_xticks(window.ticks(7))
        ax.xaxis.set_major_formatter(lambda x, _: plain(x))
        ax.xaxis.set_minor_locator(NullLocator())
    ax.set_xlim(window.low, window.high)


def data_cdf(posterior: Posterior, data: Observations, x: Array) -> Array:
    """The data's own CDF. Late entry hides what came before, so that part is the posterior's."""
    unseen = 0.0 if data.entry is None else posterior.latent.predictive.cdf(data.entry.min())
    return np.asarray(unseen + (1 - unseen) * empirical_cdf(data, x))


def data_steps(posterior: Posterior, window: Window) -> tuple[Array, Array]:
    """The data's own CDF at its corners, as far as the data reach."""
    data = posterior.data
    corners = window.inside(np.union1d(data.lower, data.upper))
    if len(corners) > MOST_TICKS:
        corners = np.union1d(window.even(MOST_TICKS), corners[:: len(corners) // MOST_TICKS])
    first, last = data_ends(data)
    start = first if np.isinf(data.lower).any() else np.nextafter(first, -np.inf)
    x = np.union1d(corners, [start, last])
    x = window.inside(x[(x >= start) & (x <= last)])
    return x, data_cdf(posterior, data, x)


def data_label(data: Observations) -> str:
    if data.is_exact or np.isfinite(data.upper - data.lower).all():
        return "data"
    only_right = (data.points | np.isinf(data.upper)).all()
    return "data (Kaplan–Meier)" if only_right else "data (Turnbull)"


def histogram(ax: Axes, heights: Array, edges: Array) -> None:
    ax.stairs(
        heights, edges, fill=True, zorder=0.4, label="data", fc="#f1ede6", ec="#a79f92", lw=0.7
    )


def bars(ax: Axes, posterior: Posterior, window: Window) -> tuple[Array, Array]:
    """A histogram of the smooth part, with censored rows shared out; gives heights and widths."""
    edges = bar_edges(posterior, window)
    widths = np.diff(window.position(edges))
    share = 1 - sum(mass.mean for mass in posterior.atoms.values())
    heights = share * np.diff(data_cdf(posterior, smooth_rows(posterior), edges)) / widths
    histogram(ax, heights, edges)
    return heights, widths


def ticks(ax: Axes, data: Observations) -> None:
    """A tick for each value, if they are few, and an arrowhead for each censored one."""
    if len(data.counts) > MOST_TICKS:
        return
    below, above = censored_rows(data)
    for x, marker, label in (
        (data.lower[data.points], "|", None),
        (data.lower[above], ">", "right-censored"),
        (data.upper[below], "<", "left-censored"),
    ):
        if len(x):
            ax.plot(
                x,
                np.full(len(x), 0.05 if label else 0.016),
                marker,
                color=MUTED if label else INK,
                ms=3.5 if label else 7,
                mew=0.6,
                mfc="none",
                alpha=0.7,
                transform=ax.get_xaxis_transform(),
                label=label,
            )


def stems(
    ax: Axes, x: Array, masses: Estimate, level: float, *, color: str, label: str, unit: float = 1
) -> None:
    """A dot on a thin stem for each mass, inside its interval; a mass of one is `unit` high."""
    low, high = masses.interval(level)
    few = len(x) <= 15
    ax.vlines(x, 0, unit * masses.mean, color=color, lw=0.8, alpha=0.6)
    ax.plot(x, unit * masses.mean, "o", color=color, ms=5 if few else 2.5, label=label)
    interval = f"its {percent(level)} interval"
    ax.vlines(
        x, unit * low, unit * high, color=color, lw=5 if few else 2, alpha=0.3, label=interval
    )


def point_masses(ax: Axes, posterior: Posterior, level: float, bar_width: float) -> None:
    """Stems with their own scale on the right: as high as their bars would be, if that fits."""
    if posterior.atom_values is None or posterior.atom_masses is None:
        return
    masses = posterior.estimate(posterior.atom_masses)
    full = ax.get_ylim()[1] / masses.interval(level)[1].max()
    unit = np.clip(1 / bar_width, 0.3 * full, 0.95 * full)
    stems(ax, posterior.atom_values, masses, level, color=COLORS[1], label="point mass", unit=unit)
    right = ax.secondary_yaxis("right", functions=(lambda y: y / unit, lambda p: p * unit))
    right.yaxis.set_major_formatter(lambda p, _: percent(p))
    right.set_ylabel("chance of a point mass", color=COLORS[1])
    right.tick_params(colors=COLORS[1], labelsize="small", length=0)
    right.spines["right"].set_visible(False)


def ends(ax: Axes, posterior: Posterior, window: Window) -> None:
    """Mark where the data end, or say how many values lie off the plot."""
    data = posterior.data
    half = 0 if posterior.lattice is None else posterior.lattice.step / 2
    first, last = np.clip(data_ends(data) + np.array([-half, half]), *data.support)
    if data.entry is not None and np.isfinite(data.entry).all():
        first = data.entry.min()  # from here on, that nothing happened is data too
    label: str | None = "data end, the prior takes over"
    for end, bound in zip((first, last), posterior.draws.support, strict=True):
        room = abs(end - bound) > 0.02 * (window.high - window.low) or window.log
        if window.low < end < window.high and end != bound and room:
            ax.axvline(end, color=MUTED, lw=0.9, ls=(0, (1, 2)), label=label)
            label = None
    note_hidden(ax, [data], window)


def note_hidden(ax: Axes, samples: list[Observations], window: Window) -> None:
    values = np.concatenate([rows.values for rows in samples])
    counts = np.concatenate([rows.counts for rows in samples])
    for hidden, farthest, x, side, form in (
        (values < window.low, values.min(), 0, "left", "← {}"),
        (values > window.high, values.max(), 1, "right", "{} →"),
    ):
        if count := counts[hidden].sum():
            text = f"{count:,} more, {'out to' if count > 1 else 'at'} {plain(farthest)}"
            ax.annotate(
                form.format(text),
                (x, 1),
                xycoords="axes fraction",
                ha=side,
                va="bottom",
                size="small",
                color=MUTED,
            )
