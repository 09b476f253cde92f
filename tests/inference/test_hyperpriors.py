import numpy as np
import pytest
from scipy import stats

from stickbreak.inference import hyperpriors


@pytest.mark.parametrize("hyperprior", [stats.gamma(3, scale=1e-150), stats.norm(-5, 2)])
def test_a_table_gives_the_quantile_at_any_score(hyperprior):
    table = hyperpriors.tabulated(hyperprior)
    for score in (-2.01, 0.0, 1.234):
        expected = hyperprior.ppf(stats.norm.cdf(score))
        assert hyperpriors.at_score(table, score) == pytest.approx(expected, rel=1e-3, abs=0)


def test_a_vague_hyperprior_stays_positive():
    assert hyperpriors.tabulated(stats.gamma(0.001)).min() > 0
    assert hyperpriors.median(stats.gamma(0.001)) > 0


def test_scores_are_standard_normal_within_their_reach():
    expected = stats.norm.logpdf(-2) - stats.norm.logpdf(0.5)
    assert hyperpriors.log_prior_ratio(0.5, -2.0) == pytest.approx(expected)
    assert hyperpriors.log_prior_ratio(0.5, hyperpriors.REACH) == -np.inf
