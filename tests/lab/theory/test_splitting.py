"""The rare-event sampler against exact probabilities."""

from itertools import islice

import numpy as np
import pytest
from scipy import stats

from stickbreak.lab.theory import splitting
from stickbreak.lab.theory.masses import MassCurve


def surprise(objective, dimension, target, exact, seed=0):
    """The estimate's error in units of its stated error, and that stated error."""
    levels = splitting.descend(objective, dimension, target, 2000, np.random.default_rng(seed))
    curve = MassCurve([list(islice(levels, 150))])
    return (curve.log_mass(target) - exact) / curve.error(target), curve.error(target)


def off_centre(z):
    return np.sum((z - 1) ** 2, axis=1)


@pytest.mark.parametrize(
    ("objective", "dimension", "target", "exact"),
    [
        (lambda z: 20 - z[:, 0], 3, 6.0, stats.norm.logsf(14)),
        (off_centre, 12, 1e-6, stats.ncx2.logcdf(1e-6, 12, 12)),
    ],
)
def test_it_reaches_e_to_the_minus_100(objective, dimension, target, exact):
    assert exact < -99
    deviate, error = surprise(objective, dimension, target, exact)
    assert abs(deviate) < 4
    assert error < 1


def test_stated_errors_are_the_real_ones():
    exact = stats.ncx2.logcdf(0.01, 5, 5)
    deviates = [surprise(off_centre, 5, 0.01, exact, seed)[0] for seed in range(30)]
    assert abs(np.mean(deviates)) < 4 / np.sqrt(30)
    assert 0.55 < np.std(deviates) < 1.6


def test_a_wrong_metropolis_ratio_is_caught(monkeypatch):
    propose = splitting._Approximation.propose
    monkeypatch.setattr(
        splitting._Approximation,
        "propose",
        lambda *args: (propose(*args)[0], np.zeros(len(args[1]))),
    )
    assert abs(surprise(off_centre, 5, 0.01, stats.ncx2.logcdf(0.01, 5, 5))[0]) > 4
