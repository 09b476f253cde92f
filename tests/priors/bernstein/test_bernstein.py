import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

import stickbreak as sb
from stickbreak.inference.hyperpriors import SCORES
from stickbreak.priors.bernstein import sampler
from stickbreak.priors.bernstein.basis import BernsteinDensities, Terms, table
from stickbreak.priors.bernstein.hamiltonian import Metric, Target, factorize, trajectory
from tests import calibration

X = np.array([0.1, 0.15, 0.4, 0.8, 0.85])


def betas(order):
    j = np.arange(1, order + 1)[:, None]
    return stats.beta(j, order - j + 1)


@pytest.fixture
def plant(monkeypatch):
    rates, shapes = sampler.draw_rates, sampler.BernsteinChain._shapes

    def even_split(weights, old, new, concentration, rng):
        return np.diff(np.interp(new, old, np.append(0, np.cumsum(weights))))

    def no_late_entry(*arguments):
        own, others = rates(*arguments)
        return own, np.full_like(others, others.max())

    def planted(mistake):
        if mistake == "no poles":
            flattened = lambda self: np.maximum(shapes(self), 1)  # noqa: E731
            monkeypatch.setattr(sampler.BernsteinChain, "_shapes", flattened)
        elif mistake:  # the loop runs as plain Python, so that a helper can be swapped
            wrong = {"even split": ("_regroup", even_split), "entry": ("draw_rates", no_late_entry)}
            loop = getattr(sampler.sweep, "py_func", sampler.sweep)
            monkeypatch.setattr(sampler, "sweep", loop)
            monkeypatch.setattr(sampler, *wrong[mistake])

    return planted


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.sampled_from([1, 2, 7, 60, 1000]), st.floats(0, 1), st.floats(1e-6, 1))
def test_polynomials_and_tables_match_scipy(order, u, share):
    weights, top = np.random.default_rng(order).dirichlet(np.ones(order)), u + share * (1 - u)
    batch = BernsteinDensities(np.pad(weights, (0, 3))[None], np.array([order]))
    u = round(u, 12)
    for method in ("pdf", "cdf", "sf"):
        expected = weights @ getattr(betas(order), method)(u)
        assert_allclose(getattr(batch, method)(u)[0], expected, rtol=1e-9, atol=1e-14)
    rows = Terms(np.array([u]), np.array([u]), np.array([max(top, u)]), np.ones(2), 2)
    masses = betas(order).cdf(max(top, u)) - betas(order).cdf(u)
    assert_allclose(table(rows, order), np.hstack([betas(order).pdf(u), masses]), atol=1e-9)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(1, 40), st.integers(0, 100))
def test_band_algebra_matches_lapack(size, seed):
    rng = np.random.default_rng(seed)
    starts = rng.integers(np.arange(size) + 1)
    lower = np.tril(rng.random((size, size))) * (np.arange(size) >= starts[:, None]) + np.eye(size)
    factor, found, inverse = factorize(lower @ lower.T)
    assert_allclose(factor, lower, atol=1e-9)
    assert found.tolist() == starts.tolist()
    assert_allclose(inverse, np.linalg.inv(lower @ lower.T), atol=1e-9)


def test_the_predictive_is_the_mean_of_draws_of_many_orders():
    prior, u = sb.Bernstein().with_hyperpriors(), np.linspace(0, 1, 21)
    post = sb.fit(X, prior, support=(0, 1), draws=100, rng=0)
    assert len(set(post.draws.inner.orders)) > 10
    assert_allclose(post.predictive.pdf(u), post.pdf(u).mean, rtol=1e-10)


def test_reference_evidence():
    post = sb.fit(X, sb.Bernstein(3, 1), support=(0, 1), resolution=0, rng=0)
    assert post.log_evidence == pytest.approx(-0.7190601520, abs=1e-10)


def test_evidence_sums_over_orders_and_labels():
    base, evidence = stats.beta(2, 1, scale=10), 0.0
    for order in range(1, 6):
        shapes = 2.5 * np.diff(base.cdf(np.linspace(0, 10, order + 1)))
        terms = np.hstack([betas(order).pdf(X[:4]) / 10, betas(order).sf(0.6)])
        for labels in itertools.product(range(order), repeat=5):
            urn = special.poch(shapes, np.bincount(labels, minlength=order)).prod()
            evidence += urn / special.poch(2.5, 5) * terms[labels, range(5)].prod() / 5
    data = sb.Observations.censored([*10 * X[:4], 6], right=[0, 0, 0, 0, 1])
    post = sb.fit(data, sb.Bernstein(stats.randint(1, 6), 2.5, base), resolution=0, rng=0)
    assert post.log_evidence == pytest.approx(np.log(evidence), abs=1e-5)


