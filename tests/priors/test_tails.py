"""The prior on the tails, on bulks whose own tails are known."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import stickbreak as sb
from stickbreak.data.observations import Observations
from stickbreak.distributions.fixed import Fixed
from stickbreak.distributions.mixture import NormalMixture
from stickbreak.priors import tails
from stickbreak.priors.tails import Exceedances, pareto_posterior, with_tails
from tests.calibration import matches, simulation_based

DRAWS = 2000


def spliced(law, data, seed=0):
    """Tails on a bulk that is certain of the law."""
    return with_tails(Fixed(law, DRAWS), data.merged(), np.random.default_rng(seed))


def typical(law, n):
    return Observations.exact(law.ppf(np.arange(1, n + 1) / (n + 1)))


def censored_at(law, n, end):
    x = typical(law, n).lower
    return Observations.censored(np.minimum(x, end), right=x > end).within((0, np.inf))


def interval(draws):
    return np.quantile(draws, [0.025, 0.975], method="nearest")


def pareto_experiment(rng, counts_censored=True):
    """Forty values from SciPy's law, watched until 32 have failed."""
    index = np.inf
    while not tails.INDEX_RANGE[0] < index < tails.INDEX_RANGE[1]:
        index = tails.INDEX_CENTRE + tails.INDEX_SCALE * rng.standard_t(tails.INDEX_DF)
    x = np.sort(stats.genpareto.rvs(index, 0, 3, size=40, random_state=rng))[:32]
    values = Exceedances(x[-1] - x, np.ones(32), x[-1], 8 if counts_censored else 0)
    return [np.log(3 + index * x[-1]), index], np.transpose(pareto_posterior(values, 200, rng))


def test_the_pareto_posterior_is_calibrated():
    assert simulation_based(pareto_experiment, 400).passed
    assert simulation_based(lambda rng: pareto_experiment(rng, counts_censored=False), 50).failed


def test_the_shape_between_the_ends_is_kept():
    law = stats.gumbel_r()
    data = typical(law, 100)
    x = np.linspace(*data.extremes, 9)
    ratios = spliced(law, data).pdf(x) / law.pdf(x)
    assert_allclose(ratios, np.tile(ratios[:, :1], 9))
    assert np.median(ratios) == pytest.approx(1)


def test_an_absurd_tail_is_replaced():
    """A Cauchy bulk is nearly flat over these values, so they show no power tail."""
    draws = spliced(stats.cauchy(), Observations.exact(np.linspace(-1, 1, 50)))
    assert np.isfinite(interval(draws.moment(1))).all()


def test_a_record_that_the_bulk_rules_out_can_be_beaten():
    x = np.append(typical(stats.norm(), 200).lower, 7)
    chances = spliced(stats.norm(), Observations.exact(x)).sf(7) * len(x)
    # In the loose draws, n times the chance is about exponential.
    moments = np.column_stack([chances, chances > 1])
    assert matches(moments, tails.LOOSE * np.array([1, np.exp(-1)])).passed


@pytest.mark.parametrize("n", [10, 100, 10_000])
@pytest.mark.parametrize("law", [stats.norm(), stats.expon(), stats.uniform()])
def test_light_tails_keep_their_moments(law, n):
    assert np.isfinite(interval(spliced(law, typical(law, n)).moment(2))).all()


def test_a_power_tail_is_learnt():
    law = stats.cauchy()
    assert np.isinf(interval(spliced(law, typical(law, 1000)).moment(1))).all()
    indices = spliced(law, typical(law, 100_000)).tail_indices()
    assert_allclose(np.median(indices, axis=0), 1, atol=0.1)


def test_the_gap_before_a_second_mode_is_not_extrapolated():
    bulk = NormalMixture(*np.tile([[[0.985, 0.015]], [[0, 100]], [[1, 20]]], (1, DRAWS, 1)))
    x = bulk.take(np.array([0])).ppf(np.arange(1, 3001) / 3001)[0]
    draws = with_tails(bulk, Observations.exact(x), np.random.default_rng(0))
    low, high = interval(draws.moment(2))
    assert low < bulk.moment(2)[0] < high < 2 * low


