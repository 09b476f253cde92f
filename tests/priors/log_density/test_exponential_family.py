import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from scipy import integrate, stats

import stickbreak as sb
from stickbreak.inference import hmc
from stickbreak.priors.log_density import bases, sampling
from tests import calibration


@pytest.fixture
def plant(monkeypatch):
    """Run the sampler's loop as plain Python, so that a helper can be swapped for a wrong one."""
    whitening, state = sampling._whitening, sampling._state

    def no_jacobian(laplace, scales):
        return whitening(laplace, scales)._replace(log_jacobian=0.0)

    def laplace_only(likelihood, whitened, z):
        return state(likelihood, whitened, z)._replace(excess=0.0, gradient=np.zeros_like(z))

    def planted(mistake):
        if mistake:
            sb.fit([0.1, 0.4, 0.5], sb.ExponentialFamily(), draws=4)  # compile the true helpers
            wrong = {
                "no Jacobian": ("_whitening", no_jacobian),
                "Laplace": ("_state", laplace_only),
            }
            compiled = {
                sampling: ["_sweep", "_propose", "dot"],
                hmc: ["draw_momentum", "kick", "kinetic_energy", "add", "dot"],
            }
            for module, names in compiled.items():
                for name in names:
                    function = getattr(module, name)
                    monkeypatch.setattr(module, name, getattr(function, "py_func", function))
            monkeypatch.setattr(sampling, *wrong[mistake])

    return planted


@pytest.mark.parametrize("basis", bases.BASES)
def test_bases_are_orthonormal_and_nested(basis):
    u = (np.arange(20_000) + 0.5) / 20_000
    design = np.column_stack([np.ones_like(u), bases.design(basis, u, 18)])
    assert_allclose(design.T @ design / len(u), np.eye(19), atol=1e-5)
    assert_allclose(bases.design(basis, u[::50], 40)[:, :18], design[::50, 1:], atol=1e-9)


def test_spline_wavelets_are_local():
    u = np.linspace(0, 1, 2001)
    energy = bases.design("bspline", u, 130)[:, 98] ** 2
    assert energy[abs(u - u[energy.argmax()]) > 0.1].sum() < 1e-3 * energy.sum()


def test_reference_normaliser():
    density = sb.ExponentialFamily().densities([1, -0.5], panels=2**19)
    assert density.inner.log_normalizer[0] == pytest.approx(0.4370386413, abs=1e-10)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.sampled_from(bases.BASES), arrays(float, st.integers(1, 40), elements=st.floats(-30, 30)))
def test_wild_coefficients_still_give_a_density(basis, theta):
    density = sb.ExponentialFamily(basis=basis).densities(theta, panels=64)
    levels = np.array([1e-6, 0.3, 0.9, 1 - 1e-6])
    quantiles = density.ppf(levels)[0]
    assert_allclose(density.cdf(quantiles)[0], levels, atol=1e-8)
    assert_allclose(density.sf(quantiles)[0], 1 - levels, atol=1e-8)
    nodes = density.inner.nodes
    points, weights = np.polynomial.legendre.leggauss(100)
    heights = density.pdf((nodes[:-1, None] + np.outer(np.diff(nodes), points + 1) / 2).ravel())
    assert np.diff(nodes) @ heights.reshape(-1, 100) @ weights / 2 == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("mistake", [None, "Laplace", "no Jacobian"])
def test_matches_quadrature_with_every_kind_of_row(mistake, plant):
    lower = np.array([0.05, 0.1, 0.12, 0.3, 0.15, 0.2, 0.0])
    upper = np.array([0.05, 0.1, 0.12, 0.3, 0.25, 1.0, 0.4])
    entry = np.array([0, 0.05, 0, 0.2, 0.1, 0.1, 0])
    amplitude = stats.lognorm(0.5)

    # The exact cosines, on a grid of θ_1, θ_2 and the amplitude.
    u, axis = np.linspace(0, 1, 401), np.linspace(-12, 12, 121)
    theta = np.stack(np.meshgrid(axis, axis / 2), axis=-1).reshape(-1, 2)
    f = np.exp(theta @ (np.sqrt(2) * np.cos(np.pi * np.outer([1, 2], u))))
    above = integrate.cumulative_trapezoid(f[:, ::-1], u, initial=0)[:, ::-1]
    a, b, e = (np.rint(400 * ends).astype(int) for ends in (lower, upper, entry))
    likelihood = np.prod(np.where(a == b, f[:, a], above[:, a] - above[:, b]) / above[:, e], axis=1)
    scales = amplitude.ppf((np.arange(200) + 0.5) / 200)
    prior = np.exp(-0.5 * np.outer(theta**2 @ [1, 4], scales**-2)) / scales**2
    joint = likelihood[:, None] * prior / (likelihood @ prior).sum()
    expected = [*joint.sum(1) @ theta, *joint.sum(1) @ theta**2, joint.sum(0) @ np.log(scales)]

    plant(mistake)
    post = sb.fit(
        sb.Observations.intervals(lower, upper, entry=entry),
        sb.ExponentialFamily(amplitude=amplitude, smoothness=0.5, terms=2),
        support=(0, 1),
        resolution=0,
        draws=4000 if mistake else 20_000,
        chains=1,
        rng=0,
    )
    drawn = post.draws.inner.coefficients
    chain = np.column_stack([drawn, drawn**2, np.log(post.parameters["amplitude"].draws)])
    verdict = calibration.matches(chain, expected)
    assert verdict.failed if mistake else verdict.passed, verdict


