"""Choose the base distribution whose CDF carries the data to [0, 1]."""

from typing import Any, Protocol

import numpy as np

from stickbreak.arrays import DECILES, MIDDLE, Array, arcsine_grid
from stickbreak.data.extrapolation import fitted_normal
from stickbreak.data.observations import Observations
from stickbreak.data.validation import Support, as_support
from stickbreak.distributions.fixed import Fixed, describe
from stickbreak.distributions.plateau import Plateau
from stickbreak.distributions.unit import Unit

CROWDED = 0.0297  # the data's middle half fills less than this share of a bounded support
EVENNESS = 0.2  # the worth of spreading the data evenly, against making them look normal
BEND = 0.08  # the price of bending the axis, which makes the tails heavier
SHOULDER = 0.5
HIDDEN_REACH = 2.5  # the base spans a censored tail up to this normal score
LEAST_MASS = 1e-6


class OnAxis(Protocol):
    @property
    def base(self) -> Any: ...

    @property
    def support(self) -> Support | None: ...


def check_base(base: Any) -> None:
    if base is not None and Fixed(base).is_discrete:
        raise ValueError(f"base is {describe(base)}, which is discrete; give a continuous one.")


def place(
    prior: OnAxis, data: Observations, *, flat: bool, reach: float | None = None
) -> tuple[Observations, Unit]:
    """The data within the prior's own bounds, and the axis for them."""
    if prior.support is not None:
        data = _confine(data, as_support(prior.support))
    base = _default_base(data, flat, reach) if prior.base is None else prior.base
    axis = _axis(base, data.support)
    return _confine(data, axis.support), axis


def own_axis(prior: OnAxis) -> Unit:
    """The axis of a prior that has seen no data."""
    support = as_support(prior.support)
    if prior.base is not None:
        return _axis(prior.base, support)
    if prior.support is not None and not np.isfinite(support).all():
        raise ValueError(f"On the unbounded support {prior.support} the prior needs a base=.")
    return linear((0.0, 1.0) if prior.support is None else support)


def watched(data: Observations, axis: Unit) -> tuple[Array, float]:
    """On [0, 1]: the deciles, at which convergence is judged, and the first entry.

    The data say nothing of the mass before that, and `fit` leaves it out.
    """
    first = -np.inf if data.entry is None else data.entry.min()
    points = axis.forward(np.append(data.quantile(np.linspace(0.1, 0.9, 9)), first))
    return points[:-1], float(points[-1])


def linear(support: Support) -> Unit:
    from scipy import stats

    low, high = support
    width = high - low
    width = width if low + width >= high else float(np.nextafter(width, np.inf))
    return Unit(stats.uniform(low, width), support)


def _axis(base: Any, support: Support) -> Unit:
    low, high = Fixed(base).support
    axis = Unit(base, (max(low, support[0]), min(high, support[1])))
    if not axis.window[1] > LEAST_MASS:
        raise ValueError(
            f"base is {describe(base)}, which has almost no mass on the support "
            f"({support[0]:g}, {support[1]:g}); move the base, or leave it out."
        )
    return axis


def _confine(data: Observations, support: Support) -> Observations:
    try:
        return data.within(support)
    except ValueError as error:
        raise ValueError(f"The prior's base or support is too narrow: {error}") from None


def _default_base(data: Observations, flat: bool, reach: float | None) -> Any:
    """Uniform on a bounded support, and otherwise a shape that spans the data without fitting them.

    A base that fitted the data would leave the posterior too sure of it. It is flat across them, or
    a bell on which the extreme values have the normal score `reach`. Data crowded into a corner of
    a bounded support count as unbounded, unless `flat` is set.
    """
    width = data.support[1] - data.support[0]
    middle_half = np.ptp(data.quantile([0.2499, 0.7501]))
    if np.isfinite(width) and (flat or not 0 < middle_half < CROWDED * width):
        return linear(data.support).distribution
    extremes = data.extremes
    if extremes[0] == extremes[1]:
        raise ValueError(
            f"Every value is {extremes[0]:g}, so the data give no scale; pass base= or a bounded "
            "support=, or use DirichletProcess."
        )
    censored = np.isinf(data.lower).any() or np.isinf(data.upper).any()
    if censored:
        extremes += _unseen(data, extremes)
    centre, scale = straighten(data, extremes)
    low, high = np.arcsinh((extremes - centre) / scale).tolist()
    if censored:
        mean, sd = fitted_normal(data, lambda x: np.arcsinh((x - centre) / scale))
        low = min(low, mean - HIDDEN_REACH * sd) if np.isinf(data.lower).any() else low
        high = max(high, mean + HIDDEN_REACH * sd) if np.isinf(data.upper).any() else high
    if reach is not None:
        return Plateau(centre, scale, (low + high) / 2, (low + high) / 2, (high - low) / 2 / reach)
    # A normal sample's extremes vary by about this share of its range.
    return Plateau(centre, scale, low, high, float(SHOULDER * (high - low) / np.log(data.size + 1)))


def _unseen(data: Observations, extremes: Array) -> Array:
    """Room beyond each extreme: up to the data's range, if the rows near it are all open-ended."""
    span, shares = np.ptp(extremes), []
    for extreme, end in zip(extremes, (data.lower, data.upper), strict=True):
        near = data.counts * (np.abs(data.values - extreme) <= 0.2497 * span)
        shares.append(near[np.isinf(end)].sum() / max(near.sum(), 1))
    return np.asarray(span * np.sqrt(shares) * [-1, 1])


def straighten(data: Observations, extremes: Array) -> tuple[float, float]:
    """The centre and scale for which asinh((x − centre)/scale) is most like a normal sample."""
    # Rows that are censored at one time would look like a spike, for the axis to blow up.
    if not data.is_exact and (seen := np.isfinite(data.upper - data.lower)).sum() >= 2:
        data = data.take(seen)
    cuts = arcsine_grid(129)
    shares, weights = cuts[:-1] + MIDDLE * np.diff(cuts), np.diff(cuts)
    x = data.quantile(shares)
    centres = data.quantile([0, 0.0101, 0.0501, *DECILES, 0.9501, 0.9901, 1])
    # A scale that is smaller than the gaps between values would only blow up one of them.
    gaps = np.abs(x - centres[:, None])
    gaps = np.sort(np.where(gaps > 0, gaps, np.ptp(extremes)), axis=1)
    scales = np.geomspace(gaps[:, 12], 2 * np.ptp(extremes), 40).T
    offsets = (np.append(x, extremes) - centres[:, None, None]) / scales[:, :, None]
    z, outer = np.split(np.arcsinh(offsets), [-2], axis=2)
    stretch = -np.log(np.cosh(z)) @ weights - np.log(scales)
    span = outer[..., 1] - outer[..., 0]
    variance = (z - (z @ weights)[..., None]) ** 2 @ weights + 1e-6 * span**2
    score = stretch - np.log(variance) / 2 + EVENNESS * (stretch - np.log(span))
    score -= (BEND + 2.5 / data.size) * np.log(np.cosh(outer)).max(axis=2)
    score += 1e-7 * np.arange(len(centres))[:, None]  # symmetric data tie, in any units
    best = np.unravel_index(score.argmax(), score.shape)
    return float(centres[best[0]]), float(scales[best])
