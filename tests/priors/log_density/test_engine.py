"""The likelihood, the Laplace fit and the resampler, against brute force."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import stickbreak as sb
from stickbreak.priors.log_density import bases, sampling
from stickbreak.priors.log_density.laplace import AMPLITUDE_LOG_PRIOR, AMPLITUDES, fit_amplitude
from stickbreak.priors.log_density.likelihood import evaluate, information, on_grid
from stickbreak.recording.likelihood import Likelihood
from tests import calibration

# Forty nodes of weight one, two to a panel, and two coefficients.
NODES = (np.arange(40) + 0.5) / 40
FEATURES = np.column_stack([4 * NODES, np.cos(2 * np.pi * NODES)]).astype(np.float32).astype(float)
POINTS = [1, 2, 2, 4, 5, 9, 12, 33]
RUNS = [(0, 4, 2), (10, 30, 1), (30, 40, 1), (2, 40, -3)]  # of nodes; the last is late entry


def intervals(lower, upper, counts):
    ends = np.array(lower, float), np.array(upper, float)
    return Likelihood(np.empty(0), np.empty(0), *ends, np.array(counts, float), (0, np.inf))


def likelihood(repeats=1):
    rows = intervals(*np.array([*RUNS, (0, 40, -9)]).T).tempered(repeats)
    totals = repeats * FEATURES[POINTS].sum(axis=0)
    return on_grid(rows, np.arange(0.0, 41, 2), FEATURES, totals, gauss=True)


def naive(theta):
    logs = special.log_softmax(theta @ FEATURES.T, axis=-1)
    runs = sum(count * special.logsumexp(logs[..., a:b], axis=-1) for a, b, count in RUNS)
    return logs[..., POINTS].sum(axis=-1) + runs


def exact(repeats):
    """The log evidence, and the posterior means of θ and θ²."""
    z = np.linspace(-6, 6, 81)
    logs, thetas = [], []
    for amplitude, log_prior in zip(AMPLITUDES, AMPLITUDE_LOG_PRIOR, strict=True):
        reach = min(amplitude, 1.0)
        theta = np.stack(np.meshgrid(z / 2, z * reach), axis=-1).reshape(-1, 2)
        prior = -0.5 * np.sum((theta / [1, amplitude]) ** 2, axis=1) - np.log(2 * np.pi * amplitude)
        logs.append(repeats * naive(theta) + prior + log_prior + np.log(0.15**2 * reach / 2))
        thetas.append(theta)
    weights, theta = special.softmax(np.concatenate(logs)), np.concatenate(thetas)
    return special.logsumexp(logs), weights @ np.hstack([theta, theta**2])


def approximation(repeats):
    return fit_amplitude(likelihood(repeats), np.ones(1), np.zeros(2), 12)


def test_value_gradient_and_information_under_gauss_rule():
    theta, steps = np.array([-0.7, 0.4]), 1e-4 * np.eye(2)
    at = evaluate(likelihood(), theta)

    def slope(at):
        return (naive(at + steps) - naive(at - steps)) / 2e-4

    assert at.value == pytest.approx(naive(theta))
    assert_allclose(at.gradient, slope(theta), rtol=1e-6)
    bend = [(slope(theta - step) - slope(theta + step)) / 2e-4 for step in steps]
    assert_allclose(information(likelihood(), at), bend, rtol=1e-5)


@pytest.mark.parametrize(("terms", "count"), [(4, 4), (7, 4), (2, 1), (9, 1)])
def test_gradient_and_information_of_a_log_density_that_is_straight_between_nodes(terms, count):
    nodes, rng = np.linspace(0, 1, 801), np.random.default_rng(0)
    rows = np.array([[0, 1, -25], [0.05, 0.45, 3], [0.6, 1, 4], [0.2, 1, -2]])[:count]
    features = bases.design("cosine", nodes, terms)
    model = on_grid(intervals(*rows.T), nodes, features, rng.normal(size=terms))
    theta, steps = 0.3 * rng.normal(size=terms), 1e-5 * np.eye(terms)
    at, density = evaluate(model, theta), sb.ExponentialFamily().densities(theta, panels=800)
    assert_allclose(at.log_normalizer, density.inner.log_normalizer, atol=1e-7)
    assert_allclose(at.masses / (at.left + at.right).sum(), density.mass(*rows[1:, :2].T)[0], 1e-6)
    ups, downs = ([evaluate(model, theta + sign * step) for step in steps] for sign in (1, -1))
    pairs = list(zip(ups, downs, strict=True))
    assert_allclose(at.gradient, [(up.value - down.value) / 2e-5 for up, down in pairs], rtol=1e-6)
    bend = [(down.gradient - up.gradient) / 2e-5 for up, down in pairs]
    assert_allclose(information(model, at), bend, atol=0.02)


@pytest.mark.parametrize(
    ("runs", "longest", "peaks"), [(5, 500, [150]), (200, 500, [150]), (200, 8, [50, 450])]
)
def test_intervals_keep_their_digits_in_tails_and_short_ones_in_valleys(runs, longest, peaks):
    rng, panels = np.random.default_rng(0), np.arange(499)
    first = rng.integers(-longest // 5, 499, runs)
    first, last = np.clip([first, np.maximum(first, 0) + rng.integers(1, longest, runs)], 0, 499)
    first = np.maximum(first, last == 499)  # none holds every panel
    matrix = 1.0 * ((panels >= first[:, None]) & (panels < last[:, None]))
    logs = special.logsumexp(-(((panels[:, None] - peaks) / 30) ** 2), axis=1)
    rows, offset = intervals(first, last, np.ones(runs)), np.repeat(logs, 2)
    model = on_grid(
        rows, np.arange(500.0), np.zeros((998, 1)), np.zeros(1), gauss=True, offset=offset
    )
    at, masses = evaluate(model, np.zeros(1)), np.exp(logs - logs.max())
    assert_allclose(at.masses, matrix @ masses, rtol=1e-9)
    imputed = (1 / (matrix @ masses)) @ matrix * masses
    assert_allclose(at.residuals.reshape(-1, 2).sum(axis=1), imputed, atol=1e-9)


def test_laplace_evidence():
    # Its error is of order 1/n, and n is 60.
    assert approximation(5).log_evidence == pytest.approx(exact(5)[0], abs=0.1)


def test_draws_are_exact_where_the_approximation_is_not():
    fit, rng, expected = approximation(1), np.random.default_rng(0), exact(1)[1]
    theta = np.concatenate([sampling.resample(likelihood(), fit, 1000, rng)[0] for _ in range(40)])
    verdict = calibration.matches(np.hstack([theta, theta**2]), expected)
    assert verdict.passed, verdict

    parts = []
    for scales, size in zip(fit.scales, rng.multinomial(40_000, fit.chances), strict=True):
        covariance = scales[:, None] * fit.laplace.covariance(scales) * scales
        parts.append(rng.multivariate_normal(covariance @ fit.laplace.linear, covariance, size))
    uncorrected = rng.permutation(np.concatenate(parts))
    verdict = calibration.matches(np.hstack([uncorrected, uncorrected**2]), expected)
    assert verdict.failed, verdict


def widened(fit, factor):
    """The approximation with the first coefficient's precision divided by `factor`."""
    laplace, shrink = fit.laplace, np.array([factor**-0.5, 1])
    quadratic = shrink[:, None] * laplace.quadratic * shrink
    linear = laplace.linear + (quadratic - laplace.quadratic) @ laplace.mode
    return replace(fit, laplace=laplace._replace(quadratic=quadratic, linear=linear))


