"""DPMixture as users meet it."""

from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import stickbreak as sb
from stickbreak import kernels
from stickbreak.distributions.mixture import NormalMixture, PoissonMixture
from stickbreak.priors.mixture import callbacks
from stickbreak.priors.mixture.kernels import COMPILED, NAMED

BASE = sb.NormalInverseGamma(mean=0, kappa=0.5, shape=3, rate=1.5)
QUICK = {"draws": 200, "chains": 2, "rng": 0}


def test_the_default_conforms():
    sb.testing.check_prior(sb.DPMixture())


def test_conforms_on_a_half_line():
    sb.testing.check_prior(sb.DPMixture(kernel="common-scale"), support=(0, np.inf))


def test_a_given_base_is_in_the_datas_units_within_bounds():
    def moved(a, b):
        return sb.DPMixture(1, 0.2, sb.NormalInverseGamma(a * (4 + b), 0.2, 3, a**2))

    sb.testing.check_prior(moved(1, 0), support=(0.5, 8), moved=moved)


@pytest.mark.parametrize(
    ("kernel", "truth"),
    [
        ("lognormal", stats.lognorm(0.7, scale=30)),
        ("gamma", stats.gamma(0.7, scale=1e-9)),
        ("weibull", stats.weibull_min(1.5, scale=1e6)),
        ("beta", stats.beta(0.6, 3)),
        ("poisson", stats.poisson(4)),
        ("poisson", stats.poisson(1e6)),
    ],
)
def test_a_kernel_recovers_its_own_family(kernel, truth):
    x = truth.ppf((np.arange(2000) + 0.5) / 2000)  # a sample without sampling error
    post = sb.fit(x, sb.DPMixture(kernel=kernel), **QUICK)
    points = truth.ppf([0.02, 0.3, 0.7, 0.98])
    for estimate, value in [(post.cdf(points), truth.cdf(points)), (post.expect(), truth.mean())]:
        assert np.all(abs(estimate.mean - value) < 0.5 * estimate.draws.std(axis=0))
    assert post.has_density == (kernel != "poisson")
    sb.testing.check_mass(post)
    sb.testing.check_agreement(post)


@dataclass(frozen=True)
class Logistic(kernels.Kernel):
    def logpdf(self, t, location, scale):
        z = (t - location) / scale
        return special.log_expit(z) + special.log_expit(-z) - np.log(scale)

    def cdf(self, t, location, scale):
        return special.expit((t - location) / scale)


def test_a_users_kernel():
    truth = stats.logistic(3, 2)
    post = sb.fit(truth.rvs(2000, random_state=0), sb.DPMixture(kernel=Logistic()), **QUICK)
    assert post.predictive.pdf([-3, 3, 6]) == pytest.approx(truth.pdf([-3, 3, 6]), rel=0.12)


def test_an_error_in_a_users_kernel_reaches_the_caller():
    class Broken(Logistic):
        def logpdf(self, t, location, scale):
            raise ZeroDivisionError("mine")

    with pytest.raises(ZeroDivisionError, match="mine"):
        sb.fit([1.1, 2.3, 3.7], sb.DPMixture(kernel=Broken()), **QUICK)


@pytest.mark.parametrize("base", [None, sb.NormalInverseGamma()])
def test_an_outlier_leaves_the_bulk_alone(base):
    x, grid = np.random.default_rng(0).normal(size=999), np.linspace(-2, 2, 9)
    clean, spoilt = (sb.fit(v, sb.DPMixture(base=base), rng=0) for v in (x, np.append(x, 1e4)))
    assert spoilt.diagnostics.converged
    change = spoilt.pdf(grid).mean - clean.pdf(grid).mean
    assert np.all(abs(change) < clean.pdf(grid).draws.std(axis=0))


@pytest.mark.parametrize("support", [None, (0, None)])
@pytest.mark.parametrize("size", [50, 1000])
def test_empty_components_dont_blow_up_the_moments(size, support):
    x = np.random.default_rng(0).gamma(5, size=size)
    own_tails = sb.DPMixture(base=sb.kernels.BoundedBase())
    post = sb.fit(x, own_tails, support=support, rng=0)
    resamples = np.random.default_rng(1).choice(x, (2000, size))
    for estimate, statistic, most in [(post.expect(), np.mean, 1.5), (post.std(), np.std, 2.5)]:
        bootstrap = np.ptp(np.quantile(statistic(resamples, axis=1), [0.025, 0.975]))
        assert np.ptp(estimate.interval()) < most * bootstrap


