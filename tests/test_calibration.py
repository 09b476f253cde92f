"""The shared checks accept an exact normal sampler and reject slightly wrong ones."""

import numpy as np
import pytest

from tests import calibration

CASES = [(0.0, 1.0, True), (0.3, 1.0, False), (0.0, 0.8, False), (0.0, 1.25, False)]


def posterior_draws(x, shift, stretch, rng, size=None):
    """θ ~ N(0, 1) and x ~ N(θ, 1) give θ | x ~ N(x/2, 1/2)."""
    return x / 2 + np.sqrt(0.5) * rng.normal(shift, stretch, size)


@pytest.mark.parametrize(("shift", "stretch", "right"), CASES)
def test_simulation_based(shift, stretch, right):
    def experiment(rng):
        theta = rng.normal(size=1)
        return theta, posterior_draws(rng.normal(theta), shift, stretch, rng, (100, 1))

    verdict = calibration.simulation_based(experiment, 400)
    assert (verdict.passed, verdict.failed) == (right, not right), verdict


@pytest.mark.parametrize(("shift", "stretch", "right"), CASES)
def test_geweke(shift, stretch, right):
    rng = np.random.default_rng(0)
    chain = [rng.normal()]
    for _ in range(5000):
        chain.append(posterior_draws(rng.normal(chain[-1]), shift, stretch, rng))
    verdict = calibration.geweke(rng.normal(size=5000), chain)
    assert (verdict.passed, verdict.failed) == (right, not right), verdict


def test_a_stuck_chain_fails_and_a_nan_is_no_evidence():
    assert calibration.matches(np.ones(400), 0.5).failed
    assert calibration.matches(np.ones(400), 1.0).passed
    broken = calibration.matches(np.full(400, np.nan), 0.5)
    assert not broken.passed
    assert not broken.failed
