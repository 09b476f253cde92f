"""The log-spline's sampler against brute-force integration, with two coefficients."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special

from stickbreak.priors.log_density import smoothing
from stickbreak.priors.log_density.runs import Runs
from tests import calibration

NODES = (np.arange(40) + 0.5) / 40
FEATURES = np.column_stack([4 * NODES, np.cos(2 * np.pi * NODES)])
POINTS = [1, 2, 2, 4, 5, 9, 12, 33]
RUNS = [(0, 3, 2), (10, 25, 1), (30, 40, 1), (2, 40, -3)]  # the last is late entry


def likelihood(repeats=1):
    first, last, counts = np.array(RUNS).T
    size = repeats * (len(POINTS) + counts.sum())
    totals = repeats * FEATURES[POINTS].sum(axis=0)
    runs = Runs(first, last, 40, 20)
    return smoothing.Likelihood(FEATURES, np.zeros(40), totals, 0, size, runs, repeats * counts)


def naive(theta):
    logs = special.log_softmax(theta @ FEATURES.T, axis=-1)
    runs = sum(count * special.logsumexp(logs[..., a:b], axis=-1) for a, b, count in RUNS)
    return logs[..., POINTS].sum(axis=-1) + runs


def exact(repeats):
    """The log evidence, and the posterior means of θ and θ²."""
    z = np.linspace(-6, 6, 81)
    logs, thetas = [], []
    for amplitude, log_prior in zip(smoothing.AMPLITUDES, smoothing.LOG_PRIOR, strict=True):
        reach = min(amplitude, 1.0)
        theta = np.stack(np.meshgrid(z / 2, z * reach), axis=-1).reshape(-1, 2)
        prior = -0.5 * np.sum((theta / [1, amplitude]) ** 2, axis=1) - np.log(2 * np.pi * amplitude)
        logs.append(repeats * naive(theta) + prior + log_prior + np.log(0.15**2 * reach / 2))
        thetas.append(theta)
    weights, theta = special.softmax(np.concatenate(logs)), np.concatenate(thetas)
    return special.logsumexp(logs), weights @ np.hstack([theta, theta**2])


def approximation(repeats):
    return smoothing.approximate(likelihood(repeats), np.ones(1), np.zeros(2), 12)


def test_value_gradient_and_information():
    theta, steps = np.array([-0.7, 0.4]), 1e-4 * np.eye(2)
    value, shares = likelihood().evaluate(theta)
    gradient, information = likelihood().derivatives(shares)

    def slope(at):
        return (naive(at + steps) - naive(at - steps)) / 2e-4

    assert value == pytest.approx(naive(theta))
    np.testing.assert_allclose(gradient, slope(theta), rtol=1e-6)
    bend = [(slope(theta - step) - slope(theta + step)) / 2e-4 for step in steps]
    np.testing.assert_allclose(information, bend, rtol=1e-5)


def test_laplace_evidence():
    # Its error is of order 1/n, and n is 60.
    assert approximation(5).log_evidence == pytest.approx(exact(5)[0], abs=0.1)


def test_draws_are_exact_where_the_approximation_is_not():
    fit, rng, expected = approximation(1), np.random.default_rng(0), exact(1)[1]
    theta = np.concatenate([smoothing.draw(likelihood(), fit, 1000, rng) for _ in range(40)])
    verdict = calibration.matches(np.hstack([theta, theta**2]), expected)
    assert verdict.passed, verdict

    level = rng.choice(len(fit.chances), 40_000, p=fit.chances)
    z = fit.means[level] + rng.normal(size=(40_000, 2)) / np.sqrt(fit.precisions[level])
    uncorrected = z @ fit.axes.T
    verdict = calibration.matches(np.hstack([uncorrected, uncorrected**2]), expected)
    assert verdict.failed, verdict


def test_draws_keep_their_spread_where_the_approximation_is_far_too_wide():
    fit, rng = approximation(500), np.random.default_rng(0)
    poor = replace(fit, precisions=fit.precisions / [3000, 1])
    good, mended = (smoothing.draw(likelihood(500), each, 300, rng) for each in (fit, poor))
    assert len(np.unique(mended[:, 0])) > 290
    # Two standard deviations of 300 draws differ by about 6%.
    np.testing.assert_allclose(mended.std(axis=0), good.std(axis=0), rtol=0.25)


@pytest.mark.parametrize(("runs", "longest"), [(5, 1000), (200, 6), (200, 1000)])
def test_sums_over_runs_keep_their_digits_in_the_tails(runs, longest):
    rng, nodes = np.random.default_rng(0), np.arange(997)
    first = rng.integers(-longest // 5, 997, runs)
    first, last = np.clip([first, np.maximum(first, 0) + rng.integers(1, longest, runs)], 0, 997)
    matrix = 1.0 * ((nodes >= first[:, None]) & (nodes < last[:, None]))
    masses = np.exp(-(np.outer((nodes - 300) / 60, [1, 0.5]) ** 2))
    fast = Runs(first, last, 997, 300)
    for values in (masses, masses[:, 0]):
        np.testing.assert_allclose(fast.sums(values), matrix @ values, rtol=1e-9)
        pulls = 1 / (matrix @ values)
        expected = (matrix.T @ pulls) * values
        np.testing.assert_allclose(fast.spread(pulls) * values, expected, atol=1e-9)
