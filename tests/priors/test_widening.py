"""Default priors are wide where no row can see, and specified ones are left alone."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import stickbreak as sb
from stickbreak.distributions.fixed import Fixed
from stickbreak.priors.widening import with_gaps

BUCKETS = [0, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, np.inf]
TREES = [sb.PolyaTree(), sb.TailFree(), sb.AdaptivePolyaTree(shifts=4)]
PRIORS = [*TREES, sb.Bernstein(), sb.ExponentialFamily(), sb.DPMixture()]


def holds(estimate, truth, level=0.95):
    low, high = estimate.interval(level)
    return (low <= truth) & (truth <= high)


def test_gaps_keep_every_mass_that_the_likelihood_sees():
    rng = np.random.default_rng(0)
    data = sb.Observations.intervals(
        [-3, -1, 0.2, 0.5], [-1, 0.5, 0.2, 3], counts=[99, 99, 1, 99], entry=[-3, -2, -3, -3]
    ).merged()
    draws = with_gaps(Fixed(stats.norm(), 200), data, rng)
    ends = [-3, -2, -1, 0.2, 0.5, 3]
    assert_allclose(draws.cdf(ends), np.tile(stats.norm.cdf(ends), (200, 1)), atol=1e-14)
    assert_allclose(draws.pdf(0.35), stats.norm.pdf(0.35))  # too narrow a gap to matter
    assert draws.cdf(1.2).std() > 0.03


@pytest.mark.parametrize("prior", [sb.PolyaTree(), sb.TailFree(), sb.Bernstein()], ids=repr)
def test_quantiles_within_coarse_bars_are_held(prior):
    rng, levels, hits = np.random.default_rng(2), [0.5, 0.99], 0
    for _ in range(10):
        truth = stats.lognorm(rng.uniform(0.3, 1), scale=np.exp(rng.uniform(-4, -1)))
        counts = np.histogram(truth.rvs(10_000, random_state=rng), BUCKETS)[0]
        post = sb.fit(sb.Observations.histogram(counts, BUCKETS), prior, rng=0)
        hits += holds(post.quantile(levels), truth.ppf(levels)).sum()
    assert hits >= 17


@pytest.mark.parametrize("prior", PRIORS[:5], ids=repr)
def test_stretches_where_no_visit_falls_are_wide(prior):
    rng, truth, n = np.random.default_rng(0), stats.lognorm(0.6, scale=25), 50_000
    x, times = truth.rvs(n, random_state=rng), 12 * np.arange(8.0) + rng.uniform(-3, 3, (n, 8))
    times[:, 0], times[:, -1] = 0, np.inf
    after, rows = (times < x[:, None]).sum(axis=1), np.arange(n)
    data = sb.Observations.intervals(times[rows, after - 1], times[rows, after])
    at = np.array([6, 18, 30, 100])  # before, between and after the visits
    assert holds(sb.fit(data, prior, support=(0, None), rng=0).cdf(at), truth.cdf(at), 0.99).all()


def test_a_polynomial_follows_a_steep_rise_through_wide_intervals():
    rng, truth, levels = np.random.default_rng(3), stats.lognorm(1, scale=25), [0.02, 0.1, 0.5]
    start = truth.rvs(100_000, random_state=rng) - rng.uniform(0, 10, 100_000)
    post = sb.fit(sb.Observations.intervals(start, start + 10), sb.Bernstein(), rng=0)
    below = post.cdf(truth.ppf(levels))
    assert (abs(below.mean - levels) < 3 * below.sd).all()


@pytest.mark.parametrize("prior", PRIORS[:4], ids=repr)
def test_skewed_data_that_end_abruptly_keep_their_spread(prior):
    x = np.exp(np.random.default_rng(0).uniform(-10, 0, 5000))
    post = sb.fit(x, prior, rng=0)
    assert holds(post.sf(x.max()), 1 / len(x))
    assert holds(post.std(), x.std(), 0.99)
    assert post.std().interval()[1] < 1.3 * x.std()


@pytest.mark.parametrize("prior", PRIORS, ids=repr)
def test_far_quantiles_reach_beyond_the_record(prior):
    truth = stats.gumbel_r(100, 40)
    x = truth.ppf((np.arange(35) + 0.5) / 36)
    assert holds(sb.fit(x, prior, resolution=0, rng=0).quantile(0.999), truth.ppf(0.999))


@pytest.mark.parametrize("prior", TREES, ids=repr)
def test_an_update_stays_wide_and_keeps_its_closed_forms(prior, tmp_path):
    x = np.random.default_rng(0).normal(size=80)
    post = sb.fit(x[:40], prior, draws=200, rng=0).update(x[40:])
    plain = sb.fit(x, type(prior)(**vars(post.prior) | {"widen": False}), draws=200, rng=0)
    assert post.prior.widen
    assert post.log_evidence == plain.log_evidence
    assert_array_equal(post.loo().pointwise, plain.loo().pointwise)
    middle = np.linspace(-0.5, 0.5, 9)
    ratios = post.predictive.pdf(middle) / plain.predictive.pdf(middle)
    assert_allclose(ratios, ratios[0])
    beyond = x.max() + np.array([0, 0.5])
    assert_allclose(post.predictive.sf(beyond), post.sf(beyond).mean)
    post.save(tmp_path / "post.sb")
    assert_array_equal(sb.load(tmp_path / "post.sb").predictive.cdf(x), post.predictive.cdf(x))


def test_a_specified_tree_keeps_its_exact_posterior():
    data = sb.Observations.histogram([30, 70], [0, 0.5, 1])
    post = sb.fit(data, sb.PolyaTree(stats.uniform(), depth=1), rng=0)
    assert_allclose(post.cdf(0.25).draws, post.cdf(0.5).draws / 2)
    assert post.predictive.cdf(0.5) == pytest.approx(31 / 102)


def test_a_bad_widen_is_named():
    with pytest.raises(ValueError, match="widen is 'no'"):
        sb.PolyaTree(widen="no")