def test_draws_keep_their_spread_where_the_approximation_is_far_too_wide():
    fit, rng = approximation(500), np.random.default_rng(0)
    good, mended = (
        sampling.resample(likelihood(500), each, 300, rng)[0] for each in (fit, widened(fit, 3000))
    )
    assert len(np.unique(mended[:, 0])) > 290
    # Two standard deviations of 300 draws differ by about 6%.
    assert_allclose(mended.std(axis=0), good.std(axis=0), rtol=0.25)


@pytest.mark.parametrize("budget", [2, sampling.RESAMPLING_BUDGET])
def test_the_effective_size_is_borne_out_by_the_error_of_a_mean(budget, monkeypatch):
    monkeypatch.setattr(sampling, "RESAMPLING_BUDGET", budget)
    model, poor, rng = likelihood(500), widened(approximation(500), 1000), np.random.default_rng(0)
    runs = [sampling.resample(model, poor, 100, rng) for _ in range(100)]
    draws, claimed = np.array([theta[:, 0] for theta, _ in runs]), np.mean([ess for _, ess in runs])
    # The variance of 100 means has a standard error of 14%. Under proposals that are far too wide,
    # the repeats lie near the centre, so they cost a mean only half of what Kish's formula says.
    assert 0.7 < draws.var() / draws.mean(axis=1).var() / claimed < 2.8
    assert claimed < 20 if budget == 2 else claimed > 80
