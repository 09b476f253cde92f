import json

import numpy as np
import pytest
from scipy import stats

import stickbreak as sb

X = np.random.default_rng(0).normal(np.repeat([0, 6], 100), 1)
QUICK = {"draws": 200, "chains": 2, "rng": 0}
RIGID = sb.ExponentialFamily(scales=[0.1])


@pytest.fixture(scope="module")
def result():
    priors = {"<rigid>": RIGID, "process": sb.DirichletProcess(), "free": sb.ExponentialFamily()}
    return sb.compare(X, priors, **QUICK)


def test_ranks_by_paired_scores(result):
    best, rigid, process = result.rows
    assert list(result.posteriors) == [result.best, "<rigid>", "process"]
    gaps = result["<rigid>"].loo().pointwise - result["free"].loo().pointwise
    assert rigid.difference == pytest.approx(gaps.sum())
    assert rigid.difference_se == pytest.approx(stats.sem(gaps) * len(X))
    assert (best.difference, best.difference_se, best.distance, best.shift) == (0, 0, 0, 0)
    assert (process.loo, process.distance) == (None, None)
    assert process.shift < 1 < rigid.shift
    assert result.notes[0] == "free predicts best, by more than two standard errors."


def test_distance_is_between_the_predictives(result):
    grid = np.linspace(-8, 14, 2201)
    gap = result["free"].predictive.pdf(grid) - result["<rigid>"].predictive.pdf(grid)
    assert result.rows[1].distance == pytest.approx(abs(gap).sum() * 0.01 / 2, abs=1e-3)


def test_posteriors_are_those_of_fit(result):
    alone = sb.fit(X, RIGID, **QUICK)
    assert result.rows[1].answers["mean"] == (alone.expect().median, *alone.expect().interval())


def test_outputs(result):
    assert json.loads(json.dumps(result.to_dict()))["rows"][2]["name"] == "process"
    assert "process has no score" in repr(result)
    assert "&lt;rigid&gt;" in result._repr_html_()
    assert "<rigid>" not in result._repr_html_()


def test_rounding_and_point_masses_are_scored_alike():
    x = np.append(np.round(X, 1), np.full(80, 20))
    priors = [RIGID, RIGID, sb.PolyaTree()]
    result = sb.compare(x, priors, **{**QUICK, "rng": np.random.default_rng(0)})
    assert [row.name for row in result.rows] == ["PolyaTree", repr(RIGID), f"{RIGID!r} #2"]
    assert result.rows[1].difference == result.rows[2].difference < 0


def test_chances_are_not_ranked_against_densities():
    counts = np.random.default_rng(0).poisson(4, 60)
    priors = {"a": RIGID, "b": sb.PolyaTree(), "counts": sb.DPMixture(kernel="poisson")}
    assert sb.compare(counts, priors, **QUICK).best == "counts"
    exact = sb.compare(counts, priors, resolution=0, **QUICK)
    assert (exact.rows[-1].name, exact.rows[-1].loo) == ("counts", None)


@pytest.mark.parametrize(
    ("x", "priors", "message"),
    [
        (X, RIGID, "give a list"),
        (X, [RIGID], "from 2 to"),
        (X, [RIGID, "auto"], "priors has 'auto'"),
        (X.reshape(-1, 2), [RIGID, RIGID], "one column"),
        (X, [RIGID, sb.Bernstein(base=stats.expon())], "Fitting Bernstein"),
    ],
)
def test_bad_input(x, priors, message):
    with pytest.raises((ValueError, TypeError), match=message):
        sb.compare(x, priors, **QUICK)


def test_dates_are_compared_and_shown_as_dates():
    days = np.datetime64("2024-01-01") + np.random.default_rng(0).integers(0, 200, 60)
    comparison = sb.compare(days, [sb.PolyaTree(), sb.DirichletProcess()], draws=100, rng=0)
    answers = dict(zip(*comparison.answers_table()[:2], strict=True))
    assert answers["median"].startswith("2024-0")
    assert " d (" in answers["sd"]