def test_evidence_is_refused_where_it_cannot_be_enumerated():
    x = np.random.default_rng(0).random(60)
    with pytest.raises(ValueError, match="no formula"):
        _ = sb.fit(x, sb.Bernstein(30, 1), support=(0, 1), draws=40, rng=0).log_evidence


@pytest.mark.parametrize("mistake", [None, "even split", "entry"])
def test_geweke_with_learnt_order_and_concentration(mistake, plant):
    rng, nodes, entry = np.random.default_rng(0), np.linspace(0, 1, 841), 0.6
    tables = sampler.PriorTables(nodes, nodes**2, np.log([1, 1, 2, 3, 2, 1, 1]), 0.7 + 0.7 * SCORES)
    tables.log_orders[0] = -np.inf

    def from_prior():
        order, score = rng.choice(7, p=np.exp(tables.log_orders) / 10), rng.normal()
        shapes = np.exp(0.7 + 0.7 * score) * np.diff(np.linspace(0, 1, order + 1) ** 2)
        return rng.dirichlet(shapes), score

    def rows_from(weights):
        """Three exact values and fifteen on either side of 0.8. All but two entered late."""
        order, j = len(weights), np.arange(1, len(weights) + 1)
        above = special.betaincc(j, order - j + 1, np.array([[0], [0], [entry], [0.8]]))
        labels = [rng.choice(order, p=weights * own / (weights @ own)) for own in above[:3]]
        tails = above[range(3), labels] * rng.random(3)
        points = special.betainccinv(j[labels], order - j[labels] + 1, tails)
        high = rng.binomial(15, weights @ above[3] / (weights @ above[2]))
        counts = np.array([1, 1, 1, 15 - high, high, -2, -16], float)
        return Terms(points, np.array([entry, 0.8, 0, entry]), np.array([0.8, 1, 1, 1]), counts, 5)

    def statistics(weights, score):
        mean = weights @ np.arange(1, len(weights) + 1) / (len(weights) + 1)
        return len(weights), score, round(mean, 9), round(weights.max(), 9)

    plant(mistake)
    state, chain = from_prior(), []
    for _ in range(5000 if mistake else 15_000):
        state = sampler.sweep(rows_from(state[0]), tables, *state, 1 if mistake else 3, rng)
        chain.append(statistics(*state))
    verdict = calibration.geweke([statistics(*from_prior()) for _ in range(5000)], chain)
    assert verdict.failed if mistake else verdict.passed, verdict


@pytest.mark.parametrize(
    ("concentration", "mistake"),
    [(1.5, None), (4, None), (10, None), (1.5, "no poles")],
)
def test_hmc_steps_match_importance_sampling(concentration, mistake, plant, monkeypatch):
    lower, upper = np.array([0.1, 0.2, 0.5, 0.6, 0.7]), np.array([0.1, 0.2, 0.5, 0.8, 1])
    entry, counts = np.array([0, 0, 0.3, 0.5, 0]), np.array([2, 1, 1, 3, 1])
    weights = np.random.default_rng(1).dirichlet(np.full(4, concentration / 4), 200_000)
    basis = betas(4)
    terms = np.where(lower == upper, basis.pdf(lower), basis.cdf(upper) - basis.cdf(lower))
    ratios = np.exp(np.log(weights @ terms / (weights @ basis.sf(entry))) @ counts)
    ratios /= ratios.sum()
    expected = ratios @ weights
    error = np.sqrt(ratios**2 @ (weights - expected) ** 2)

    plant(mistake)
    monkeypatch.setattr(sampler, "LABELS_MIX_UP_TO", 0)
    data = sb.Observations.intervals(lower, upper, counts=counts, entry=entry)
    prior = sb.Bernstein(4, concentration)
    post = sb.fit(data, prior, support=(0, 1), resolution=0, draws=4000, chains=1, rng=0)
    verdict = calibration.matches(post.draws.inner.weights, expected, error)
    assert verdict.failed if mistake else verdict.passed, verdict


