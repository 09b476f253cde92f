"""The look that all plots share. It is set on each axes, so the user's rcParams stay untouched."""

from typing import TYPE_CHECKING

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stickbreak.arrays import Array

if TYPE_CHECKING:
    from stickbreak.estimate import Estimate

# Okabe and Ito's colours, which colour-blind readers can tell apart, then three of Paul Tol's.
COLORS = (
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#882255",
    "#999933",
)  # fmt: skip
INK = "#22272e"
MUTED = "#6a737d"
FAINT = "#e3e6ea"
SIZE = (7.2, 4.2)


def figure(width: float = SIZE[0], height: float = SIZE[1]) -> Figure:
    """A figure that pyplot doesn't know of: quick to import, safe in threads, never shown."""
    return Figure(figsize=(width, height), dpi=150, layout="constrained")


def axes(ax: Axes | None) -> Axes:
    """`ax`, or new axes that a notebook and `pyplot.show()` will display."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.figure(figsize=SIZE, layout="constrained").subplots()


def literal(text: object) -> str:
    """`text` as Matplotlib must get it to show it as it is, with no mathtext."""
    shown = "".join(letter if letter.isprintable() else " " for letter in str(text))
    # A legend leaves out labels that start with "_"; a zero-width space in front prevents that.
    return ("\u200b" if shown.startswith("_") else "") + shown.replace("$", r"\$")


def percent(level: float) -> str:
    return f"{100 * level:g}%"


def ribbons(
    ax: Axes,
    x: Array,
    estimate: "Estimate",
    level: float = 0.95,
    *,
    color: str = COLORS[0],
    label: str = "posterior mean",
    centre: Array | None = None,
) -> None:
    """A curve (the mean, unless `centre` is given) inside its two kinds of band."""
    ax.plot(
        x, estimate.mean if centre is None else centre, color=color, lw=1.8, label=literal(label)
    )
    for (low, high), alpha, kind in (
        (estimate.interval(level), 0.26, "interval at each point"),
        (estimate.band(level), 0.12, "band for the whole curve"),
    ):
        ax.fill_between(
            x, low, high, color=color, alpha=alpha, lw=0, label=f"{percent(level)} {kind}"
        )


def dress(
    ax: Axes, *, xlabel: str | None = None, ylabel: str | None = None, title: str | None = None
) -> Axes:
    """Finish a plot: labels as plain text, quiet spines and grid, a legend if it has entries."""
    if xlabel is not None:
        ax.set_xlabel(literal(xlabel), color=INK)
    if ylabel is not None:
        ax.set_ylabel(literal(ylabel), color=INK)
    if title is not None:
        ax.set_title(literal(title), color=INK, loc="left", fontsize="medium", weight="bold")
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.spines["bottom"].set_color(MUTED)
    ax.tick_params(which="both", colors=MUTED, labelsize="small")
    ax.tick_params(axis="y", which="both", length=0)
    ax.grid(axis="y", color=FAINT, lw=0.7)
    ax.set_axisbelow(True)
    if ax.get_legend_handles_labels()[0]:
        ax.legend(fontsize="small", labelcolor=INK, edgecolor="none", framealpha=0.75)
    return ax
