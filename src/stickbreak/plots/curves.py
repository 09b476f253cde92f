"""A posterior's curves across a window, ready for any kind of drawing."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stickbreak.data.validation import POSITIVE
from stickbreak.numerics.arrays import Array
from stickbreak.plots.window import Window, curve_points, smooth_rows
from stickbreak.posterior.column import Posterior
from stickbreak.posterior.estimate import Estimate

MOST_STEPS = 300  # finer stairs than this look like a line
MOST_STEMS = 100


@dataclass(frozen=True)
class Curve:
    x: Array
    estimate: Estimate
    centre: Array
    label: str
    peak: float  # of the centre, leaving out poles and where the data have run out
    steps: bool = False

    def top(self, level: float) -> float:
        """How high to show: the interval and some room, unless that would flatten the curve."""
        highest = np.fmax.reduce(self.estimate.interval(level)[1], initial=0)
        return float(np.fmin(1.12 * highest, 1.8 * self.peak))


def default_kind(posterior: Posterior) -> str:
    data = posterior.data
    if posterior.has_density or _few_values(posterior):
        return "density"
    return "survival" if np.isinf(data.upper).any() else "cdf"


def density(posterior: Posterior, window: Window) -> Curve:
    x = _density_points(posterior, window)
    curve = posterior.pdf(x)
    if window.log:
        curve = Estimate(curve.draws * window.stretch(x), posterior.origin, limits=POSITIVE)
    position = window.position(x)
    # A density may have a pole on a bound, so the nearest hundredth of the window doesn't count.
    bounds = window.position(window.inside(np.array(posterior.fit.draws.support)))
    away = abs(position[:, None] - bounds).min(axis=1, initial=np.inf) > 0.01 * np.ptp(position)
    label = "density per tenfold" if window.log else "density"
    return Curve(x, curve, curve.mean, label, curve.mean[away].max())


def cdf(posterior: Posterior, window: Window) -> Curve:
    x, steps = step_points(posterior, window)
    curve = posterior.cdf(x)
    return Curve(x, curve, curve.mean, "chance of this or less", 1, steps)


def survival(posterior: Posterior, window: Window) -> Curve:
    x, steps = step_points(posterior, window)
    curve = posterior.sf(x)
    return Curve(x, curve, curve.mean, "chance of more", 1, steps)


def hazard(posterior: Posterior, window: Window) -> Curve:
    x = _density_points(posterior, window)
    curve = posterior.hazard(x)
    x, curve = x[finite := np.isfinite(curve.median)], curve[finite]
    first, last = smooth_rows(posterior).quantile([0.02, 0.98])
    trusted = curve.median[(x >= first) & (x <= last)]
    return Curve(x, curve, curve.median, "hazard", trusted.max() if len(trusted) else np.inf)


def step_points(posterior: Posterior, window: Window) -> tuple[Array, bool]:
    """Points that catch a CDF's jumps, and whether it is flat between them."""
    x, atoms = curve_points(posterior, window), np.array(list(posterior.atoms))
    if (lattice := posterior.lattice) is not None:
        cells = np.unique(np.rint(lattice.position(x)))
        x = np.concatenate([lattice.value(cells), atoms, atoms - lattice.step])
        coarse = np.ptp(cells) < MOST_STEPS / 2
        return window.inside(np.union1d(x, [window.low, window.high])), coarse or window.log
    if not posterior.has_density:
        values = window.inside(posterior.data.lower)
        whole = np.rint(x) if _whole_numbers(posterior) else np.empty(0)
        jumps = np.concatenate([values[:: 1 + len(values) // MOST_STEPS], whole])
        return window.inside(np.union1d(x, jumps)), True
    return window.inside(np.union1d(x, [atoms, np.nextafter(atoms, -np.inf)])), False


def discrete_masses(posterior: Posterior, window: Window) -> tuple[Array, Estimate] | None:
    """The values of a posterior without a density and their masses, if they are few."""
    if posterior.has_density or not _few_values(posterior):
        return None
    x = np.unique(posterior.data.lower)
    if _whole_numbers(posterior) and window.high - window.low <= MOST_STEMS:
        x = np.arange(np.ceil(window.low), window.high)
    x = window.inside(x)
    masses = posterior.draws.mass(np.nextafter(x, -np.inf), x)
    possible = masses.any(axis=0)
    return x[possible], posterior.estimate(masses[:, possible])


def _density_points(posterior: Posterior, window: Window) -> Array:
    if not posterior.has_density:
        raise TypeError(
            'This posterior is discrete, so it has no density or hazard; plot "cdf" or "survival".'
        )
    return curve_points(posterior, window)


def _few_values(posterior: Posterior) -> bool:
    data = posterior.data
    tied = data.size >= 2 * len(data.counts) or len(data.counts) == 1
    return bool(data.points.all() and len(data.counts) <= MOST_STEMS and tied)


def _whole_numbers(posterior: Posterior) -> bool:
    return bool((posterior.data.values % 1 == 0).all())


CURVES: dict[str, Callable[[Posterior, Window], Curve]] = {
    "density": density,
    "cdf": cdf,
    "survival": survival,
    "hazard": hazard,
}