def test_units_and_direction_do_not_matter():
    x = typical(stats.gumbel_r(), 200).lower
    plain = spliced(stats.gumbel_r(), Observations.exact(x))
    scaled = spliced(stats.gumbel_r(3e-9, 1e-8), Observations.exact(3e-9 + 1e-8 * x))
    levels = np.array([1e-4, 0.5, 1 - 1e-4])
    assert_allclose((scaled.ppf(levels) - 3e-9) / 1e-8, plain.ppf(levels), rtol=1e-5)
    mirrored = spliced(stats.gumbel_l(), Observations.exact(-x))
    assert stats.ks_2samp(-mirrored.ppf(1e-4)[:, 0], plain.ppf(1 - 1e-4)[:, 0]).pvalue > 1e-4


def test_mass_stays_within_the_support_and_above_zero():
    law = stats.lognorm(1)
    assert spliced(law, typical(law, 30)).support == (0, np.inf)
    draws = spliced(law, typical(law, 30).within((0, 100)))
    assert draws.support == (0, 100)
    assert_allclose(draws.cdf(100 - 1e-9), 1)
    assert spliced(stats.norm(2), typical(stats.norm(2), 30)).cdf(0).mean() > 0.005


def test_a_hard_edge_is_mostly_kept():
    law = stats.uniform(5, 1)
    draws = spliced(law, typical(law, 500))
    assert 0.7 < np.mean(draws.sf(6) == 0) < 0.9


@pytest.mark.parametrize("n", [100, 100_000])
def test_doubt_after_follow_up_does_not_shrink_with_n(n):
    law, end = stats.expon(), 0.25
    draws = spliced(law, censored_at(law, n, end))
    low, high = interval(draws.ppf(0.5))
    assert low < 0.8 * law.median() < 10 * law.median() < high
    assert interval(draws.sf(1000))[1] > 0.5  # most may never fail


def test_a_hazard_that_has_been_falling_may_stop_falling():
    law = stats.lomax(0.2)
    draws = spliced(law, censored_at(law, 100_000, 30))
    low, high = interval(draws.ppf(0.8))
    assert low < law.ppf(0.8) / 10 < law.ppf(0.8) < high


def test_a_small_hidden_share_leaves_a_usable_mean():
    law = stats.expon()
    low, high = interval(spliced(law, censored_at(law, 300, 3)).moment(1))
    assert 0.9 < low < 1 < high < 2


@pytest.mark.parametrize(
    "data",
    [
        Observations.exact([1.0]),
        Observations.exact([0.0, 2.0]).within((0, np.inf)),
        Observations.censored([1.0] * 30, right=[True] * 30),
        Observations.censored([1.0] * 30, left=[True] * 30).within((0, np.inf)),
        Observations.histogram([10**9], [0.5, 2]),
        Observations.histogram([6 * 10**8, 4 * 10**8, 3], [0, 1, 20, np.inf]),
        Observations.exact([1.0, 2, 3, 4], entry=[0.5, 0.5, 1, 2]),
    ],
)
def test_scant_data_give_whole_distributions(data):
    draws = spliced(stats.expon(), data).take(np.arange(200))
    assert_allclose(draws.expect(np.ones_like), 1, atol=1e-9)
    assert_allclose(draws.cdf(draws.ppf([0.01, 0.5, 0.99])) - [0.01, 0.5, 0.99], 0, atol=1e-7)
    assert not np.isnan(draws.moment(2)).any()
    assert draws.support[0] >= (data.support[0] if data.entry is None else 0.5)


def test_tails_are_saved(tmp_path):
    post = sb.fit(typical(stats.gamma(3), 50), sb.LogSpline(), draws=50, rng=0)
    draws = with_tails(post.fit.draws, post.data, np.random.default_rng(0))
    replace(post, fit=replace(post.fit, draws=draws)).save(tmp_path / "tails.stickbreak")
    levels = [1e-6, 0.5, 1 - 1e-6]
    assert_allclose(
        sb.load(tmp_path / "tails.stickbreak").quantile(levels).draws, draws.ppf(levels)
    )
