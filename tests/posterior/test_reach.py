"""Answers that the prior gives, and not the data, are marked and read so."""

import pickle

import numpy as np
import pytest
from scipy import stats

import stickbreak as sb
from stickbreak.groups import Groups

TIMES = np.random.default_rng(0).lognormal(7, 3, 200)
OPTIONS = {"draws": 200, "rng": 0}


def followed(times, end, **options):
    data = sb.Observations.censored(np.minimum(times, end), right=times > end, **options)
    return sb.fit(data, sb.DirichletProcess(5, stats.lomax(0.1, scale=100)), **OPTIONS)


@pytest.fixture(scope="module")
def trial():
    """A third fail by the end of follow-up, and the prior's tail is extremely heavy."""
    return followed(TIMES, 300)


@pytest.mark.parametrize("size", [30, 1000])
def test_a_complete_light_tailed_sample_is_marked_only_past_its_extremes(size):
    x = np.random.default_rng(1).normal(10, 1, size)
    post = sb.fit(x, rng=0)
    assert not any(each.beyond_data for each in post.summary().estimates.values())
    for each in post.var(), post.gini(), post.entropy(), post.modes(), post.expect(np.sin):
        assert each.beyond_data is False
    points = [x.min() - 0.01, x.min(), x.max(), x.max() + 0.01]
    for curve in post.cdf, post.sf, post.pdf, post.hazard:
        assert curve(points).beyond_data.tolist() == [True, False, False, True]
    assert post.quantile([1e-5, 0.5, 1 - 1e-5]).beyond_data.tolist() == [True, False, True]


def test_a_median_after_follow_up_is_not_reached(trial):
    text = str(trial.summary())
    assert trial.quantile(0.95).median > 1e6
    assert trial.quantile(0.5).texts()[0] == "not reached (above 300)"
    assert "The data cover" in text
    assert "e+" not in text + repr(trial.quantile([0.5, 0.9])) + repr(trial.quantile(0.9) / 7)
    assert "quantiles above don't depend" not in text


def test_functionals_are_marked_only_if_they_need_the_unseen_tail(trial):
    for each in trial.expect(), trial.std(), trial.gini(), trial.tail_mean(0.1):
        assert each.beyond_data
    assert not trial.expect(lambda x: np.minimum(x, 250)).beyond_data
    assert not trial.tail_mean(0.1, "lower").beyond_data
    assert trial.functional(lambda d: d.ppf([0.1, 0.9])).beyond_data.tolist() == [False, True]


def test_marks_survive_arithmetic_indexing_and_storage(trial, tmp_path):
    levels, marks = [0.1, 0.2, 0.9], [False, False, True]
    curve = trial.quantile(levels)
    assert np.log(2 * curve - curve[0]).beyond_data.tolist() == marks
    assert (curve - curve[2]).beyond_data.all()
    assert curve[::-1].beyond_data.tolist() == marks[::-1]
    assert curve.to_pandas().beyond_data.tolist() == marks
    assert pickle.loads(pickle.dumps(curve))[2].texts() == curve[2].texts()
    trial.save(tmp_path / "trial.sb")
    assert repr(sb.load(tmp_path / "trial.sb").quantile(levels)) == repr(curve)


def test_contrasts_are_marked_and_never_nan(trial):
    groups = Groups({"a": trial, "b": followed(2 * TIMES, 300)})
    for of in "mean", "median", 0.99:
        contrast = groups.contrast("a", "b", of)
        assert contrast.beyond_data
        assert not np.isnan([contrast.difference.draws, contrast.ratio.draws]).any()
        assert "nan" not in repr(contrast)
        assert "e+" not in repr(contrast)
    assert not groups.contrast("a", "b", lambda post: post.sf(200)).difference.beyond_data
    assert groups.superiority("a", "b").beyond_data
    assert "not reached (above 300)" in repr(groups)


def test_limits_units_and_dates_read_well():
    x = np.random.default_rng(0).uniform(0, 100, 60)
    assay = sb.Observations.censored(np.maximum(x, 50), left=x < 50, unit="min")
    post = sb.fit(assay, sb.DirichletProcess(), support=(0, None), **OPTIONS)
    assert post.quantile(0.1).texts()[0] == "not reached (below 50 min)"
    assert post.cdf([-1, 20, 50]).beyond_data.tolist() == [False, True, False]
    days = np.datetime64("2024-01-01") + np.minimum(x, 30).astype(int)
    post = sb.fit(sb.Observations.censored(days, right=x > 30), sb.DirichletProcess(), **OPTIONS)
    assert post.quantile(0.9).texts()[0] == "not reached (after 2024-01-31)"


def test_counts_of_five_or_more_end_at_four():
    counts = np.random.default_rng(0).poisson(3, 300)
    data = sb.Observations.censored(np.minimum(counts, 5), right=counts >= 5, strict=False)
    post = sb.fit(data, sb.PolyaTree(), **OPTIONS)
    assert post.reach.last == post.latent.reach.last == 4.5
    for curve in post.sf, post.pmf:
        assert curve([4, 5]).beyond_data.tolist() == [False, True]
    assert post.quantile(0.95).texts()[0] == "not reached (above 4)"


def test_the_bootstrap_does_not_reach_past_its_sample_size():
    post = sb.fit(TIMES, sb.DirichletProcess(0), **OPTIONS)
    assert post.quantile([0.99, 0.9999]).beyond_data.tolist() == [False, True]


@pytest.mark.parametrize(
    "data",
    [
        [3.2],
        np.full(20, 5.5),
        sb.Observations.censored(np.full(30, 1000.0), right=np.ones(30, bool)),
        sb.Observations.histogram([0, 5000, 0], [0, 0.1, 0.25, 1]),
    ],
)
def test_data_without_a_shape_leave_the_spread_to_the_prior(data):
    summary = sb.fit(data, **OPTIONS).summary()
    assert summary["sd"].beyond_data
    assert not any(word in str(summary.rows()) for word in ("nan", "inf", "e+"))


def test_a_summary_lists_a_scales_levels_but_invents_none():
    ratings = np.repeat([2, 3, 4, 5], [30, 40, 20, 5])
    bounded, unbounded = (sb.fit(ratings, support=s, **OPTIONS).summary() for s in ((1, 7), None))
    assert [bounded[f"point mass at {k}"].beyond_data for k in (1, 2, 7)] == [True, False, True]
    assert [name[-1] for name in unbounded.estimates if "mass" in name] == list("2345")
