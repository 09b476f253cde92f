"""The data as the mixture sampler reads them, and their likelihood under any kernel."""

import numpy as np

from stickbreak.arrays import Array
from stickbreak.data.cells import Cells
from stickbreak.data.validation import WHOLE_LINE, Support
from stickbreak.distributions.warps import Affine
from stickbreak.priors.mixture.kernels import Kernel
from stickbreak.samplers.mixture.state import FAR, ROW, Rows

FLOOR = 1e-130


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
    steps = places.reshape(2, -1) - np.arange(rows.shape[1] - first) - [[0], [1]]
    run = int(np.cumprod(np.all(steps == steps[:1, :1], axis=0)).sum())
    return Rows(table, rows[2], np.append(limits[0, :first], ends), first, run, len(order), size)


class Tabulator:
    """Each row's likelihood under one component, given on the standard axis."""

    def __init__(self, kernel: Kernel, rows: Rows, axis: Affine) -> None:
        self.kernel, self.axis = kernel, axis
        points = axis.inverse(rows.points)
        self.values, self.ends = points[: rows.exact], points[rows.exact :]
        self.lower, self.upper = (
            rows.table[end][rows.exact :].copy() for end in ("lower", "upper")
        )

    def __call__(self, standard_location: float, standard_scale: float) -> Array:
        location = self.axis.inverse(np.array(standard_location))
        scale = np.array(standard_scale * self.axis.scale)
        with np.errstate(all="ignore"):  # proposals can be absurd; NaN rejects them
            densities = np.exp(self.kernel.logpdf(self.values, location, scale)) * self.axis.scale
            if not len(self.ends):
                return densities + FLOOR
            middle = self.ends.searchsorted(location)
            below = self.kernel.cdf(self.ends[:middle], location, scale)
            tails = np.concatenate([below, -self.kernel.sf(self.ends[middle:], location, scale)])
            straddles = (self.lower < middle) & (middle <= self.upper)
            masses = abs(tails[self.upper] - tails[self.lower] + straddles)
        return np.concatenate([densities, masses]) + FLOOR
