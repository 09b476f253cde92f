"""The default base, which says where a value unlike those seen may fall.

A process learns nothing about a stretch that holds no exact value, apart from its total mass. So
the base alone sets the answer inside a bar and beyond the record, and it must be wide in both
places. It is flat between the data's quantiles, and most of its mass lies beyond their two ends.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from stickbreak.data.observations import Observations
from stickbreak.data.validation import Support
from stickbreak.numerics.arrays import Array, evenly

BEYOND = 0.4  # observations' worth of prior beyond each end; Jeffreys's prior has a half
KNOTS = 33
OUTERMOST = 20  # values, whose spacing sets a tail's scale
LOG_SD = 1.4  # of the distance by which a record is broken, in a large sample
EVEN_LOG_SD = 1.7  # a logit-normal with this is nearly uniform
UNKNOWN_LOG_SD = 4.0  # the central 95% then span nearly seven powers of ten
HIDDEN_REACH = 30.0  # ranges of the data, where censoring hides nearly everything
SIGN_KNOWN = 6  # fewer measurements than this can all be positive by chance


@dataclass(frozen=True)
class LognormalTail:
    """A lognormal distance L beyond an end, which a bound squeezes to 1/(1/L + 1/room)."""

    mass: float
    median: float
    log_sd: float

    def beyond(self, distance: Array, room: float) -> Array:
        """The mass farther out than this."""
        return np.asarray(self.mass * special.ndtr(-self._score(distance, room)))

    def density(self, distance: Array, room: float) -> Array:
        score = self._score(distance, room)
        with np.errstate(divide="ignore", invalid="ignore"):
            slope = 1 / (self.log_sd * distance * (1 - distance / room))
            density = self.mass * slope * np.exp(-(score**2) / 2) / np.sqrt(2 * np.pi)
        return np.where(np.isfinite(score), density, 0.0)

    def distance(self, beyond: Array, room: float) -> Array:
        """The inverse of `beyond`."""
        if self.mass == 0:
            return np.zeros(beyond.shape)
        score = -special.ndtri(np.clip(beyond / self.mass, 0, 1))
        with np.errstate(divide="ignore", over="ignore"):
            return np.asarray(1 / (np.exp(-self.log_sd * score) / self.median + 1 / room))

    def _score(self, distance: Array, room: float) -> Array:
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            length = np.maximum(distance, 0) / (1 - distance / room)
            score = np.log(length / self.median) / self.log_sd
        return np.where(distance >= room, np.inf, score)


@dataclass(frozen=True, repr=False)
class WideBase:
    """Equal masses spread evenly between the `knots`, and a tail from each end to its bound.

    It has the methods of a frozen SciPy distribution that a base needs.
    """

    knots: tuple[float, ...]
    bounds: Support
    lower: LognormalTail
    upper: LognormalTail

    @cached_property
    def _mirrored(self) -> WideBase:
        knots, (low, high) = tuple(-knot for knot in reversed(self.knots)), self.bounds
        return WideBase(knots, (-high, -low), self.upper, self.lower)

    @property
    def _levels(self) -> Array:
        return np.linspace(self.lower.mass, 1 - self.upper.mass, len(self.knots))

    @property
    def _rooms(self) -> tuple[float, float]:
        return self.knots[0] - self.bounds[0], self.bounds[1] - self.knots[-1]

    def support(self) -> Support:
        return self.bounds

    def cdf(self, x: Array) -> Array:
        x, first, last = np.asarray(x, float), self.knots[0], self.knots[-1]
        below = self.lower.beyond(first - x, self._rooms[0])
        above = 1 - self.upper.beyond(x - last, self._rooms[1])
        between = np.interp(x, self.knots, self._levels)
        return np.select([x < first, x > last], [below, above], between)

    def logpdf(self, x: Array) -> Array:
        x, first, last = np.asarray(x, float), self.knots[0], self.knots[-1]
        below = self.lower.density(first - x, self._rooms[0])
        above = self.upper.density(x - last, self._rooms[1])
        heights = np.diff(self._levels) / np.diff(self.knots) if last > first else np.zeros(1)
        between = heights[np.searchsorted(self.knots[1:-1], x)]
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(np.select([x < first, x > last], [below, above], between)))

    def ppf(self, p: Array) -> Array:
        p = np.asarray(p, float)
        x = np.array(np.interp(p, self._levels, self.knots))
        below, above = p < self.lower.mass, 1 - p < self.upper.mass
        x[below] -= self.lower.distance(p[below], self._rooms[0])
        x[above] += self.upper.distance(1 - p[above], self._rooms[1])
        return np.asarray(np.clip(x, *self.bounds))

    def sf(self, x: Array) -> Array:
        return self._mirrored.cdf(np.negative(x))

    def isf(self, p: Array) -> Array:
        return -self._mirrored.ppf(p)

    def __repr__(self) -> str:
        return f"WideBase({self.knots[0]:.6g} to {self.knots[-1]:.6g}, with lognormal tails)"


@dataclass(frozen=True, repr=False)
class WholeNumbers:
    """A wide base, rounded. Its bounds lie halfway between whole numbers."""

    unrounded: WideBase

    def support(self) -> Support:
        low, high = self.unrounded.bounds
        return low + 0.5, high - 0.5

    def cdf(self, x: Array) -> Array:
        return self.unrounded.cdf(np.floor(x) + 0.5)

    def sf(self, x: Array) -> Array:
        return self.unrounded.sf(np.floor(x) + 0.5)

    def pmf(self, x: Array) -> Array:
        before = np.nextafter(x, -np.inf)
        rise, fall = self.cdf(x) - self.cdf(before), self.sf(before) - self.sf(x)
        return np.where(x > self.unrounded.knots[-1], fall, rise)

    def ppf(self, p: Array) -> Array:
        return self._rounded(self.unrounded.ppf(p))

    def isf(self, p: Array) -> Array:
        return self._rounded(self.unrounded.isf(p))

    def _rounded(self, x: Array) -> Array:
        return np.asarray(np.clip(np.ceil(x - 0.5), *self.support()) + 0.0)  # never −0

    def __repr__(self) -> str:
        return f"WholeNumbers({self.unrounded!r})"


def default_base(data: Observations, concentration: float, whole: bool) -> WideBase | WholeNumbers:
    """The base that puts `BEYOND` observations past each end, at this concentration.

    `whole` says that new values are whole numbers.
    """
    knots, (low, high) = _knots(data), data.support
    if low == -np.inf and _never_negative(data, whole):
        low = 0.0
    if whole:
        knots = np.unique(np.append(np.ceil(knots[0]) - 0.5, np.floor(knots) + 0.5))
        low, high = np.ceil(low) - 0.5, np.floor(high) + 0.5
    rooms = np.array([knots[0] - low, high - knots[-1]])
    share = BEYOND / max(concentration, 1)
    masses = np.where(rooms > 0, share, 0.0)
    masses /= masses.sum() + (1 - 2 * share if np.ptp(data.extremes) > 0 else 0)
    lower, upper = (
        LognormalTail(float(masses[side]), *_tail_shape(data, side, float(rooms[side]), whole))
        for side in (0, 1)
    )
    base = WideBase(tuple(knots.tolist()), (float(low), float(high)), lower, upper)
    return WholeNumbers(base) if whole else base


def are_whole(data: Observations) -> bool:
    """Whether values were seen, all of them whole, and the support and each row allow others."""
    seen = data.lower if data.is_exact else data.lower[data.points]
    if len(seen) == 0 or seen[0] % 1 or abs(data.extremes).max() > 2.0**50:
        return False
    if (seen != np.floor(seen)).any():
        return False
    rows_hold_one = (data.points | (np.floor(data.upper) > data.lower)).all()
    return bool(rows_hold_one and np.floor(data.support[1]) > np.ceil(data.support[0]))


def unknown_scale(data: Observations) -> tuple[str, ...]:
    """A note, if nothing shows how far an unbounded tail reaches."""
    if not any(np.isinf(data.support[side]) and _has_no_scale(data, side) for side in (0, 1)):
        return ()
    return (
        "No scale is known from these data. Chances at the recorded values can be trusted, but "
        "the mean, the standard deviation and far quantiles come from a very wide prior.",
    )


def _has_no_scale(data: Observations, side: int) -> bool:
    open_ended = (data.lower, data.upper)[side] == data.support[side]
    return bool(np.ptp(data.extremes) == 0 or open_ended.all())


def _never_negative(data: Observations, whole: bool) -> bool:
    """Counts, lifetimes and values below a positive limit need no more proof of their sign."""
    if data.extremes[0] < 0 or (data.lower[0] < 0 and data.upper[0] == 0):
        return False
    return whole or not data.is_exact or data.size >= SIGN_KNOWN


def _knots(data: Observations) -> Array:
    """Some of the rows' ends, so that the base is flat across each bar of a histogram."""
    if data.is_exact:
        return np.unique(data.quantile(np.linspace(0, 1, KNOTS)))
    ends = np.unique([data.outline.lower, data.outline.upper])
    ends = ends[np.isfinite(ends)]
    return np.union1d(ends[evenly(len(ends), KNOTS)], data.extremes)


