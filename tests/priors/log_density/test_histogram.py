"""The default's histogram candidate against the Dirichlet posterior of its counts."""

import numpy as np
from scipy import stats

import stickbreak as sb
from stickbreak.data.cells import reduce
from stickbreak.inference.chains import Sampling
from stickbreak.priors.log_density.histogram import Histogram
from tests.calibration import matches


def test_the_cdf_at_each_edge_is_beta():
    # The prior is worth a value a cell, which these counts make negligible beside the test's error.
    counts, edges = 10_000 * np.array([3, 9, 2, 11, 4, 8, 1, 6]), np.arange(9.0)
    histogram = Histogram.of(reduce(sb.Observations.histogram(counts, edges), 400))
    draws, _ = histogram.draw(Sampling(np.random.default_rng(0), 2000))
    below = np.cumsum(counts)[:-1]
    exact = stats.beta(below, counts.sum() - below)
    scores = (draws.cdf(edges[1:-1]) - exact.mean()) / exact.std()
    assert matches(scores, 0).passed
    assert matches(scores**2, 1).passed
