"""A mixture: scores for its hyperparameters, and for each stick's weight, location and scale."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from stickbreak.data.validation import WHOLE_LINE
from stickbreak.distributions.fixed import is_scipy
from stickbreak.lab.charts.chart import Chart, Nodes
from stickbreak.lab.charts.quantiles import at_scores, log_gamma
from stickbreak.numerics.arrays import Array
from stickbreak.priors.mixture.prior import DPMixture

MOST_STICKS = 40
LEFT_OUT = 0.1  # the mean weight of the last stick, which takes the rest, over the resolution


def mixture_chart(prior: DPMixture, truth: Any, resolution: float) -> Chart:
    support = prior.draw(1, rng=0).support  # which also refuses a prior that needs data
    kernel, base = prior.kernel_and_base()
    given = [prior.concentration, prior.discount, *(getattr(base, n) for n in base.learnable)]
    given = [1.0 if value is None else value for value in given]  # unused, with a fixed scale
    concentration, discount = (at_scores(value, np.ones(1))[0] for value in given[:2])
    rest = concentration + discount * np.arange(1, MOST_STICKS)
    left = np.cumprod(rest / (rest + 1 - discount))
    sticks = int(np.clip(np.count_nonzero(left > LEFT_OUT * resolution) + 2, 6, MOST_STICKS))
    nodes = Nodes.under(truth)

    def densities(scores: Any) -> Any:
        z = scores.z
        values = np.array([at_scores(v, scores.take(len(z) * is_scipy(v))) for v in given])
        weights = _weights(values[0, :, None], values[1, :, None], sticks, bool(discount), scores)
        scales = None
        if kernel.scale != "own":
            shared = kernel.fixed_scale or base.common_scales(values[2:], scores)
            scales = np.repeat(np.broadcast_to(shared, len(z)), sticks)
        atoms = base.draw(np.repeat(values[2:], sticks, axis=1), scales, scores)
        mixture = kernel.mixture(weights, *atoms.reshape(2, -1, sticks))
        return kernel.from_line(mixture, WHOLE_LINE)

    trial = _Scores(np.zeros((1, 4 * sticks + len(given) + 1)))
    densities(trial)  # to count the scores that a draw uses
    return Chart(
        trial.used, nodes, lambda z: (densities(_Scores(z)).logpdf(nodes.points), 0.0), support
    )


def _weights(total: Array, discount: Array, sticks: int, pitman: bool, scores: "_Scores") -> Array:
    size, shape = len(total) * (sticks - 1), (len(total), sticks - 1)
    if pitman:
        own = log_gamma(1 - discount, scores.take(size).reshape(shape))
        rest = log_gamma(total + discount * np.arange(1, sticks), scores.take(size).reshape(shape))
        log_kept = special.log_expit(rest - own)
    else:
        log_kept = special.log_ndtr(-scores.take(size).reshape(shape)) / total
    left = np.exp(np.cumsum(log_kept, axis=1))
    return np.asarray(-np.diff(left, prepend=1, append=0))


@dataclass
class _Scores:
    """Stands in for a generator, so that a base's own `draw` turns scores into atoms."""

    z: Array
    used: int = 0

    def take(self, size: int) -> Array:
        """The next columns, row after row; zeros, one a row, if none are wanted."""
        start, self.used = self.used, self.used + size // len(self.z)
        return self.z[:, start : self.used].ravel() if size else np.zeros(len(self.z))

    def normal(self, mean: Array, sd: Array) -> Array:
        return np.asarray(mean + sd * self.take(len(mean)))

    def uniform(self, low: float, high: float, size: int) -> Array:
        return np.asarray(low + (high - low) * special.ndtr(self.take(size)))

    def standard_gamma(self, shape: Array) -> Array:
        return np.exp(log_gamma(shape, self.take(len(shape))))

    def standard_exponential(self, size: int) -> Array:
        return np.asarray(-special.log_ndtr(self.take(size)))
