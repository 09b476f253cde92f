"""Tables whose rows repeat: every row counts, and no component becomes a spike."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_iris

import stickbreak as sb

QUICK = {"draws": 200, "chains": 2, "rng": 0}
RNG = np.random.default_rng(0)
GROUPS = np.arange(600) % 3
ROWS = 3 + RNG.normal(size=(600, 3)) + 9 * np.eye(3)[GROUPS]
RESAMPLED = RNG.multinomial(600, np.full(600, 1 / 600))
COUNTS = {
    "resampled": RESAMPLED,
    "all alike": np.full(600, 100),
    "by group": np.array([50, 5, 1])[GROUPS],
    "survey": np.ceil(RNG.lognormal(3, 1, 600)).astype(int),
}


def assert_has_the_tables_moments(post, table):
    """A mean's posterior is centred on the table's, with the usual standard error."""
    errors, means = table.std(axis=0) / np.sqrt(len(table)), post.expect().draws
    assert np.all(abs(means.mean(axis=0) - table.mean(axis=0)) < 4 * errors / np.sqrt(len(means)))
    np.testing.assert_allclose(means.std(axis=0), errors, rtol=4 / np.sqrt(2 * len(means)))
    np.testing.assert_allclose(post.std().mean, table.std(axis=0), rtol=0.02)


@pytest.mark.parametrize("kernel", ["normal", "diagonal"])
@pytest.mark.parametrize("counts", COUNTS.values(), ids=COUNTS)
def test_every_row_counts(counts, kernel):
    table, prior = ROWS.repeat(counts, axis=0), sb.DPMixture(kernel=kernel)
    post = sb.fit(ROWS, prior, counts=counts, **QUICK)
    assert np.array_equal(post.pdf(ROWS).draws, sb.fit(table, prior, **QUICK).pdf(ROWS).draws)
    assert_has_the_tables_moments(post, table)
    sizes = np.bincount(GROUPS, counts)
    assert post.clusters().sizes.tolist() == sorted(sizes, reverse=True)
    share = sizes[0] / sizes.sum()
    assert post.marginal(0).sf(7.5).mean == pytest.approx(share, abs=0.005)
    assert post.predictive.logpdf(ROWS).max() < -2  # a lone unit normal peaks at −2.76


@pytest.mark.parametrize("counts", [np.ones(600, int), RESAMPLED], ids=["once", "resampled"])
def test_a_pile_of_zero_rows_keeps_its_share(counts):
    table = np.vstack([ROWS.repeat(counts, axis=0), np.zeros((257, 3))])
    post = sb.fit(table, **QUICK)
    assert_has_the_tables_moments(post, table)
    assert post.clusters().sizes.tolist() == sorted([257, *np.bincount(GROUPS, counts)])[::-1]
    column = post.marginal(0)
    assert (column.cdf(0.5) - column.cdf(-0.5)).mean == pytest.approx(0.3, abs=0.01)


@pytest.mark.filterwarnings("ignore::stickbreak.ConvergenceWarning")  # short chains
def test_counts_that_depend_on_the_values_shape_the_density():
    rows = np.random.default_rng(0).normal(size=(1500, 2))
    counts = np.where(rows[:, 0] > 0, 8, 1)
    table, post = rows.repeat(counts, axis=0), sb.fit(rows, counts=counts, **QUICK)
    assert_has_the_tables_moments(post, table)
    grid = np.linspace(-2, 2, 41)
    # One normal with the right moments is off by 0.1, and the distinct rows alone by 0.39.
    gaps = post.marginal(0).cdf(grid).mean - np.mean(table[:, :1] <= grid, axis=0)
    assert abs(gaps).max() < 0.04


@pytest.mark.parametrize("resolution", ["auto", 0.1])
def test_copies_of_rounded_rows_are_not_taken_for_a_fine_structure(resolution):
    post = sb.fit(load_iris().data, counts=np.full(150, 100), resolution=resolution, **QUICK)
    assert len(post.clusters().sizes) <= 4
    assert post.clusters().sizes.sum() == 15_000


def test_repeats_that_rounding_explains_are_fitted_as_they_are():
    assert not any("repeat" in note for note in sb.fit((ROWS / 2).round(), **QUICK).notes)


@pytest.mark.filterwarnings("ignore::stickbreak.ConvergenceWarning")  # short chains
@settings(derandomize=True, max_examples=10, deadline=None)
@given(counts=st.lists(st.sampled_from([1, 2, 5, 40, 3000]), min_size=5, max_size=120))
def test_any_counts_give_the_weighted_mean(counts):
    rows = ROWS[: len(counts)]
    post = sb.fit(rows, counts=counts, draws=40, chains=1, rng=0)
    low, high = post.expect().interval(0.9)
    mean = np.average(rows, axis=0, weights=counts)
    assert np.all((low < mean) & (mean < high))
    assert post.clusters().sizes.sum() == sum(counts)
