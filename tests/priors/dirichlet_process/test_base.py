"""The default base: wide wherever the data are silent, and true to their kind."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import stickbreak as sb
from stickbreak.priors.dirichlet_process.base import default_base

PROCESS = sb.DirichletProcess()
ALL = np.ones(30, bool)
BUCKETS = [0, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, np.inf]
SHAPELESS = {
    "one value": ([2.5], None),
    "one zero": ([0], None),
    "equal values": ([-2.5] * 9, None),
    "zeros": ([0] * 200, None),
    "zeros of at most one": ([0] * 200, (0, 1)),
    "ones of at most one": ([1] * 200, (0, 1)),
    "equal shares": ([0.3] * 5, (0, 1)),
    "two values": ([1.2, 1.9], None),
    "one bar": (sb.Observations.histogram([0, 5000, 0], [0, 0.1, 0.25, 1]), None),
}


def holds(estimate, truth):
    low, high = estimate.interval()
    return low <= truth <= high


@pytest.mark.parametrize("support", [(-np.inf, np.inf), (-4, 9)])
def test_the_base_is_a_distribution(support):
    data = sb.Observations.exact([-1.5, 0.2, 0.7, 3.1]).within(support)
    base, p = default_base(data, 1, whole=False), np.linspace(0.013, 0.99, 41)
    x = base.ppf(p)
    assert_allclose(base.cdf(x), p)
    assert_allclose(base.sf(x), 1 - p)
    assert_allclose(base.isf(1 - p), x)
    slope = (base.cdf(x + 1e-7) - base.cdf(x - 1e-7)) / 2e-7
    assert_allclose(np.exp(base.logpdf(x)), slope, rtol=1e-4)


@pytest.mark.parametrize("name", SHAPELESS)
def test_data_with_no_shape_get_a_wide_answer(name, tmp_path):
    data, support = SHAPELESS[name]
    post = sb.fit(data, PROCESS, support=support, rng=0)
    sb.testing.check_mass(post)
    assert np.ptp(post.expect().interval()) > 0.005
    no_scale = support is None and name not in ("two values", "one bar")
    assert ("No scale is known" in str(post.summary())) == no_scale
    post.plot()
    post.save(tmp_path / "post.sb")
    loaded = sb.load(tmp_path / "post.sb")
    assert loaded.prior == post.prior
    assert_array_equal(loaded.predictive.ppf([0.001, 0.999]), post.predictive.ppf([0.001, 0.999]))


def test_no_conversions_leave_room_for_some():
    """The chance is Beta(1, 200), whose upper limit is also Clopper and Pearson's."""
    chance = sb.fit(np.zeros(200), PROCESS, support=(0, 1), draws=4000, rng=0).sf(0)
    assert chance.interval()[1] == pytest.approx(1 - 0.025 ** (1 / 200), rel=0.12)


@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize("times", [np.full(30, 1000.0), np.linspace(1000, 1100, 30)])
def test_rows_that_are_all_censored_still_give_chances(side, times):
    post = sb.fit(sb.Observations.censored(times, **{side: ALL}), PROCESS, draws=2000, rng=0)
    chance = post.sf(times[0]) if side == "right" else post.cdf(times[-1])
    assert 0.88 < chance.interval()[0] < 0.95  # Clopper–Pearson's 0.884, Jeffreys's 0.92
    assert np.ptp(post.quantile(0.5).interval()) > (100 if side == "right" else 0.9) * times[0]
    assert post.predictive.cdf(0) == 0
    assert "No scale is known" in str(post.summary())


def test_a_quantile_may_lie_anywhere_in_its_bar():
    median = sb.fit(SHAPELESS["one bar"][0], PROCESS, rng=0).quantile(0.5)
    assert_allclose(median.interval(), [0.104, 0.246], atol=0.004)
    rng, hits = np.random.default_rng(1), 0
    for _ in range(40):
        truth = stats.lognorm(rng.uniform(0.3, 1), scale=np.exp(rng.uniform(-4, -1)))
        counts = np.histogram(truth.rvs(10_000, random_state=rng), BUCKETS)[0]
        post = sb.fit(sb.Observations.histogram(counts, BUCKETS), PROCESS, rng=0)
        hits += holds(post.quantile(0.99), truth.ppf(0.99))
    assert hits >= 34


def test_a_heavy_bar_among_many_is_not_filled_evenly():
    edges = np.append(np.linspace(0, 1, 401), 2)
    data = sb.Observations.histogram([10] * 400 + [6000], edges)
    assert_allclose(sb.fit(data, PROCESS, rng=0).quantile(0.7).interval(), [1, 2], atol=0.06)


def test_far_quantiles_reach_beyond_the_record():
    rng, truth, hits = np.random.default_rng(0), stats.gumbel_r(100, 40), 0
    for _ in range(60):
        post = sb.fit(truth.rvs(35, random_state=rng), PROCESS, draws=400, rng=rng)
        hits += holds(post.quantile(0.997), truth.ppf(0.997))
    assert hits >= 52


@pytest.mark.parametrize("concentration", [1, 50])
def test_the_chance_of_a_record_does_not_grow_with_the_concentration(concentration):
    x = np.random.default_rng(0).normal(size=100)
    post = sb.fit(x, sb.DirichletProcess(concentration), draws=4)
    assert post.predictive.sf(x.max()) == pytest.approx(0.4 / (100 + concentration))


def test_positive_data_stay_positive_and_counts_stay_counts():
    rng = np.random.default_rng(0)
    positive = sb.fit(rng.lognormal(size=20), PROCESS, rng=0)
    assert positive.predictive.cdf(0) == 0
    assert holds(positive.expect(np.log), 0)
    counts = sb.fit([0, 1, 1, 3, 7], PROCESS, rng=0)
    new = counts.quantile([0.001, 0.4, 0.999]).draws
    assert_array_equal(new, np.abs(np.round(new)))
    assert (counts.predictive.pmf([2, 5, 8, 30]) > 0).all()
    assert counts.predictive.pmf(np.arange(20_000)).sum() == pytest.approx(1, abs=1e-5)


def test_two_positive_values_do_not_prove_a_positive_mean():
    assert holds(sb.fit([0.3, 1.1], PROCESS, rng=0).expect(), 0)


def test_an_update_sets_the_base_again():
    more = np.random.default_rng(0).normal(size=50)
    updated = sb.fit([2.0], PROCESS, rng=0).update(more)
    assert updated.prior == sb.fit(np.append(2, more), PROCESS, rng=0).prior
