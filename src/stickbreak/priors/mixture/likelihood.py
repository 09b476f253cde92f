"""The data as the mixture sampler reads them, and their likelihood under any kernel."""

from collections.abc import Callable

import numpy as np

from stickbreak.data.cells import Cells
from stickbreak.data.validation import WHOLE_LINE, Support
from stickbreak.distributions.warps import Affine
from stickbreak.numerics.arrays import Array
from stickbreak.priors.mixture.kernels import Kernel
from stickbreak.priors.mixture.state import FAR, ROW, Rows


def lay_out(cells: Cells, support: Support, axis: Affine) -> Rows:
    """Rows on the sampler's standard axis. Draws are taken to be conditioned on `support`."""
    exact, size = cells.lower == cells.upper, int(cells.counts.sum())
    starts, watched = cells.entries, cells.entry_counts
    if support != WHOLE_LINE and watched.sum() < size:
        starts, watched = np.append(starts, support[0]), np.append(watched, size - watched.sum())
    windows = np.array([starts, np.full(len(starts), support[1]), -watched])
    if len(starts):
        windows = np.column_stack([windows, [-np.inf, np.inf, watched.sum()]])

    # Intervals that join end to end are quicker to work out, so the longest run of them leads.
    runs = np.cumsum(np.append(True, cells.lower[1:] != cells.upper[:-1]) | cells.wide)
    in_run = ~exact & (runs == np.bincount(runs, ~exact).argmax())
    order, first = np.lexsort([~in_run, ~exact]), int(exact.sum())
    rows = np.hstack([np.array([cells.lower, cells.upper, cells.counts])[:, order], windows])
    limits = np.clip(axis.forward(rows[:2]), -FAR, FAR)
    ends, places = np.unique(limits[:, first:], return_inverse=True)
    table = np.zeros(rows.shape[1], ROW)
    table["lower"][first:], table["upper"][first:] = places.reshape(2, -1)
    edges = np.where(np.isfinite(windows[0]), windows[0], windows[1])
    centres = axis.forward(np.concatenate([cells.mean[order], edges]))
    table["centre"] = np.where(np.isfinite(centres), centres, 0)
    distinct = np.unique(centres[: len(order)])
    spacing = np.gradient(distinct) if len(distinct) > 1 else np.ones(1)
    table["width"] = np.interp(table["centre"], distinct, spacing)
    table["variance"] = np.where(rows[2] > 0, np.diff(limits, axis=0)[0] ** 2 / 12, FAR)
    steps = places.reshape(2, -1) - np.arange(rows.shape[1] - first) - [[0], [1]]
    run = int(np.cumprod(np.all(steps == steps[:1, :1], axis=0)).sum())
    return Rows(table, rows[2], np.append(limits[0, :first], ends), first, run, len(order), size)


def curves(kernel: Kernel, rows: Rows, axis: Affine) -> Callable[[float, float], Array]:
    """A kernel's densities and tails as the sampler's callback gives them, on the standard axis."""
    values, ends = np.split(axis.inverse(rows.points), [rows.exact])
    standard_ends = rows.points[rows.exact :]

    def evaluate(location: float, scale: float) -> Array:
        middle, parts = standard_ends.searchsorted(location), []
        shape = axis.inverse(np.array(location)), np.array(scale * axis.scale)
        with np.errstate(all="ignore"):  # proposals can be absurd; NaN rejects them
            if len(values):
                parts += [np.exp(kernel.logpdf(values, *shape)) * axis.scale]
            if len(ends):
                parts += [kernel.cdf(ends[:middle], *shape), -kernel.sf(ends[middle:], *shape)]
        return np.concatenate(parts)

    return evaluate