@pytest.mark.parametrize("base", [None, sb.NormalInverseGamma()])
@pytest.mark.parametrize("unit", [1e-120, 1e120])
def test_learnt_bases_work_in_extreme_units(base, unit):
    x = np.random.default_rng(0).normal(size=500)
    spread = sb.fit(unit * x, sb.DPMixture(base=base), **QUICK).std() / unit
    assert spread.median == pytest.approx(x.std(), rel=0.05)


def test_converges_on_a_billion_rows():
    edges = np.r_[-np.inf, np.linspace(-5, 5, 2001), np.inf]
    truth = NormalMixture([0.7, 0.3], [-0.5, 1], [0.8, 0.3])
    counts = np.random.default_rng(0).multinomial(10**9, np.diff(truth.cdf(edges)[0]))
    post = sb.fit(sb.Observations.histogram(counts, edges), sb.DPMixture(), **QUICK)
    density = post.pdf([-2, -1, 0, 1])
    assert post.diagnostics.converged
    assert np.all(abs(density.mean - truth.pdf([-2, -1, 0, 1])) < 4 * density.draws.std(axis=0))
    assert np.all(density.draws.std(axis=0) < 1e-4)


def test_many_components():
    """With kernels that are all alike, the data say nothing, and the count follows the prior."""
    prior = sb.DPMixture(60, base=sb.NormalInverseGamma(0, 1e8), kernel=kernels.Normal(scale=1))
    count = sb.fit(np.linspace(-2, 2, 150), prior, resolution=0, **QUICK).parameters["clusters"]
    assert abs(count.mean - np.sum(60 / (60 + np.arange(150)))) < 4 * count.mcse


def test_learnt_parameters_are_reported():
    prior = sb.DPMixture(discount=stats.beta(1, 5), base=sb.NormalInverseGamma(kappa=0.1))
    post = sb.fit(np.random.default_rng(0).normal(500, 10, 200), prior, **QUICK)
    assert set(post.parameters) == {
        "concentration",
        "discount",
        "mean",
        "shape",
        "rate",
        "clusters",
    }
    assert post.prior.base.kappa == 0.1
    assert 480 < post.parameters["mean"].median < 520
    assert 10 < post.parameters["rate"].median < 1000


@pytest.mark.parametrize("discount", [0, 0.3, 0.9])
def test_prior_draws_have_the_process_moments(discount):
    draws = sb.DPMixture(2, discount, BASE).draw(2000, rng=0)
    assert draws.weights.sum(axis=1) == pytest.approx(1)
    ties, densities = np.sum(draws.weights**2, axis=1), draws.pdf(1.0)[:, 0]
    student = stats.t(6, 0, np.sqrt(1.5 / 3 * (1 + 1 / 0.5)))
    for values, expected in [(ties, (1 - discount) / 3), (densities, student.pdf(1.0))]:
        assert abs(values.mean() - expected) < 4 * stats.sem(values)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: sb.DPMixture(concentration=-1), "concentration is -1"),
        (lambda: sb.DPMixture(discount=1), "discount is 1"),
        (lambda: sb.DPMixture(discount=stats.gamma(2)), "discount is gamma"),
        (lambda: sb.DPMixture(kernel="cauchy"), "kernel is 'cauchy'"),
        (lambda: sb.DPMixture(kernel=kernels.Normal), "instance"),
        (lambda: sb.DPMixture(base=stats.norm()), "base is norm"),
        (lambda: sb.DPMixture().draw(3), "set from the data"),
        (lambda: sb.NormalInverseGamma(mean=np.nan), "mean is nan"),
        (lambda: sb.NormalInverseGamma(rate=0), "rate is 0"),
        (lambda: kernels.Normal(scale="shared"), "scale is 'shared'"),
        (lambda: kernels.BoundedBase(low=2, high=1), "each must be below"),
        (lambda: sb.fit([1.5, 2.1, 4], sb.DPMixture(kernel="diagonal")), "several columns"),
        (lambda: sb.fit([-1.5, 2.1, 4], sb.DPMixture(kernel="gamma")), "-1.5"),
        (lambda: sb.fit([0.5, 0.2, 4], sb.DPMixture(kernel="beta")), "data has 4"),
        (lambda: sb.fit([1.5, 2, 4], sb.DPMixture(kernel="poisson")), "1.5.*whole numbers"),
        (lambda: sb.fit(np.arange(5e3), sb.DPMixture(1e6), **QUICK), "1,024 components"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()


COMPONENTS = st.tuples(st.floats(0.01, 1), st.integers(-50, 50), st.floats(0.01, 20))


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(COMPONENTS, min_size=1, max_size=5))
def test_normal_mixtures_match_scipy(components):
    weights, means, sds = np.transpose(components)
    weights /= weights.sum()
    batch = NormalMixture(*(np.append(a, 0) for a in (weights, means, sds)))
    parts, x = stats.norm(means, sds), np.linspace(-120, 120, 97)
    for curve in ("pdf", "cdf", "sf"):
        expected = getattr(parts, curve)(x[:, None]) @ weights
        assert getattr(batch, curve)(x)[0] == pytest.approx(expected, rel=1e-10, abs=1e-290)
    logs = special.logsumexp(parts.logpdf(x[:, None]), b=weights, axis=1)
    assert batch.logpdf(x)[0] == pytest.approx(logs, rel=1e-10)
    p = np.array([1e-12, 0.013, 0.51, 0.999])
    assert batch.cdf(batch.ppf(p))[0] == pytest.approx(p, rel=1e-8)
    for order in range(1, 5):
        assert batch.moment(order)[0] == pytest.approx(parts.moment(order) @ weights, 1e-10, 1e-9)


