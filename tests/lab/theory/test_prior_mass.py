"""Prior masses against closed forms and plain Monte Carlo, and the rates that follow from them."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import stickbreak as sb
from stickbreak import lab
from stickbreak.numerics import normals
from stickbreak.numerics.sticks import first_sticks

NORMAL, UNIFORM = stats.norm(), stats.uniform()
LOCATION = lab.Parametric(stats.norm, NORMAL)
# How far θ may move in each ball of squared radius t, for N(θ, 1).
REACH = {
    "kl": lambda t: np.sqrt(2 * t),
    "kl-v": lambda t: np.sqrt(2 * np.sqrt(1 + t) - 2),
    "chi2": lambda t: np.sqrt(np.log1p(t)),
}


def agrees(estimate, exact, error=0.0):
    return np.all(abs(estimate.mean - exact) < 4 * np.hypot(estimate.mcse, error))


@pytest.mark.parametrize("ball", REACH)
def test_the_normal_location_model(ball):
    radii = np.array([1, 0.1, 1e-3])
    found = lab.prior_mass(LOCATION, NORMAL, radii, ball=ball, rng=0)
    exact = np.log(special.erf(REACH[ball](radii**2) / np.sqrt(2)))
    assert agrees(found, exact)
    assert not agrees(found, exact + np.log(2))


def test_a_truth_fourteen_prior_deviations_away():
    found = lab.prior_mass(LOCATION, stats.norm(14), 0.05, particles=800, rng=0)
    exact = np.log(NORMAL.sf(14 - REACH["kl"](0.0025)) - NORMAL.sf(14 + REACH["kl"](0.0025)))
    assert exact < -100
    assert agrees(found, exact)


def log_ellipsoid(curvatures, threshold):
    """The log volume of {Σ curvature·x² < threshold}."""
    half = len(curvatures) / 2
    return (
        half * np.log(np.pi * threshold) - special.gammaln(half + 1) - np.log(curvatures).sum() / 2
    )


def small_balls():
    """A ball that is tiny has the mass of its volume times the prior's density at the truth."""
    scales, theta = np.arange(1, 11) ** -1.0, np.zeros(10)
    density = stats.norm.logpdf(theta, 0, scales).sum()
    yield sb.ExponentialFamily(scales=scales), 5e-6, density, np.full(10, 0.5)
    levels = np.repeat([1, 2, 3], [1, 2, 4])
    density = stats.beta.logpdf(0.5, levels**2, levels**2).sum()
    yield sb.PolyaTree(UNIFORM, depth=3, strength=[1, 4, 9]), 1.5e-7, density, 4 * 2.0**-levels


@pytest.mark.parametrize(("prior", "radius", "density", "curvatures"), list(small_balls()))
def test_small_balls_down_to_e_to_the_minus_100(prior, radius, density, curvatures):
    exact = density + log_ellipsoid(curvatures, radius**2)
    assert exact < -100
    assert agrees(lab.prior_mass(prior, UNIFORM, radius, particles=640, rng=0), exact)


BASE = sb.NormalInverseGamma(0, 1, 3, 2)


@pytest.mark.parametrize(
    ("prior", "truth", "radius", "ball"),
    [
        (sb.ExponentialFamily(scales=lambda j: j**-2.0), lab.smooth_truth(2), 0.3, "kl-v"),
        (sb.ExponentialFamily(base=NORMAL, terms=16), stats.norm(0.2), 0.15, "kl"),
        (sb.PolyaTree(UNIFORM, depth=8, strength=lambda k: k**2), stats.beta(2, 2), 0.48, "kl"),
        (sb.Bernstein(order=6, concentration=3), stats.beta(2, 3), 0.4, "chi2"),
        (sb.Bernstein(order=stats.geom(0.3)), stats.beta(2, 3), 0.3, "kl"),
        (sb.DPMixture(1, base=BASE), NORMAL, 0.15, "kl"),
        (sb.DPMixture(1, 0.2, BASE, "lognormal"), stats.gamma(3), 0.5, "kl"),
        (sb.DPMixture(stats.gamma(2), base=BASE, kernel="common-scale"), NORMAL, 0.15, "kl"),
    ],
)
def test_plain_monte_carlo_agrees(prior, truth, radius, ball):
    draws = prior.draw(2000, rng=1)
    measures = {"kl": ["kl"], "kl-v": ["kl", "v"], "chi2": ["chi2"]}[ball]
    scores = np.max([getattr(sb.distances, m)(truth, draws).draws for m in measures], axis=0)
    hits = np.sum(scores < radius**2)
    assert 20 < hits < 500
    found = lab.prior_mass(prior, truth, radius, ball=ball, particles=640, rng=0)
    assert agrees(found, np.log(hits / 2000), hits**-0.5)


def test_a_deep_tree_against_the_sum_of_its_splits():
    # From a uniform truth, KL is the sum over levels of the mean of −½ log 4Y(1 − Y).
    rng = np.random.default_rng(0)
    splits = (rng.beta(k**2, 0.5, (4000, 2 ** (k - 1))) for k in range(1, 11))
    hits = np.sum(sum(-np.log(level).mean(axis=1) / 2 for level in splits) < 0.1)
    found = lab.prior_mass(sb.PolyaTree(UNIFORM, 10), UNIFORM, 0.1**0.5, rng=0)
    assert agrees(found, np.log(hits / 4000), hits**-0.5)
    shallow = lab.prior_mass(sb.PolyaTree(UNIFORM, 6), UNIFORM, 0.1**0.5, rng=0)
    assert not agrees(shallow, np.log(hits / 4000), hits**-0.5)


