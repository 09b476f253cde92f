"""A posterior's curves, with both kinds of band, over its data."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from itertools import cycle
from typing import Any, TypedDict

import numpy as np
from matplotlib.axes import Axes

from stickbreak.data.validation import Support, check_choice, check_level
from stickbreak.numerics.arrays import Array
from stickbreak.numerics.text import percent
from stickbreak.plots import marks, predictive, style
from stickbreak.plots.curves import CURVES, Curve, default_kind, discrete_masses
from stickbreak.plots.window import Window, window_for
from stickbreak.posterior.column import Posterior
from stickbreak.posterior.estimate import Estimate

Painter = Callable[[Axes, Posterior, Window, float], str]  # returns the label of the y axis


class PlotOptions(TypedDict, total=False):
    """The options of `plot` and `overlay`."""

    ax: Axes | None
    level: float
    name: str
    limits: Support | None
    scale: str | None


def plot(
    posterior: Posterior,
    kind: str | None = None,
    *,
    ax: Axes | None = None,
    level: float = 0.95,
    name: str = "value",
    limits: Support | None = None,
    scale: str | None = None,
) -> Axes:
    """Plot one of `KINDS`; by default the density, or what a discrete posterior has instead.

    `name` labels the x axis. Its `limits` and `scale` ("linear" or "log") are chosen from the data
    unless given: skewed positive data get a log axis, and far outliers are counted in a corner.
    """
    kind = kind or default_kind(posterior)
    check_choice(kind, "kind", KINDS)
    check_level(level)
    window = window_for([posterior], limits, scale)
    ax = style.axes(ax)
    marks.show_window(ax, window)
    ylabel = KINDS[kind](ax, posterior, window, level)
    marks.ends(ax, posterior, window)
    return style.dress(ax, xlabel=name, ylabel=ylabel)


def overlay(
    posteriors: Mapping[Any, Posterior],
    kind: str | None = None,
    *,
    ax: Axes | None = None,
    level: float = 0.95,
    name: str = "value",
    limits: Support | None = None,
    scale: str | None = None,
) -> Axes:
    """The same curve of several groups or priors, each inside its pointwise interval."""
    if not posteriors:
        raise ValueError("There are no posteriors to plot.")
    members = list(posteriors.values())
    # A density would leave out point masses, in which groups may differ most.
    smooth = all(member.has_density and not member.atoms for member in members)
    censored = any(np.isinf(member.data.upper).any() for member in members)
    kind = kind or ("survival" if censored else "density" if smooth else "cdf")
    check_choice(kind, "kind", CURVES)
    check_level(level)
    window = window_for(members, limits, scale)
    curves = [CURVES[kind](member, window) for member in members]
    ax = style.axes(ax)
    marks.show_window(ax, window)
    few, named = len(members) <= 6, len(members) <= 2 * len(style.COLORS)
    for k, (label, curve, color) in enumerate(zip(posteriors, curves, cycle(style.COLORS))):
        ax.plot(
            curve.x,
            curve.centre,
            color=color,
            lw=1.8 if few else 1.1,
            ls="--" if named and k >= len(style.COLORS) else "-",
            drawstyle="steps-post" if curve.steps else "default",
            label=style.literal(label) if named else None,
        )
        if few:
            ends = curve.estimate.interval(level)
            style.fill(ax, curve.x, ends, curve.steps, color=color, alpha=0.16)
    if few:
        label = f"{percent(level)} interval at each point"
        ax.fill_between([], [], color=style.MUTED, alpha=0.2, lw=0, label=label)
    _set_height(ax, 1 if kind in ("cdf", "survival") else max(c.top(level) for c in curves))
    marks.note_hidden(ax, list({id(m.data): m.data for m in members}.values()), window)
    return style.dress(ax, xlabel=name, ylabel=curves[0].label)


def plot_curve(
    x: Any,
    estimate: Estimate,
    *,
    ax: Axes | None = None,
    level: float = 0.95,
    xlabel: str | None = None,
    ylabel: str | None = None,
    reference: float | None = None,
) -> Axes:
    """Any curve, such as a shift function, with a line across it at the height `reference`."""
    ax = style.axes(ax)
    if reference is not None:
        ax.axhline(reference, color=style.INK, lw=0.8)
    style.ribbons(ax, np.asarray(x), estimate, level, label="median", centre=estimate.median)
    ax.margins(x=0)
    return style.dress(ax, xlabel=xlabel, ylabel=ylabel)


def _density(ax: Axes, posterior: Posterior, window: Window, level: float) -> str:
    if (discrete := discrete_masses(posterior, window)) is not None:
        return _masses(ax, posterior, *discrete, level)
    curve = _draw(ax, CURVES["density"](posterior, window), level)
    heights, widths = marks.bars(ax, posterior, window)
    top = curve.top(level)
    _set_height(ax, np.clip(heights.max(initial=0), top, 1.5 * top))
    marks.ticks(ax, posterior.data)
    marks.point_masses(ax, posterior, level, float(np.median(widths)) if len(widths) else 1)
    return curve.label


def _masses(ax: Axes, posterior: Posterior, x: Array, masses: Estimate, level: float) -> str:
    marks.stems(ax, x, masses, level, color=style.COLORS[0], label="posterior mean")
    below, upto = (marks.data_cdf(posterior, posterior.data, at) for at in (_before(x), x))
    ax.plot(x, upto - below, "_", color=style.INK, ms=14 if len(x) <= 15 else 6, label="data")
    if len(x) <= 12:
        ax.set_xticks(x)
    ax.set_ylim(bottom=0)
    return "chance"


def _cumulative(kind: str) -> Painter:
    def paint(ax: Axes, posterior: Posterior, window: Window, level: float) -> str:
        curve, data = _draw(ax, CURVES[kind](posterior, window), level), posterior.data
        x, own = marks.data_steps(posterior, window)
        drawstyle = "steps-post" if data.points.any() else "default"
        own = own if kind == "cdf" else 1 - own
        ax.plot(x, own, color=style.INK, lw=0.8, drawstyle=drawstyle, label=marks.data_label(data))
        _set_height(ax, 1)
        marks.ticks(ax, data)
        return curve.label

    return paint


def _hazard(ax: Axes, posterior: Posterior, window: Window, level: float) -> str:
    curve = _draw(ax, CURVES["hazard"](posterior, window), level, "posterior median")
    _set_height(ax, curve.top(level))
    marks.ticks(ax, posterior.data)
    return curve.label


def _draw(ax: Axes, curve: Curve, level: float, label: str = "posterior mean") -> Curve:
    style.ribbons(
        ax, curve.x, curve.estimate, level, label=label, centre=curve.centre, steps=curve.steps
    )
    return curve


def _set_height(ax: Axes, top: float) -> None:
    ax.set_ylim(0, 1.06 * top or 1)


def _before(x: Array) -> Array:
    return np.nextafter(x, -np.inf)


KINDS: dict[str, Painter] = {
    "density": _density,
    "cdf": _cumulative("cdf"),
    "survival": _cumulative("survival"),
    "hazard": _hazard,
    "check": predictive.check,
    "predictive": predictive.replicates,
}
