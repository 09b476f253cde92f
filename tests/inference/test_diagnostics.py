import numpy as np
import pytest
from arviz_stats.base import array_stats
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter
from scipy.special import logsumexp

from stickbreak.inference import diagnostics
from stickbreak.posterior.loo import importance_loo

KINDS = {
    "smooth": lambda x: x,
    "heavy": lambda x: np.sinh(3 * x / x.std()),
    "tied": np.round,
    "apart": lambda x: x + np.arange(x.shape[1])[:, None],
    "wider": lambda x: x * 3.0 ** np.arange(x.shape[1])[:, None],
}


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.integers(1, 5),
    st.sampled_from([4, 5, 6, 7, 8, 9, 10, 11, 25, 250]),
    st.sampled_from([-0.9, -0.3, 0.0, 0.5, 0.99]),
    st.sampled_from(sorted(KINDS)),
    st.integers(0, 1000),
)
def test_the_values_are_those_of_arviz(chains, length, correlation, kind, seed):
    noise = 3 * np.random.default_rng(seed).standard_normal((3, chains, length))
    series = KINDS[kind](lfilter([1], [1, -correlation], noise))
    draws = series.reshape(3, -1).T
    with np.errstate(all="ignore"):
        for method in "bulk", "mean":
            expected = array_stats.ess(series, method=method)
            np.testing.assert_allclose(diagnostics.ess(draws, chains, method), expected, rtol=1e-9)
        if chains > 1:
            expected = array_stats.rhat(series)
            np.testing.assert_allclose(diagnostics.rhat(draws, chains), expected, rtol=1e-9)


def test_infinite_missing_and_constant_quantities_leave_the_others_alone():
    draws = np.random.default_rng(0).standard_normal((400, 5))
    draws[::7, 0], draws[draws[:, 1] > -1, 1], draws[5, 2], draws[:, 3] = np.inf, np.inf, np.nan, 2
    series = draws.T.reshape(5, 4, 100)
    with np.errstate(all="ignore"):
        rhat, ess = array_stats.rhat(series), array_stats.ess(series)
    rhat[3] = 1
    np.testing.assert_allclose(diagnostics.rhat(draws, 4), rhat)
    np.testing.assert_allclose(diagnostics.ess(draws, 4), ess)
    assert np.isnan(diagnostics.ess(draws, 4, "mean")).tolist() == [True, True, True, False, False]


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_units_do_not_matter(unit):
    draws = np.random.default_rng(0).standard_normal(400)
    expected = diagnostics.ess(draws, 4, "mean")
    assert diagnostics.ess(draws * unit, 4, "mean") == pytest.approx(expected)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.sampled_from([50, 200, 225, 226, 1000]), st.floats(1.5, 20), st.integers(0, 1000))
def test_pareto_smoothing_is_that_of_arviz(draws, spread, seed):
    logs = -spread * np.random.default_rng(seed).gamma([1, 2, 30], size=(draws, 3))
    logs[0] -= 3  # uneven enough to be smoothed
    weights, shape = array_stats.psislw(logs.T)
    expected = logsumexp(weights + logs.T, axis=1), shape
    np.testing.assert_allclose(importance_loo(logs), expected, rtol=1e-8)


def test_weights_with_no_tail_to_fit_are_left_as_they_are():
    tied, alone = np.repeat([-9.0, 0.0], 50), np.append(-2000.0, np.linspace(-1, 0, 99))
    logs = np.column_stack([tied, alone])
    scores, shape = importance_loo(logs)
    np.testing.assert_allclose(scores, np.log(100) - logsumexp(-logs, axis=0))
    assert shape.tolist() == [0, np.inf]