def test_a_prior_that_can_only_be_drawn_from():
    anchored = sb.PolyaTree(UNIFORM, 1, [1], anchors=[0.5])
    found = lab.prior_mass(anchored, UNIFORM, 0.2, particles=400, rng=0)
    assert agrees(found, np.log(-np.expm1(-2 * 0.2**2)) / 2)
    with pytest.raises(ValueError, match="too small to follow"):
        lab.prior_mass(anchored, UNIFORM, 1e-3, particles=400, rng=0)


def test_tabulated_quantiles_are_close():
    z = np.linspace(-7, 7, 57) + 0.013
    for shape in (0.07, 0.9, 33):
        back = special.ndtri(
            special.gammainc(shape, np.exp(normals.log_gamma_quantile(shape, z[:-8])))
        )
        assert back == pytest.approx(z[:-8], abs=0.005)
        back = special.ndtri(
            special.betainc(
                shape, shape, special.expit(normals.logit_beta_quantile(shape, -abs(z)))
            )
        )
        assert back == pytest.approx(-abs(z), abs=0.005)


def test_normals_give_the_laws_that_a_generator_does():
    rng, shapes = np.random.default_rng(0), np.tile([0.02, 3.0], (4000, 1))
    for source in (rng, normals.Normals(rng.standard_normal((4000, 12)))):
        logs = normals.log_gammas(shapes, source)
        for column, shape in zip(logs.T, shapes[0], strict=True):
            assert stats.kstest(column, stats.loggamma(shape).cdf).pvalue > 0.001
        for discount in (0, 0.4):
            discounts = np.full(4000, discount) if discount else None
            weights = first_sticks(np.full(4000, 2.0), discounts, 4, source)
            second = weights[:, 1] / (1 - weights[:, 0])
            assert (
                stats.kstest(second, stats.beta(1 - discount, 2 + 2 * discount).cdf).pvalue > 0.001
            )
            assert weights.sum(axis=1) == pytest.approx(1)


def test_kl_support():
    flat = sb.PolyaTree(UNIFORM, depth=1, strength=[1])
    assert lab.kl_support(flat, UNIFORM, rng=0).holds
    rough = lab.kl_support(flat, stats.beta(2, 2), rng=0)
    assert rough.holds is False
    assert rough.closest**2 == pytest.approx(0.1250928, rel=0.01)
    for prior, truth in (
        (flat, NORMAL),
        (flat, stats.bernoulli(0.5)),
        (sb.DirichletProcess(1, NORMAL), NORMAL),
    ):
        assert lab.prior_mass(prior, truth, 0.5, particles=320, rng=0).median == -np.inf


def test_both_routes_to_the_concentration_rate():
    n = 10_000
    chi2 = lab.concentration_rate(LOCATION, NORMAL, n, route="chi2", kappa=1.5, rng=0)
    assert abs(chi2.critical.median - 0.0004123617851) < 4 * chi2.critical.sd < 4e-5
    expected = 1.5 * np.sqrt(np.log1p(chi2.critical.median) - chi2.log_mass / n)
    assert chi2.rate.median == pytest.approx(expected, rel=1e-3)
    delta = optimize.brentq(
        lambda d: n * d**2 + np.log(special.erf(REACH["kl-v"](d**2) / 2**0.5)), 1e-3, 1
    )
    kl = lab.concentration_rate(LOCATION, NORMAL, n, rng=0)
    assert abs(kl.rate.median - 3**0.5 * delta) < 4 * kl.rate.sd
    # Here Π(B(δ)) is just under √(2/π)·δ, so the floor is nearly attained.
    floor = lab.rate_floor(n, scale=np.sqrt(2 / np.pi))
    assert 0.999 * delta < floor <= delta
    assert floor.kind == "lower bound"


@pytest.mark.parametrize("route", ["kl", "chi2"])
def test_the_evidence_stays_above_its_bound(route):
    n = 400
    bound = lab.evidence_bound(LOCATION, NORMAL, n, 0.1, route=route, rng=0)
    # The evidence ratio is exp(z²·n/(2n + 2))/√(n + 1), for a standard normal z.
    assert -20 < bound.log_level.median < -np.log(n + 1) / 2
    assert bound.chance == pytest.approx({"kl": 0.25, "chi2": 0.05}[route])


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="radius is -1"):
        lab.prior_mass(LOCATION, NORMAL, -1)
    with pytest.raises(ValueError, match="choose from 'kl'"):
        lab.prior_mass(LOCATION, NORMAL, 1, ball="tv")
    with pytest.raises(ValueError, match="set from the data"):
        lab.prior_mass(sb.DPMixture(), NORMAL, 1)
    with pytest.raises(ValueError, match="too small to follow"):
        lab.prior_mass(LOCATION, stats.norm(28), 0.1, particles=320, rng=0)
