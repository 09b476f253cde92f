import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import stickbreak as sb
from stickbreak.data import landmarks
from stickbreak.numerics.arrays import lexical_order

X = np.random.default_rng(0).gamma(4, 5, 150).round()
Rows = sb.Observations


def answer(data, prior=None, **options):
    return sb.fit(data, prior or sb.PolyaTree(), rng=0, draws=40, **options).cdf([12, 20, 33]).draws


@pytest.mark.parametrize(
    "convert",
    [
        list,
        tuple,
        np.int32,
        np.float32,
        np.ma.array,
        pd.Series,
        pl.Series,
        pd.DataFrame,
        lambda x: pd.Series(x, dtype="Int64"),
        lambda x: x[::-1],
        Rows.exact,
        stats.CensoredData,
    ],
)
def test_every_container_gives_the_same_draws(convert):
    np.testing.assert_array_equal(answer(convert(X)), answer(X))


def test_float32_tenths_are_tenths():
    tenths = (X * 1.1).round(1)
    np.testing.assert_allclose(answer(tenths.astype(np.float32)), answer(tenths), rtol=1e-9)


@pytest.mark.parametrize(
    "holed",
    [
        np.append(X, [np.nan, np.nan]),
        [*X, None, None],
        np.ma.masked_less(np.append(X, [-1, -9]), 0),
        pd.Series([*X, None, None], dtype="Float64"),
        pl.Series([*X, None, None]),
    ],
)
def test_missing_values_are_refused_or_counted(holed):
    with pytest.raises(ValueError, match=r'NaN at row 150 \(and 1 more.*nan_policy="omit"'):
        sb.fit(holed)
    np.testing.assert_array_equal(answer(holed, nan_policy="omit"), answer(X))
    summary = sb.fit(holed, sb.DirichletProcess(), nan_policy="omit").summary()
    assert "2 missing values left out" in str(summary)


@pytest.mark.parametrize("prior", [sb.Auto(), sb.DirichletProcess(), sb.DPMixture()])
def test_counts_equal_repeated_rows(prior):
    values, counts = np.unique(X, return_counts=True)
    padded = answer(np.append(values, 999), prior, counts=np.append(counts, 0))
    np.testing.assert_array_equal(padded, answer(X, prior))


def test_the_callers_arrays_are_never_changed_or_kept():
    x, weights = X.copy(), np.linspace(1, 2, len(X))
    x.flags.writeable = weights.flags.writeable = False
    post = sb.fit(x, sb.DPMixture(), weights=weights, rng=0, draws=100)
    assert not any(np.shares_memory(kept, x) for kept in (post.rows, post.data.lower))


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([], {}, "data is empty"),
        ([np.nan], {"nan_policy": "omit"}, "only missing values"),
        ([1, np.inf, 3], {}, "inf at row 1.*must be finite"),
        ([1, -np.inf, 3], {"nan_policy": "omit"}, "-inf at row 1"),
        ([1, "2", 3], {}, "'2' at row 1, which is not a number"),
        ("data.csv", {}, "the text 'data.csv'"),
        (None, {}, "NoneType"),
        ({1, 2}, {}, "is a set"),
        ([1 + 2j], {}, "complex128"),
        (np.ones((2, 2, 2)), {}, r"shape \(2, 2, 2\)"),
        ([1, [2, 3]], {}, "unequal length"),
        ([1e200, 3e200], {}, "rescale"),
        ([1, -2, 3], {"support": (0, None)}, "-2, outside the support"),
        ([1, 2], {"support": (3, 1)}, "lower bound must be below"),
        ([1, 2], {"support": 0}, "give a pair"),
        ([1, 2], {"counts": [1]}, "counts has 1 values for 2 rows"),
        ([1, 2], {"counts": [1, 0.5]}, "counts has 0.5 at row 1.*weights="),
        ([1, 2], {"weights": [1, -1]}, "weights has -1 at row 1"),
        ([1, 2], {"weights": [0, 0]}, "weights are all zero"),
        ([1, 2], {"resolution": -1}, "resolution is -1"),
        ([1, 2], {"draws": 0}, "draws is 0"),
        ([1, 2], {"draws": 10**9}, "draws is 1000000000"),
        ([1, 2], {"rng": -1}, "rng is -1"),
        ([1, 2], {"nan_policy": "drop"}, "nan_policy is 'drop'"),
        ([1, 2], {"prior": sb.PolyaTree}, r"such as PolyaTree\(\)"),
        (Rows.exact([1, 2]), {"counts": [1, 2]}, "go with a plain column"),
    ],
)
def test_bad_input_is_named(data, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        sb.fit(data, **options)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Rows.intervals([1, 5], [2, 4]), "lower has 5 at row 1.*above"),
        (lambda: Rows.intervals([1, 5], [2]), "upper has 1 values for 2 rows"),
        (lambda: Rows.censored([1, 2], right=[0, 2]), "right has 2 at row 1"),
        (lambda: Rows.censored([1], right=[1], left=[1]), "both left and right"),
        (lambda: Rows.exact([1, 2], entry=[0, 3]), "entry has 3 at row 1"),
        (lambda: Rows.histogram([1, 2], [0, 1]), "2 bars need 3 edges"),
        (lambda: Rows.histogram([1, 2], [0, 2, 1]), "edges has 1 at row 2"),
    ],
)
def test_bad_rows_are_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_bad_questions_are_named():
    post = sb.fit(X, sb.DirichletProcess(), rng=0)
    with pytest.raises(TypeError, match=r"no density.*DPMixture"):
        post.pdf(1)
    with pytest.raises(ValueError, match="p has 95"):
        post.quantile(95)
    with pytest.raises(ValueError, match="fewer points"):
        post.cdf(np.zeros(300_000))


def test_rows_are_sorted_as_lexsort_would():
    keys = list(np.random.default_rng(0).integers(0, [[3], [4], [300]], (3, 500)).astype(float))
    keys[2][:40] = -np.inf
    table = np.array(keys)
    assert (table[:, lexical_order(keys)] == table[:, np.lexsort(keys)]).all()


def test_thinned_rows_keep_the_size_and_the_heavy_rows():
    counts = np.where(np.arange(1000) == 700, 1000, 1)
    few = Rows.exact(np.arange(1000), counts=counts).thinned(50)
    assert few.size == 1999
    assert few.counts[few.lower == 700] == pytest.approx(1000, abs=40)


def test_the_bucketed_search_agrees_with_numpy():
    rng = np.random.default_rng(0)
    edges = np.sort(rng.standard_cauchy(300) ** 3)
    values = np.concatenate([edges, np.nextafter(edges, -np.inf), [-np.inf, np.inf]])
    expected = np.maximum(np.searchsorted(edges, values, side="right"), 1)
    assert (landmarks._up_to(edges, values) == expected).all()
