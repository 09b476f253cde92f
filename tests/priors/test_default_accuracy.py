"""The default's error against known truths.

The error is 4n·H², which for a correct model with k parameters is about χ²(k) at any n. A model
that can only approximate the truth has an error that grows with n.
"""

import numpy as np
import pytest
from scipy import stats

import stickbreak as sb

FALSE_ALARM = 2e-4
SAMPLES = 3


def error(law, size, seed):
    post = sb.fit(law.rvs(size, random_state=seed), draws=400, rng=seed)
    return 4 * size * sb.distances.hellinger(law, post.predictive) ** 2


def mixture_error(parts, size, seed):
    """As `error`, for an equal mixture. The integral is a mean over each part's quantiles."""
    rng, levels = np.random.default_rng(seed), (np.arange(1000) + 0.5) / 1000
    counts = rng.multinomial(size, np.full(len(parts), 1 / len(parts)))
    x = np.concatenate(
        [part.rvs(k, random_state=rng) for part, k in zip(parts, counts, strict=True)]
    )
    nodes = np.concatenate([part.ppf(levels) for part in parts])
    truth = np.mean([part.pdf(nodes) for part in parts], axis=0)
    ratio = sb.fit(x, draws=400, rng=seed).predictive.pdf(nodes) / truth
    mass_elsewhere = max(0, 1 - ratio.mean())
    return 4 * size * (np.mean((1 - np.sqrt(ratio)) ** 2) + mass_elsewhere)


def assert_as_good_as(parameters, errors):
    """No worse than a correct model with so many parameters."""
    assert np.sum(errors) < stats.chi2.isf(FALSE_ALARM, parameters * len(errors))


@pytest.mark.parametrize(
    "law",
    [
        stats.uniform(-37, 12),
        stats.weibull_max(1, loc=250, scale=9),
        stats.chi2(1, loc=-4),
        stats.pareto(2, scale=70),
        stats.laplace(5),
        stats.t(2),
        stats.gamma(0.05),
        stats.norm(1.7e9, 1),
    ],
    ids=lambda law: law.dist.name,
)
def test_familiar_shapes_cost_only_a_few_parameters(law):
    assert error(law, 2000, seed=0) < 30  # the 0.9998 quantile of χ²(8)


def test_a_kink_costs_only_a_few_parameters():
    law = stats.laplace_asymmetric(0.5, loc=9)
    assert_as_good_as(4, [error(law, 100_000, seed) for seed in range(SAMPLES)])


def test_jumps_cost_only_a_few_parameters():
    # Four edges, each of which costs about as much as four regular parameters.
    parts = [stats.uniform(0, 1), stats.uniform(2, 3)]
    assert_as_good_as(17, [mixture_error(parts, 2000, seed) for seed in range(SAMPLES)])


def test_bumps_of_different_widths_cost_little_more_than_their_parameters():
    parts = [stats.norm(0, 1), stats.norm(-1, 0.05), stats.norm(0.5, 0.1), stats.norm(4, 0.3)]
    assert_as_good_as(2 * 11, [mixture_error(parts, 3000, seed) for seed in range(SAMPLES)])


def test_bumps_that_are_decades_apart_cost_little_more_than_their_parameters():
    widths = [0.6, 0.05, 0.6, 0.05, 0.6]
    parts = [stats.lognorm(width, scale=10.0**k) for k, width in enumerate(widths)]
    assert_as_good_as(2 * 14, [mixture_error(parts, 3000, seed) for seed in range(SAMPLES)])
