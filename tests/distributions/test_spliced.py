"""Spliced draws, against SciPy's closed forms and its quadrature."""

from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from stickbreak.distributions.fixed import Fixed
from stickbreak.distributions.spliced import Spliced, Tail

DEPTHS = np.array([0, 0.1, 0.7, 2.3, 4.6])
LEVELS = np.array([1e-9, 0.01, 0.3, 0.5, 0.9, 0.999, 1 - 1e-6])


def pareto(start, limit, mass, scale, index):
    """One draw's tail, whose pieces all continue the same generalised Pareto law."""
    log_scales = np.log(scale) + index * DEPTHS[None]
    return Tail(*np.array([[start], [limit], [mass]], float), DEPTHS, log_scales, np.array([index]))


def assert_same_law(draws, law, x):
    for method, points in [("logpdf", x), ("pdf", x), ("cdf", x), ("sf", x), ("ppf", LEVELS)]:
        ours, theirs = getattr(draws, method)(points)[0], getattr(law, method)(points)
        assert_allclose(ours, theirs, rtol=1e-6, atol=1e-13, err_msg=method)


@pytest.mark.parametrize("index", [0.0, 0.2, 0.499])
def test_a_pareto_law_spliced_onto_itself_is_unchanged(index):
    law = stats.genpareto(index, 0, 2)
    upper = pareto(3, np.inf, law.sf(3), 2 + 3 * index, index)
    draws = Spliced(Fixed(law), pareto(0, 0, 0, 1, 0), upper)
    assert_same_law(draws, law, np.array([-1, 0.5, 3, 3.01, 8, 40, 500]))
    assert draws.support == (0, np.inf)
    assert draws.moment(1)[0] == pytest.approx(law.mean(), rel=1e-5)
    assert draws.moment(2, law.mean())[0] == pytest.approx(law.var(), rel=1e-5)
    assert draws.moment(3)[0] == pytest.approx(law.moment(3) if index < 1 / 3 else np.inf, rel=1e-5)
    assert draws.expect(np.log1p)[0] == pytest.approx(law.expect(np.log1p), rel=1e-5)


def test_a_lower_tail_mirrors_an_upper_one():
    law = stats.laplace(5, 2)
    lower, upper = pareto(1, -np.inf, law.cdf(1), 2, 0), pareto(6, np.inf, law.sf(6), 2, 0)
    draws = Spliced(Fixed(law), lower, upper)
    assert_same_law(draws, law, np.linspace(-60, 70, 27))
    for order in (1, 2, 3, 6):
        assert draws.moment(order)[0] == pytest.approx(law.moment(order), rel=1e-5)


def test_a_tail_is_conditioned_to_end_at_its_limit():
    law = stats.truncexpon(3)
    draws = Spliced(Fixed(stats.expon()), pareto(0, 0, 0, 1, 0), pareto(1, 3, law.sf(1), 1, 0))
    assert_same_law(draws, law, np.array([0.2, 1, 2, 2.9999, 3, 4]))
    assert draws.moment(2)[0] == pytest.approx(law.moment(2), rel=1e-6)


@pytest.fixture(scope="module")
def crooked():
    """Draws with every kind of tail, on a body that has no mean of its own."""
    rng = np.random.default_rng(0)

    def tail(starts, limits, masses):
        log_scales = np.cumsum(rng.normal(0, 0.7, (3, len(DEPTHS))), axis=1)
        ends = np.array([starts, limits, masses], float)
        return Tail(*ends, DEPTHS, log_scales, np.array([0, 0.1, 0.2]))

    lower = tail([-1, -1, -2], [-np.inf, -3, -2], [0.05, 0.2, 0])
    upper = tail([2, 2, 2], [np.inf, 4, np.inf], [0.6, 0.01, 0.1])
    return Spliced(Fixed(stats.cauchy(), 3), lower, upper)


def test_crooked_tails_agree_with_their_own_density(crooked):
    assert_allclose(crooked.cdf(crooked.ppf(LEVELS)), np.tile(LEVELS, (3, 1)), rtol=1e-6)
    x = np.linspace(-9, 30, 40)
    assert_allclose(crooked.cdf(x) + crooked.sf(x), 1)
    cuts = [-np.inf, -30, *crooked.breaks(), 30, np.inf]

    def terms(t):
        return crooked.pdf(t) * [1, t, t * t, t <= 30]

    pieces = pairwise(cuts)
    areas = sum(integrate.quad_vec(terms, a, b, epsrel=1e-6)[0] for a, b in pieces)
    ours = [np.ones(3), crooked.moment(1), crooked.moment(2), crooked.cdf(30)[:, 0]]
    assert_allclose(np.transpose(ours), areas, rtol=1e-4)
    assert_allclose(crooked.expect(np.square), areas[:, 2], rtol=1e-3)


def test_only_an_unbounded_power_tail_has_an_index(crooked):
    assert crooked.tail_indices().tolist() == [[np.inf, np.inf], [np.inf, np.inf], [np.inf, 5]]
    assert crooked.take(np.array([1])).support == (-3, 4)