@pytest.mark.parametrize("rates", [(0.01, 7), (3, 4e5)])
def test_poisson_mixtures_match_scipy(rates):
    weights, parts = np.array([0.4, 0.6]), stats.poisson(rates)
    batch = PoissonMixture(weights[None], np.array([rates]))
    p = np.array([0.001, 0.3, 0.7, 0.9999])
    counts = batch.ppf(p)[0, :, None]
    assert np.all((parts.cdf(counts - 1) @ weights < p) & (p <= parts.cdf(counts) @ weights))
    for order in (1, 2, 3):
        assert batch.moment(order)[0] == pytest.approx(parts.moment(order) @ weights)
    assert batch.expect(np.square)[0] == pytest.approx(parts.moment(2) @ weights, rel=1e-5)


@pytest.mark.parametrize("name", ["gamma", "beta", "poisson", "weibull"])
def test_compiled_kernels_equal_their_classes(name):
    kernel, rng = NAMED[name], np.random.default_rng(0)
    compiled = callbacks.PROTOTYPE(callbacks.compiled_address(COMPILED[type(kernel)]))
    origin, unit, exact = 1.3, 1.7, 0 if name == "poisson" else 20
    for location, scale in zip(rng.normal(0, 2, 200), 10 ** rng.uniform(-2.5, 1, 200), strict=True):
        ends = np.append(location + scale * rng.normal(0, 4, 200), [-1e100, 1e100])
        ends[exact:].sort()
        out, t = np.empty(202), origin + unit * ends
        shape = origin + unit * location, unit * scale
        compiled(location, scale, ends.ctypes.data, exact, 202, out.ctypes.data, origin, unit)
        with np.errstate(all="ignore"):
            expected = np.where(ends < location, kernel.cdf(t, *shape), -kernel.sf(t, *shape))
            expected[:exact] = unit * np.exp(kernel.logpdf(t[:exact], *shape))
        np.testing.assert_allclose(out, expected, rtol=1e-6, atol=1e-14)


def test_spikes_narrower_than_a_cell_get_their_width():
    rng = np.random.default_rng(0)
    x = np.append(rng.normal(size=200_000), rng.normal(0.5, 0.004, 1500))
    grid = 0.5 + np.array([-0.008, -0.004, 0, 0.004, 0.008])
    truth = (200_000 * stats.norm.pdf(grid) + 1500 * stats.norm.pdf(grid, 0.5, 0.004)) / len(x)
    density = sb.fit(x, sb.DPMixture(), rng=0).pdf(grid).draws
    assert np.all(abs(density.mean(axis=0) - truth) < 4 * density.std(axis=0))
    assert np.all(density.std(axis=0) < 0.06 * truth)  # the counts alone allow about 0.03
