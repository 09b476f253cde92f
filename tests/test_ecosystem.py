"""Posteriors among pandas, SciPy, joblib and notebooks."""

from xml.etree import ElementTree

import joblib
import numpy as np
import pytest
from scipy import stats

import stickbreak as sb

x = np.random.default_rng(0).gamma(4, size=200)


@pytest.fixture(scope="module")
def post():
    return sb.fit(x, sb.DPMixture(), rng=0)


def test_an_estimate_as_a_data_frame(post):
    curve = post.cdf([2, 4, 6])
    frame = curve.to_pandas(0.9)
    assert frame.index.tolist() == [2, 4, 6]
    assert frame["mean"].tolist() == curve.mean.tolist()
    assert frame["high"].tolist() == curve.interval(0.9)[1].tolist()
    assert post.expect().to_pandas()["median"].tolist() == [post.expect().median]
    assert post.summary().to_pandas().loc["mean", "low"] == post.expect().interval()[0]


def test_notebook_tables_are_well_formed_and_keep_names_as_text(post):
    name = "<i>&"
    comparison = sb.compare(x, {name: sb.PolyaTree(), "b": sb.PolyaTree(depth=2)}, rng=0)
    groups = sb.fit_groups({name: x, "b": x + 1}, prior=sb.DirichletProcess(), rng=0)
    joint = sb.fit({name: x, "b": x[::-1]}, rng=0)
    for shown, word in [
        (post, "median"),
        (post.expect(), "95% interval"),
        (post.pdf([1, 2]), "95% interval"),
        (comparison, name),
        (groups, name),
        (joint, name),
    ]:
        page = ElementTree.fromstring(f"<div>{shown._repr_html_()}</div>")
        assert page.find(".//table") is not None
        assert word in "".join(page.itertext())


def test_a_predictive_in_kstest(post):
    assert stats.kstest(x, post.predictive.cdf).pvalue > 0.05
    assert stats.kstest(x + 1, post.predictive.cdf).pvalue < 1e-4


def test_a_predictive_in_make_distribution(post):
    variable = stats.make_distribution(post.predictive)()
    assert variable.cdf(4.0) == pytest.approx(post.predictive.cdf(4.0))
    assert (2 * variable).median() == pytest.approx(2 * post.predictive.median())
    assert (variable + 1).pdf(6.0) == pytest.approx(post.predictive.pdf(5.0))


@pytest.mark.parametrize(
    "name", ["DirichletProcess", "PolyaTree", "AdaptivePolyaTree", "ExponentialFamily", "Bernstein"]
)
def test_both_styles_of_base_give_one_answer(name):
    classic, new = (
        sb.fit(x, getattr(sb, name)(base=base), rng=0).cdf([2, 5])
        for base in (stats.norm(4, 3), stats.Normal(mu=4, sigma=3))
    )
    assert (abs(classic.mean - new.mean) < 4 * np.hypot(classic.mcse, new.mcse)).all()


def test_both_styles_of_hyperprior_give_one_answer():
    classic, new = (
        sb.fit(x, sb.DPMixture(concentration=law), rng=0).parameters["concentration"]
        for law in (stats.uniform(1, 2), stats.Uniform(a=1, b=3))
    )
    assert abs(classic.mean - new.mean) < 4 * np.hypot(classic.mcse, new.mcse)


def test_joblib_keeps_a_posterior_and_its_estimates(post, tmp_path):
    joblib.dump((post, post.expect() / post.std()), tmp_path / "post")
    copy, ratio = joblib.load(tmp_path / "post", mmap_mode="r")
    assert copy.quantile(0.9).interval() == post.quantile(0.9).interval()
    assert not (copy.expect() / copy.std() - ratio).draws.any()
