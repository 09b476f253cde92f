"""Moving mass between bins."""

import numpy as np
import pytest
from scipy import stats

from stickbreak.distributions.fixed import Fixed
from stickbreak.distributions.wrappers import Reweighted


def test_a_last_bin_too_thin_for_the_cdf_keeps_its_mass():
    thin = stats.norm.sf(9)
    draws = Reweighted(Fixed(stats.norm()), np.array([0.0, 9]), np.array([[0.3, 0.7, 2 * thin]]))
    assert draws.sf(9.5)[0, 0] / stats.norm.sf(9.5) == pytest.approx(2)
