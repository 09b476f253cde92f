"""The default prior on awkward samples: tiny, huge, wild and full of detail."""

import numpy as np
import pytest
from scipy import stats

import stickbreak as sb


def fitted(law, size, seed=0, **options):
    return sb.fit(law.rvs(size, random_state=seed), rng=0, **options)


@pytest.mark.parametrize("prior", [sb.Auto(), sb.LogSpline()], ids=repr)
def test_conformance(prior):
    sb.testing.check_prior(prior, units="scale")


def test_conformance_with_edges_and_bounds():
    x = stats.beta(1, 0.7, loc=3, scale=5).rvs(200, random_state=0)
    sb.testing.check_prior(sb.Auto(), x, support=(2, 8), units="scale")


def test_one_wild_value_leaves_the_bulk_alone():
    x = np.random.default_rng(0).normal(size=999)
    clean, wild = (sb.fit(data, rng=0).pdf([-1, 0, 1]) for data in (x, np.append(x, 1e4)))
    assert np.all(abs(wild.mean - clean.mean) < 2 * clean.sd)


@pytest.mark.parametrize("seed", range(3))
def test_cauchy_data_have_an_infinite_mean(seed):
    post = fitted(stats.cauchy(), 1000, seed)
    assert np.isinf(post.expect().interval()).any()
    assert "The mean may be infinite" in str(post.summary())


@pytest.mark.parametrize(
    ("law", "size"),
    [(stats.norm(), 100), (stats.expon(), 100), (stats.gamma(0.5), 300), (stats.lognorm(1), 1000)],
)
def test_the_mean_of_lighter_tails_is_about_as_sure_as_the_bootstraps(law, size):
    x = law.rvs(size, random_state=0)
    low, high = sb.fit(x, rng=0).expect().interval()
    assert 0.67 < (high - low) / (2 * 1.96 * stats.sem(x)) < 1.5


@pytest.mark.parametrize("size", [2, 3, 5, 10])
def test_tiny_samples(size):
    post = fitted(stats.expon(), size)
    sb.testing.check_mass(post)
    assert "Weights:" in str(post.summary())
    assert np.ptp(post.cdf(post.data.quantile(0.5)).interval()) > 0.5 / np.sqrt(size)


def test_a_billion_counts():
    edges = np.linspace(-6, 6, 61)
    counts = np.random.default_rng(0).multinomial(10**9, np.diff(stats.norm.cdf(edges)))
    median = sb.fit(sb.Observations.histogram(counts, edges), rng=0).quantile(0.5)
    assert abs(median.mean) < 4 * median.sd < 4e-4


def test_clusters_come_from_a_mixture():
    rng = np.random.default_rng(0)
    groups = rng.random(300) < 0.4
    labels = sb.fit(rng.normal(9 * groups), rng=0).clusters().labels
    assert np.array_equal(labels == labels[groups.argmax()], groups)


def notes(post):
    return " ".join(post.summary().notes)


def test_dozens_of_slight_ripples_are_smoothed_over_with_a_note():
    rng = np.random.default_rng(0)
    heaps = rng.normal(rng.uniform(-2, 2, 80)[rng.integers(80, size=15_000)], 0.002)
    post = sb.fit(np.append(rng.normal(size=85_000), heaps), rng=0)
    assert "mixture" not in notes(post)
    assert "fine ripples" in notes(post)
    assert post.cdf(0.0).mean == pytest.approx(0.425 + np.sum(heaps < 0) / 100_000, abs=0.005)


def test_dozens_of_separate_peaks_get_a_mixture():
    rng = np.random.default_rng(0)
    centres = np.cumsum(rng.uniform(4, 8, 55))
    post = sb.fit(rng.normal(rng.choice(centres, 11_000), 0.4), draws=200, rng=0)
    peak = stats.norm.pdf(0, scale=0.4) / 55
    assert post.predictive.pdf(centres).mean() == pytest.approx(peak, rel=0.05)


def test_a_narrow_peak_in_a_huge_sample_is_found_with_little_loss_of_precision():
    size, edges = 10**8, np.r_[-np.inf, np.linspace(-4, 4, 401), np.inf]
    cdf = (stats.norm.cdf(edges) + stats.norm.cdf(edges, 0.5, 0.05)) / 2
    counts = np.random.default_rng(0).multinomial(size, np.diff(cdf))
    below = sb.fit(sb.Observations.histogram(counts, edges), rng=0).cdf(0.0)
    assert below.mean == pytest.approx(0.25, abs=1e-4)
    # A mixture sees a tenth of so many values.
    assert below.sd == pytest.approx(np.sqrt(0.25 * 0.75 / (size / 10)), rel=0.4)