@pytest.mark.parametrize(
    ("basis", "mistake"), [("cosine", None), ("bspline", None), ("legendre", "no Jacobian")]
)
def test_simulation_based_calibration(basis, mistake, plant):
    amplitude, smoothness = stats.lognorm(0.7), stats.uniform(0.5, 1.5)
    base = stats.norm(3, 2)
    prior = sb.ExponentialFamily(None, basis, amplitude, smoothness, terms=6, base=base)

    def experiment(rng):
        hyper = amplitude.rvs(random_state=rng), smoothness.rvs(random_state=rng)
        theta = hyper[0] * bases.frequencies(basis, 6) ** (-hyper[1] - 0.5) * rng.normal(size=6)
        truth = prior.densities(theta, panels=256)
        x, ends = truth.ppf(rng.random(30))[0], base.rvs(30, random_state=rng) + 2
        data = sb.Observations.censored(np.minimum(x, ends), right=x > ends)
        post = sb.fit(data, prior, resolution=0, draws=200, chains=1, rng=rng)

        def seen(draws):
            return np.column_stack([draws.cdf([1, 4]), draws.logpdf(x[x <= ends]).sum(axis=1)])

        learnt = [post.parameters[name].draws for name in ("amplitude", "smoothness")]
        return [*hyper, *seen(truth)[0]], np.column_stack([*learnt, seen(post.draws)])

    plant(mistake)
    verdict = calibration.simulation_based(experiment, 25 if mistake else 100)
    assert verdict.failed if mistake else verdict.passed, verdict


@pytest.mark.parametrize(
    ("basis", "support"), [("cosine", None), ("legendre", (0, np.inf)), ("bspline", (0, 9))]
)
def test_conformance(basis, support):
    sb.testing.check_prior(sb.ExponentialFamily(basis=basis), support=support)


def test_truncation_grows_with_n_and_says_when_it_stops():
    edges = np.linspace(0, 1, 2001)
    shares = np.diff(stats.beta(2, 3).cdf(edges))
    prior = sb.ExponentialFamily(scales=lambda j: j**-1.5)
    posts = [
        sb.fit(sb.Observations.histogram(counts, edges), prior, support=(0, 1), draws=8, rng=0)
        for counts in np.random.default_rng(0).multinomial([10**2, 10**4, 10**9], shares)
    ]
    assert posts[0].prior.terms < posts[1].prior.terms < posts[2].prior.terms == 256
    assert [bool(post.fit.notes) for post in posts] == [False, False, True]
    assert posts[1].prior.scales[:2] == (1, 2**-1.5)


def test_prior_draws_have_the_given_scales_and_support():
    prior = sb.ExponentialFamily([2, 0, 0.5], base=stats.norm(), support=(0, None))
    draws = prior.draw(4000, rng=0)
    assert draws.support == (0, np.inf)
    assert calibration.matches(draws.inner.coefficients**2, [4, 0, 0.25]).passed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"basis": "fourier"}, "basis is 'fourier'"),
        ({"scales": [1, -1]}, "scales has -1"),
        ({"scales": []}, "number of scales"),
        ({"scales": 2.0}, "sequence or a function"),
        ({"scales": [1], "amplitude": 1}, "one or the other"),
        ({"scales": [1], "terms": 2}, "only 1 scales"),
        ({"terms": 10**6}, "terms is 1000000"),
        ({"amplitude": stats.norm()}, "amplitude is norm"),
        ({"smoothness": -1}, "smoothness is -1"),
        ({"base": stats.poisson(3)}, "discrete"),
        ({"base": stats.expon(1.5)}, "too narrow"),
        ({"scales": lambda j: np.nan}, "scales has NaN"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        sb.fit([1.1, 2.3, 3.7], sb.ExponentialFamily(**arguments))