def _tail_shape(data: Observations, side: int, room: float, whole: bool) -> tuple[float, float]:
    """The median and the log's sd of a distance beyond the lower end (side 0) or the upper."""
    end, span = float(data.extremes[side]), float(np.ptp(data.extremes))
    if _has_no_scale(data, side):
        if 0 < room < np.inf:
            return room, EVEN_LOG_SD
        return max(abs(end), span) or 1.0, UNKNOWN_LOG_SD

    # An exponential tail's k outermost values span about log k of its mean excess.
    outermost = min(OUTERMOST, data.size)
    rank = (outermost, data.size + 1 - outermost)[side]
    depth = abs(end - float(data.quantile((rank - 0.5) / data.size)))
    if depth == 0 or not data.is_exact:  # ties and censoring hide that spacing
        depth = max(depth, span / np.sqrt(len(data.counts)))
    median = max(depth / np.log(outermost + 1), 1.0 if whole else 0.0)
    median = min(median, room or median)
    log_sd = LOG_SD * np.sqrt(1 + 3 / outermost)
    if data.is_exact:
        return float(median), float(log_sd)

    # The more rows near the end are open, the farther the tail may reach. Its near side stays put.
    open_ended = np.isinf((data.lower, data.upper)[side]) & (abs(data.values - end) <= span / 2)
    hidden = data.counts[open_ended].sum() / data.size
    near, far = median * np.exp([-2 * log_sd, 2 * log_sd])
    far = max(far, HIDDEN_REACH * span * np.sqrt(hidden))
    return float(np.sqrt(near) * np.sqrt(far)), float(np.log(far / near) / 4)