@pytest.mark.parametrize("planted", [False, True])
def test_trajectories_under_a_constant_gradient_alone_are_exact(planted):
    """With no data the weights are exponential, and no trajectory should need rejecting."""
    rng, rates = np.random.default_rng(0), np.linspace(0.5, 2, 30)
    factor, starts, inverse = factorize(np.eye(30) + np.eye(30, k=-1) / 2.1)
    rebounds = np.diag(np.diag(inverse)) if planted else inverse
    metric = Metric(factor, starts, rebounds, -rates, -inverse @ rates)
    nothing = np.zeros((1, 30)), np.array([[0, 30]]), np.ones(1), np.zeros(1), np.zeros(30)
    weights = rng.exponential(1 / rates, (2000, 30))
    target = Target(*nothing, rates)
    log_ratios = [trajectory(target, metric, h, rng.standard_normal(30), 2.0, 2) for h in weights]
    assert (np.abs(log_ratios).max() < 1e-9) != planted
    verdict = calibration.matches(np.exp(-weights * rates), 0.5)
    assert verdict.failed if planted else verdict.passed, verdict


@pytest.mark.parametrize("planted", [False, True])
def test_exchanges_keep_exact_posterior_draws_exact(planted):
    rng, shapes = np.random.default_rng(0), np.linspace(0.05, 0.3, 9)
    edges = np.linspace(0, 1, 6)
    bars = np.diff(betas(9).cdf(edges))
    columns = np.column_stack([bars, np.ones(9)])
    changes = []
    for before in rng.dirichlet(shapes, 3000):  # given data drawn from it, a posterior draw
        counts = np.append(rng.multinomial(100, before @ bars), -100.0)
        rows = Terms(np.empty(0), np.append(edges[:-1], 0), np.append(edges[1:], 1), counts, 5)
        after = before.copy()
        sampler.exchange(rows, columns, after, shapes * (1.5 if planted else 1), 200, rng)
        pair = np.array([before, after])
        statistics = np.column_stack([pair, np.sqrt(pair).sum(1), np.log(pair @ columns) @ counts])
        changes.append(statistics[1] - statistics[0])
    verdict = calibration.matches(changes, 0)
    assert np.mean(np.abs(changes)[:, :9].sum(axis=1)) > 0.1
    assert verdict.failed if planted else verdict.passed, verdict


@pytest.mark.parametrize("order", [16, 120])  # the second has narrow bands and many bounces
def test_calibration_on_a_million_values(order):
    prior, edges = sb.Bernstein(order, order), np.linspace(0, 1, 41)

    def experiment(rng):
        truth = prior.draw(1, rng=rng)
        counts = rng.multinomial(10**6, np.diff(truth.cdf(edges)[0]))
        data = sb.Observations.histogram(counts, edges)
        post = sb.fit(data, prior, support=(0, 1), draws=150, chains=1, rng=rng)

        def seen(draws):
            fit = np.log(np.diff(draws.cdf(edges))) @ counts
            return np.column_stack([draws.pdf([0.02, 0.5]), draws.inner.weights[:, 7], fit])

        return seen(truth)[0], seen(post.draws)

    verdict = calibration.simulation_based(experiment, 50)
    assert verdict.passed, verdict


def test_converges_on_ten_million_values():
    edges = np.linspace(-6, 6, 3001)
    truth = stats.Mixture([stats.Normal(mu=-1, sigma=0.6), stats.Normal(mu=1, sigma=0.8)])
    counts = np.random.default_rng(0).multinomial(10**7, np.diff(truth.cdf(edges)))
    post = sb.fit(sb.Observations.histogram(counts, edges), sb.Bernstein(), rng=0)
    deciles = truth.icdf(np.linspace(0.1, 0.9, 9))
    density = post.pdf(deciles)
    assert density.rhat.max() <= 1.05
    assert density.ess.min() >= 200
    assert calibration.Verdict((density.mean - truth.pdf(deciles)) / density.sd).passed


@pytest.mark.parametrize(
    ("prior", "support"), [(sb.Bernstein(), None), (sb.Bernstein(20, 10), (0, 9))], ids=repr
)
def test_conformance(prior, support):
    sb.testing.check_prior(prior, support=support)


def test_prior_draws_centre_on_the_base():
    draws = sb.Bernstein(stats.randint(1, 9), 0.01, stats.expon()).draw(4000, rng=0)
    assert calibration.matches(draws.cdf([0.3, 2]), stats.expon.cdf([0.3, 2])).passed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"order": 0}, "order is 0"),
        ({"order": 2.5}, "order is 2.5"),
        ({"order": 1001}, "from 1 to 1,000"),
        ({"order": stats.expon()}, "discrete SciPy"),
        ({"order": stats.poisson(5000)}, "order is poisson"),
        ({"concentration": 0}, "concentration is 0"),
        ({"base": "uniform"}, "not a SciPy"),
        ({"base": stats.uniform(50, 1)}, "almost no mass"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        sb.fit([1.1, 2.3, 3.7], sb.Bernstein(**arguments), support=(0, 5))
