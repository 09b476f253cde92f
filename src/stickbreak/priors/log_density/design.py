"""From a shape to its grid, its features and its likelihood.

Three coordinates appear: the data's x; u, which stretches the support over the whole line and
carries the grid; and the shape's axis t, on which the log density is smooth.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg import lapack

from stickbreak.numerics.arrays import Array
from stickbreak.priors.log_density.likelihood import GAUSS_POINTS, GridLikelihood, on_grid
from stickbreak.priors.log_density.shapes import SHIFT_STEP, ReducedSample, Shape, position

TAIL = np.array([0.02, 0.05, 0.09, 0.14, 0.2, 0.28, 0.38, 0.52, 0.72, 1.0])  # of the data's range
FAR_TAIL = np.geomspace(1.3, 8, 8)
APPROACH = np.array([0.5, 1.2, 2.1, 3.2, 4.6, 6.5, 9, 13, 19, 28])  # to an edge, in u
MARGIN = 0.15  # of the range: beyond it the log density is straight in t
ROUGHEST_GRID = 0.5  # the share of the mass on which two rules may differ
LARGE_TABLE = 30_000  # values
SMOOTH, ROUGH = 3.0, 1.5  # the j-th cosine's amplitude falls like j to minus this power


class Design:
    """A shape's log density on the u axis, as an offset plus features that θ multiplies."""

    def __init__(self, sample: ReducedSample, shape: Shape) -> None:
        self.sample, self.shape = sample, shape
        self.ends = (position(sample, 0, shape.edges[0]), position(sample, 1, shape.edges[1]))
        self.bounded = tuple(edge is not None for edge in shape.edges)
        self.warp, self.rows, self.values, self.landmarks = sample.between(self.ends)
        self.shift = np.exp(SHIFT_STEP * shape.shift)
        t = self.axis(self.landmarks)[0]
        self.range = (t[0], t[-1]) if t[-1] > t[0] else (t[0] - 1, t[0] + 1)
        self.middle = t[len(t) // 2]
        self.width = t[-6] - t[5] + 1e-3 * np.ptp(self.range)  # about the middle half of the data
        start, stop = self._compressed(np.array(self.range))
        self.span = (start, stop)
        self.breaks = sorted(shape.breaks)
        self.places = self.on_axis(sample.places[[place for place, _ in self.breaks]])
        self.profile = np.arange(1, shape.terms + 1) ** -(ROUGH if shape.rough else SMOOTH)
        self.cuts = self._cuts()
        self._kept: GridLikelihood | None = self._likelihood()

    @property
    def likelihood(self) -> GridLikelihood:
        self._kept = self._kept or self._likelihood()
        return self._kept

    def release(self) -> None:
        """Free a large table of features. It is made again if it is needed."""
        if self._kept is not None and self._kept.features.size > LARGE_TABLE:
            self._kept = None

    def axis(self, u: Array) -> tuple[Array, Array]:
        """t and log dt/du, from u: near an edge x itself has too few digits."""
        if self.shape.axis == "log":
            return u, np.zeros_like(u)
        if all(self.bounded):
            above, below = self._log_distances(u)
            return np.exp(above), above + below
        if not any(self.bounded):
            return np.sinh(u), np.logaddexp(u, -u)
        sign = 1 if self.bounded[0] else -1
        if self.shape.axis == "linear":
            return sign * np.exp(sign * u), sign * u
        t = np.log1p(np.exp(sign * u) / self.shift)
        return sign * t, sign * u - t

    def on_axis(self, x: Array) -> Array:
        return self.axis(self.warp.forward(x))[0]

    def from_axis(self, t: Array) -> Array:
        """u from t; not finite beyond an edge."""
        if self.shape.axis == "log":
            return t
        if all(self.bounded):
            return np.asarray(np.log(t) - np.log1p(-t))
        if not any(self.bounded):
            return np.arcsinh(t)
        sign = 1 if self.bounded[0] else -1
        distance = sign * t if self.shape.axis == "linear" else self.shift * np.expm1(sign * t)
        return np.asarray(sign * np.log(distance))

    def _log_distances(self, u: Array) -> tuple[Array, Array]:
        return (-np.logaddexp(0, -u), -np.logaddexp(0, u)) if all(self.bounded) else (u, -u)

    def _compressed(self, t: Array) -> Array:
        """The cosines' coordinate, which gives the bulk more room than the tails."""
        return np.asarray(np.arcsinh((t - self.middle) / self.width))

    def _cuts(self) -> Array:
        """Ends, in u, of the panels on which integrals are taken."""
        (low, high), (first, last) = self.range, self.landmarks[[0, -1]]
        even = np.linspace(*self.span, 8 + 3 * self.shape.terms // 2)
        reach = (high - low) * (1 + 3 / self.sample.size)
        # Censored rows may put much of the mass far beyond the last value.
        left, right = (np.append(TAIL, FAR_TAIL) if far else TAIL for far in self.sample.open_ended)
        t = [low - reach * left, self.middle + self.width * np.sinh(even), high + reach * right]
        u = [self.from_axis(np.concatenate([*t, self.places])), self.landmarks]
        u.append(np.linspace(first, last, 2 + min(40, int((last - first) / 0.7))))
        # The fit can gain n times the rule's error, so the grid grows finer with n.
        stride = max(1, round(len(self.sample.values) / (5 * self.sample.size**0.25)))
        u.append(self.values[::stride])
        approach = APPROACH * max(1, (last - first) / 15)
        if self.bounded[0]:
            u.append(first - approach)
        if self.bounded[1]:
            u.append(last + approach)
        u += [self.rows.lower, self.rows.upper]
        cuts = np.concatenate(u)
        cuts = np.sort(cuts[np.isfinite(cuts)])
        return np.asarray(cuts[np.append(True, np.diff(cuts) > 1e-9)])

    def _features(self, u: Array) -> tuple[Array, Array]:
        """Raw free terms and cosines, a row a point, and log dt/du."""
        shape, (low, high) = self.shape, self.range
        t, log_slope = self.axis(u)
        free = [t]
        if shape.axis == "log" and not any(self.bounded):
            # Student's log density, and its derivatives by location and scale.
            # Beyond the data nothing would stop them from bending a tail upwards.
            held = np.clip(t, low, high)
            tanh, sech, beyond = np.tanh(held), 1 / np.cosh(held), t - held
            free += [np.logaddexp(held, -held) + tanh * beyond, tanh * sech, sech**2]
        if shape.curved:
            margin = MARGIN * (high - low) if shape.axis != "log" or any(self.bounded) else 0
            held = np.clip(t, low - margin, high + margin) - self.middle
            free.append(held * (2 * (t - self.middle) - held))
        for edge, distance in zip(shape.edges, self._log_distances(u), strict=True):
            if edge is not None and edge.power:
                free.append(distance)
                log_slope = log_slope - distance  # coefficients stay small near a pole
        for place, (_, jump) in zip(self.places, self.breaks, strict=True):
            free.append(t > place if jump else abs(t - place))
        start, stop = self.span
        angle = np.pi * np.clip((self._compressed(t) - start) / (stop - start), 0, 1)
        cosines = np.cos(angle[:, None] * np.arange(1, shape.terms + 1))
        return np.hstack([np.array(free).T, cosines]), log_slope

    def _likelihood(self) -> GridLikelihood:
        sample, widths = self.sample, np.diff(self.cuts)
        self.nodes = (self.cuts[:-1, None] + widths[:, None] * GAUSS_POINTS).ravel()
        guides = np.clip(self.values, *self.landmarks[[0, -1]])
        raw, log_slope = self._features(np.concatenate([self.nodes, self.rows.points, guides]))
        split = [len(self.nodes), len(self.nodes) + len(self.rows.points)]
        self.free = raw.shape[1] - self.shape.terms
        self._standardise(raw[: split[0], : self.free], raw[split[1] :, : self.free])
        raw = self._standard(raw)
        jacobian = log_slope[split[0] : split[1]] + self.warp.log_slope(sample.rows.points)
        return on_grid(
            self.rows,
            self.cuts,
            raw[: split[0]],
            self.rows.point_counts @ raw[split[0] : split[1]],
            gauss=True,
            offset=log_slope[: split[0]].copy(),
            constant=float(self.rows.point_counts @ jacobian),
        )

    def _standardise(self, at_nodes: Array, at_values: Array) -> None:
        """Make the free terms orthonormal over the data, so that one prior suits every shape."""
        near = abs(self.nodes - self.landmarks[[0, -1]].mean()) < 0.3 + 0.5 * np.ptp(self.landmarks)
        weights = np.append(
            self.sample.shares, np.full(near.sum(), 1 / self.sample.size / near.sum())
        )
        terms = np.vstack([at_values, at_nodes[near]])
        self.centre = weights @ terms / weights.sum()
        terms = terms - self.centre
        covariance = (terms.T * weights) @ terms
        factor = lapack.dpotrf(covariance + 1e-12 * np.diag(np.diag(covariance)), lower=True)[0]
        self.whitening = lapack.dtrtri(factor, lower=True)[0].T

    def _standard(self, raw: Array) -> Array:
        raw[:, : self.free] = (raw[:, : self.free] - self.centre) @ self.whitening
        return raw

    def log_density(self, theta: Array, u: Array) -> Array:
        """On the u axis, up to a constant; theta is (..., coefficients)."""
        raw, log_slope = self._features(u)
        return np.asarray(theta @ self._standard(raw).T + log_slope)

    @property
    def node_widths(self) -> Array:
        """The quadrature's weights."""
        return np.repeat(np.diff(self.cuts) / 2, 2)

    def node_shares(self, theta: Array) -> Array:
        """Each node's share of the mass; theta is (..., coefficients)."""
        logs = theta @ self.likelihood.features.astype(float)
        logs += self.likelihood.offset
        logs -= logs.max(axis=-1, keepdims=True)
        masses = np.exp(np.maximum(logs, -600, out=logs), out=logs)  # underflow is slow
        masses *= self.node_widths
        return np.asarray(masses / masses.sum(axis=-1, keepdims=True))

    def is_resolved(self, theta: Array) -> bool:
        """Whether the grid is fine enough for this density: a second rule finds the same mass."""
        at_cuts = self.log_density(theta, self.cuts)
        at_nodes = (
            theta @ self.likelihood.features + self.likelihood.offset + np.log(self.node_widths)
        )
        top = at_nodes.max()
        ends, gauss = np.exp(at_cuts - top), np.exp(at_nodes - top).reshape(-1, 2).sum(axis=1)
        trapezoid = np.diff(self.cuts) * (ends[1:] + ends[:-1]) / 2
        return bool(abs(trapezoid - gauss).sum() < ROUGHEST_GRID * gauss.sum())
