"""The tree priors against reference values, enumeration and importance sampling."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

import stickbreak as sb
from stickbreak.data import landmarks
from stickbreak.numerics import binary_trees
from stickbreak.numerics.rising import log_excess
from stickbreak.priors.trees import adaptive_polya_tree, sampler, tail_free, target
from stickbreak.priors.trees.adaptive_polya_tree import MarkovSplits
from tests import calibration

X = np.array([0.1, 0.15, 0.4, 0.8, 0.85])
U, INF = stats.uniform(), np.inf
SAMPLE = np.random.default_rng(0).beta(2, 5, 40)
ADAPTIVE = sb.AdaptivePolyaTree(U, 3, (1.0, 8.0), stop=0.3, stickiness=0.5, shifts=1)
GIVEN = [
    sb.PolyaTree(stats.norm(0.3, 0.2), 6),
    sb.PolyaTree(U, 30, lambda k: k / 2),
    replace(ADAPTIVE, depth=6, shifts=3, loose=1),
    sb.TailFree(stats.triang(0.3), [0.1, 0.3, 0.5], stats.expon()),
]


def exact(x, prior, **options):
    return sb.fit(x, prior, resolution=0, **{"draws": 4, "rng": 0} | options)


@pytest.mark.parametrize("support", [None, (0, np.inf), (0, 10)])
@pytest.mark.parametrize("prior", [sb.PolyaTree(), sb.AdaptivePolyaTree(shifts=4), sb.TailFree()])
def test_conforms(prior, support):
    sb.testing.check_prior(prior, support=support)


def test_a_deep_tree_conforms():
    sb.testing.check_prior(sb.PolyaTree(depth=14))


@pytest.mark.parametrize(
    "prior", [sb.PolyaTree(U, 3, lambda k: k**2), sb.TailFree(base=U, depth=3)]
)
def test_reference_values(prior):
    post = exact(X, prior)
    assert post.log_evidence == pytest.approx(-0.6438051063, abs=1e-10)
    assert post.predictive.pdf(0.2) == pytest.approx(1.246753247, abs=1e-9)


@pytest.mark.parametrize("depth", [10, 50])
def test_distinct_values_give_the_infinite_trees_evidence(depth):
    assert exact(X, sb.PolyaTree(U, depth)).log_evidence == pytest.approx(-0.6745767650, abs=1e-10)


@pytest.mark.parametrize("depth", [3, 20])
def test_cells_are_right_closed(depth):
    strength = [1] + [INF] * (depth - 1)
    post = exact([0, 0.5, 1], sb.PolyaTree(U, strength=strength))
    assert_allclose(post.predictive.pdf([0, 0.5, 0.51, 1]), [1.2, 1.2, 0.8, 0.8])


def test_strengths_that_overflow():
    prior = sb.PolyaTree(U, 10, lambda j: math.exp(4 * math.exp(j) / 3))
    expected, cells = 0.0, [np.ceil(SAMPLE * 2**k) for k in range(7)]
    for k in range(1, 7):
        a = math.exp(4 * math.exp(k) / 3)
        for side, size, sign in ((cells[k], a, 1), (cells[k - 1], 2 * a, -1)):
            counts = np.unique(side, return_counts=True)[1]
            expected += sign * sum(math.log1p(i / size) for n in counts for i in range(n))
    assert exact(SAMPLE, prior).log_evidence == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("a", [1e-8, 0.3, 999.0, 1000.0, 2e4, 4e11, 1e60])
def test_rising_factorials_keep_their_digits(a):
    for n in (0, 1, 2, 25, 5000):
        assert log_excess(a, n) == pytest.approx(np.log1p(np.arange(n) / a).sum(), rel=1e-8, abs=0)


@pytest.mark.parametrize("depth", [4, 20])
def test_prior_moments(depth):
    densities = sb.PolyaTree(U, depth).draw(20_000, rng=0).pdf([0.3])
    a = np.arange(1, depth + 1) ** 2
    expected = [1, np.prod((2 * a + 2) / (2 * a + 1))]
    assert calibration.matches(np.hstack([densities, densities**2]), expected).passed


def test_halving_strengths_give_the_dirichlet_process():
    post = exact(X, sb.PolyaTree(U, 40, lambda k: 3 / 2**k), draws=4000)
    assert (
        stats.kstest(post.cdf(0.3).draws, stats.beta(2.9, 5.1).cdf).pvalue > calibration.FALSE_ALARM
    )


@pytest.mark.parametrize("prior", GIVEN)
def test_loo_matches_refits(prior):
    x = np.sort(SAMPLE)
    refits = [exact(np.delete(x, i), prior).predictive.logpdf(x[i]) for i in range(len(x))]
    assert_allclose(
        exact(x, prior).loo().pointwise, refits, atol=1e-3 if prior is GIVEN[3] else 1e-9
    )


@pytest.mark.parametrize("prior", [*GIVEN[:2], replace(GIVEN[2], shifts=1)])
def test_evidence_is_the_product_of_predictives_and_update_is_one_fit(prior):
    post = exact(SAMPLE[:2], prior)
    evidence = post.log_evidence
    for value in SAMPLE[2:12]:
        evidence += post.predictive.logpdf(value)
        post = post.update([value])
    whole = exact(SAMPLE[:12], prior)
    assert whole.log_evidence == post.log_evidence == pytest.approx(evidence)
    assert_allclose(post.predictive.pdf(X), whole.predictive.pdf(X))


@pytest.mark.parametrize("prior", [sb.PolyaTree(), sb.AdaptivePolyaTree(shifts=4), sb.TailFree()])
@pytest.mark.parametrize("step", [0, 0.05])
def test_the_resolved_prior_gives_the_same_posterior(prior, step):
    x = step * np.round(SAMPLE / step) if step else SAMPLE
    post = sb.fit(x, prior, draws=40, rng=0)
    again = sb.fit(x, post.prior, draws=40, rng=0)
    assert_allclose(again.pdf(X).draws, post.pdf(X).draws, rtol=1e-9)
    assert post.update(x).data.size == 80


def enumerated(x):
    """ADAPTIVE's evidence, summed over the states of its seven splits."""
    counts = {
        n: np.sum(np.ceil(x * 2 ** (n.bit_length() - 1)) - 1 == n - 2 ** (n.bit_length() - 1))
        for n in range(2, 16)
    }
    up = math.exp(-0.5)
    moves = {
        None: (0.35, 0.35, 0.3),
        0: (0.7 / (1 + up), 0.7 * up / (1 + up), 0.3),
        1: (0, 0.7, 0.3),
        2: (0, 0, 1),
    }
    total = 0.0
    for states in itertools.product(range(3), repeat=7):
        term = 1.0
        for node, state in enumerate(states, 1):
            term *= moves[states[node // 2 - 1] if node > 1 else None][state]
            if state < 2:
                a, left, right = (0.5, 4)[state], counts[2 * node], counts[2 * node + 1]
                term *= (
                    2.0 ** (left + right) * special.beta(a + left, a + right) / special.beta(a, a)
                )
        total += term
    return total


def adaptive_verdict():
    x = SAMPLE[:12]
    densities = exact(x, ADAPTIVE, draws=20_000).pdf([0.2, 0.7]).draws
    more = ([0.2], [0.7], [0.2, 0.7], [0.2, 0.2])
    expected = np.array([enumerated(np.append(x, new)) for new in more]) / enumerated(x)
    return calibration.matches(
        np.hstack([densities, densities[:, :1] * densities[:, ::-1]]), expected
    )


def test_the_adaptive_tree_matches_enumeration(monkeypatch):
    assert exact(SAMPLE, ADAPTIVE).log_evidence == pytest.approx(np.log(enumerated(SAMPLE)))
    assert adaptive_verdict().passed
    right = adaptive_polya_tree.draw_splits
    monkeypatch.setattr(
        adaptive_polya_tree, "draw_splits", lambda m, own, *rest: right(m, own**0, *rest)
    )
    assert adaptive_verdict().failed


def test_the_adaptive_tree_learns_to_stop_and_shifts_hide_the_cuts():
    rng, grid = np.random.default_rng(0), np.linspace(0.05, 0.95, 5000)
    flat = rng.random(5000)
    fits = [
        exact(flat, prior(U)).predictive.pdf(grid) for prior in (sb.AdaptivePolyaTree, sb.PolyaTree)
    ]
    assert fits[0].std() < fits[1].std() / 5
    x = rng.beta(3, 3, 2000)
    jumps = [
        abs(np.diff(exact(x, sb.AdaptivePolyaTree(U, shifts=k)).predictive.pdf(grid))).max()
        for k in (1, 32)
    ]
    assert jumps[1] < min(0.05, jumps[0] / 8)


def test_a_fitted_base_leaves_the_adaptive_tree_its_doubt():
    x = np.random.default_rng(0).normal(size=1000)
    post = sb.fit(x, sb.AdaptivePolyaTree(shifts=8), rng=0)
    assert post.expect().sd == pytest.approx(x.std() / np.sqrt(1000), rel=0.15)
    assert post.sf(2).sd == pytest.approx(np.sqrt(0.0228 * 0.9772 / 1000), rel=0.3)


@pytest.mark.parametrize(("a", "b", "n"), [(0.1, 0.2, 3), (2, 2, 10**9), (1e6, 1e6, 50)])
def test_tabulated_splits_match_the_beta(a, b, n):
    post = exact(
        [0.2, 0.7], sb.TailFree(stats.beta(a, b), base=U, depth=1), counts=[n, 1], draws=4000
    )
    evidence = special.betaln(a + n, b + 1) - special.betaln(a, b) + (n + 1) * np.log(2)
    assert post.log_evidence == pytest.approx(evidence, abs=1e-4)
    law = stats.beta(b + 1, a + n)
    assert stats.kstest(post.sf(0.5).draws, law.cdf).pvalue > calibration.FALSE_ALARM


ROWS = [
    (0.3, 0.3, 1, -INF),
    (-INF, 0.4, 2, -INF),
    (0.2, 0.8, 3, 0.1),
    (0.55, INF, 2, 0.3),
    (0.26, 0.3, 1, 0.2),
    (0.5, 1, 1, 0.45),
]


def censored_verdict(prior):
    """Against prior draws weighted by the likelihood."""
    lower, upper, counts, entry = np.array(ROWS).T
    draws, at = prior.draw(60_000, rng=1), [0.125, 0.3, 0.5, 0.7]
    chances = np.where(lower == upper, draws.pdf(lower), draws.cdf(upper) - draws.cdf(lower))
    weights = np.prod((chances / draws.sf(entry)) ** counts, axis=1)
    weights /= weights.sum()
    values = np.hstack([draws.cdf(at), draws.cdf(at) ** 2])
    mean = weights @ values
    data = sb.Observations.intervals(lower, upper, counts=counts, entry=entry)
    chain = exact(data, prior, draws=2400).cdf(at).draws
    return calibration.matches(
        np.hstack([chain, chain**2]), mean, np.sqrt(weights**2 @ (values - mean) ** 2)
    )


@pytest.mark.parametrize(
    "prior",
    [
        sb.PolyaTree(U, 3),
        sb.PolyaTree(U, 3, anchors=[0.4, 0.8]),
        sb.TailFree(base=U, depth=3, tails=stats.beta(0.7, 1.5)),
        ADAPTIVE,
        sb.TailFree(stats.uniform(0.2, 0.7), [0.2, 0.35, 0.9], U),
        sb.TailFree([stats.beta(2, 3), stats.triang(0.4), stats.beta(4, 1.5)], base=U),
    ],
)
def test_censored_posteriors_are_exact(prior):
    verdict = censored_verdict(prior)
    assert verdict.passed, verdict


@pytest.mark.parametrize(
    "mistake",
    [
        lambda spans: np.where(spans < 0, -1e-9, spans),
        lambda spans: np.where([0, 1, 0], np.ceil(spans), spans),
    ],
    ids=["forgets late entry", "takes whole leaves"],
)
def test_a_planted_mistake_in_the_pieces_shows(mistake, monkeypatch):
    right = sampler.into_pieces
    monkeypatch.setattr(sampler, "into_pieces", lambda spans, *rest: right(mistake(spans), *rest))
    assert censored_verdict(sb.PolyaTree(U, 3)).failed


TABULATED = sb.TailFree(stats.triang(0.1, 0.2, 0.7), [0.2, 0.35, 0.9], U)


@pytest.mark.parametrize("prior", [sb.PolyaTree(U, 3), TABULATED])
@pytest.mark.parametrize("move", ["Gibbs", "Hamiltonian"])
def test_each_move_is_exact_alone(prior, move, monkeypatch):
    right = sampler.run_chain

    def gibbs(aim, information, parents, logits, step, every, draws, thin, tune, tuned, rng):
        return right(aim, information, parents, logits, 1e-9, 1, draws, 4 * thin, False, 0, rng)

    if move == "Gibbs":
        monkeypatch.setattr(sampler, "run_chain", gibbs)
    else:
        monkeypatch.setattr(sampler, "GIBBS_EVERY", 10**9)
    verdict = censored_verdict(prior)
    assert verdict.passed, verdict


def test_a_law_taken_for_its_beta_shows(monkeypatch):
    prior = replace(
        TABULATED, splits=stats.rv_histogram(([8, 1, 1], [0.1, 0.3, 0.6, 0.9]), density=True)()
    )
    assert censored_verdict(prior).passed
    monkeypatch.setattr(tail_free._Level, "excess", lambda _: np.array([[-1.0, 1.0], [0, 0]]))
    assert censored_verdict(prior).failed


def states_verdict():
    """Exact values under splits that aren't sampled, and a wide row that bears on those above."""
    x, prior = np.array([0.3, 0.32, 0.33, 0.35, 0.36, 0.37]), replace(ADAPTIVE, stop=0.6)
    data = sb.Observations.intervals([*x, 0.25], [*x, 1], counts=[1] * 6 + [3])
    draws, at = prior.draw(200_000, rng=1), [0.25, 0.375, 0.5, 0.625, 0.75]
    weights = draws.pdf(x).prod(axis=1) * draws.sf(0.25).ravel() ** 3
    weights /= weights.sum()

    def features(batch):
        masses = np.diff(batch.cdf(at))
        return np.column_stack([masses, masses**2, abs(masses[:, 2] - masses[:, 3]) < 1e-12])

    mean = weights @ (values := features(draws))
    error = np.sqrt(weights**2 @ (values - mean) ** 2)
    return calibration.matches(features(exact(data, prior, draws=8000).draws), mean, error)


@pytest.mark.parametrize("mistake", [None, "no messages from below", "no states handed down"])
def test_sampled_and_conjugate_splits_share_their_hidden_states(mistake, monkeypatch):
    prior, draw = MarkovSplits.logit_prior, adaptive_polya_tree.draw_splits
    if mistake == "no messages from below":
        monkeypatch.setattr(
            MarkovSplits, "logit_prior", lambda s, n, c, shares: prior(s, n, 0 * c, shares)
        )
    elif mistake:
        monkeypatch.setattr(
            adaptive_polya_tree, "draw_splits", lambda *a: draw(*a[:5], a[5] * 0 - 1, a[6])
        )
    verdict = states_verdict()
    assert verdict.failed if mistake else verdict.passed, verdict


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 10**6), st.integers(1, 6))
def test_pieces_give_the_rows_chances_and_their_gradient(seed, depth):
    rng, leaves = np.random.default_rng(seed), 2**depth
    ends = np.sort(rng.integers(0, 4 * leaves + 1, (12, 2)), axis=1) / 4
    ends = np.vstack([[0.25, leaves], ends[np.diff(ends)[:, 0] > 0]])
    spans = np.column_stack([ends, rng.integers(1, 5, len(ends))])
    pieces = target.into_pieces(spans, np.ones(len(spans), np.int64), leaves)

    def log_likelihood(splits):
        below = np.append(0, np.cumsum(binary_trees.leaf_masses(splits[None])))
        return spans[:, 2] @ np.log(np.diff(np.interp(ends, np.arange(leaves + 1), below))[:, 0])

    splits = rng.uniform(0.1, 0.9, leaves)
    sides = np.column_stack([splits, 1 - splits])[pieces.nodes]
    masses = target.piece_masses(pieces, sides)
    assert target.log_likelihood(pieces, masses) == pytest.approx(log_likelihood(splits))
    slopes = np.zeros(leaves)
    slopes[pieces.nodes] = target.expected_counts(pieces, sides, masses) / sides @ [1, -1]
    offsets = 1e-6 * np.eye(leaves)
    expected = [(log_likelihood(splits + h) - log_likelihood(splits - h)) / 2e-6 for h in offsets]
    assert_allclose(slopes, expected, atol=1e-5)


def test_a_tree_that_no_row_reaches_across_runs_beside_the_others():
    data = sb.Observations.intervals([0.1, 0.2, 0.5], [0.1, 0.2, 1], counts=[1, 1, 6])
    post = exact(data, replace(ADAPTIVE, shifts=3), draws=600)  # the middle tree is cut at 0.5
    assert post.diagnostics.sweeps > 0
    middle = post.sf(0.5).draws[1::3]
    assert calibration.matches(middle, exact(data, ADAPTIVE).predictive.sf(0.5)).passed


def test_a_histogram_on_the_cuts_is_conjugate():
    post = exact(sb.Observations.histogram([3, 1, 6], [0, 0.25, 0.5, 1]), sb.PolyaTree(U, 5))
    first, second = (
        special.betaln(a + i, a + j) - special.betaln(a, a) for a, i, j in [(1, 4, 6), (4, 3, 1)]
    )
    assert post.log_evidence == pytest.approx(first + second)
    assert_allclose(np.exp(post.loo().pointwise), [4 / 11 * 6 / 11, 4 / 11 * 4 / 11, 6 / 11])


@pytest.mark.parametrize(
    "prior",
    [sb.PolyaTree(), sb.PolyaTree(stats.norm(20, 30)), sb.AdaptivePolyaTree(), sb.TailFree()],
)
def test_many_rounded_values_need_no_sampler(prior):
    truth = stats.gamma(3, scale=10)
    post = sb.fit(np.round(truth.rvs(300_000, random_state=0)), prior, rng=0)
    assert post.diagnostics.sweeps == 0
    quantiles = post.latent.quantile([0.5, 0.9])
    assert np.all(abs(quantiles.mean - truth.ppf([0.5, 0.9])) < 4 * quantiles.sd)


@pytest.mark.parametrize("prior", [sb.PolyaTree(), sb.AdaptivePolyaTree()])
def test_interval_censoring_recovers_the_truth(prior):
    rng, truth = np.random.default_rng(0), stats.gamma(3)
    x, width = truth.rvs(3000, random_state=rng), rng.uniform(0.5, 2, 3000)
    lower = x - rng.random(3000) * width
    post = sb.fit(sb.Observations.intervals(lower, lower + width), prior, draws=400, rng=0)
    below = post.cdf(truth.ppf([0.1, 0.5, 0.9]))
    assert np.all(abs(below.mean - [0.1, 0.5, 0.9]) < 4 * below.sd)


def test_tails_follow_the_base():
    post = exact(X, sb.PolyaTree(stats.norm(), 4))
    assert post.predictive.sf(30) / post.predictive.sf(20) == pytest.approx(
        stats.norm.sf(30) / stats.norm.sf(20), rel=1e-9, abs=0
    )
    assert np.isinf(exact(X, sb.PolyaTree(stats.cauchy())).expect().draws).all()
    rigid = exact(X, sb.PolyaTree(stats.lognorm(1), 2, [INF, INF])).predictive
    assert (rigid.mean(), rigid.var()) == pytest.approx(stats.lognorm(1).stats(), rel=1e-4)
    assert rigid.expect(lambda x: x > 2) == pytest.approx(stats.lognorm(1).sf(2), abs=1e-5)


@pytest.mark.parametrize("prior", [sb.PolyaTree(), sb.AdaptivePolyaTree(shifts=8)])
def test_an_outlier_leaves_the_bulk(prior):
    x = np.append(np.random.default_rng(0).normal(size=999), 1e4)
    post = sb.fit(x, prior, draws=40, rng=0)
    assert np.diff(post.predictive.cdf([-0.5, 0.5])) == pytest.approx(
        np.mean(abs(x) < 0.5), abs=0.02
    )
    assert np.isfinite(post.loo().total)


ROW = st.tuples(st.integers(0, 6), st.sampled_from([0, 0, 1, 3, INF]), st.sampled_from([1, 2, 900]))
PRIORS = [sb.PolyaTree(), sb.AdaptivePolyaTree(shifts=2, depth=5), sb.PolyaTree(stats.Normal(), 4)]


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(ROW, max_size=5), st.sampled_from(PRIORS), st.booleans(), st.booleans())
@pytest.mark.filterwarnings("ignore::stickbreak.ConvergenceWarning")
def test_any_rows_give_densities(rows, prior, bounded, late):
    lower, width, counts = np.array([(0, 0, 1), (3, 0, 1), *rows], float).T
    data = sb.Observations.intervals(
        lower, lower + width, counts=counts, entry=lower - 2 if late else None
    )
    post = exact(data, prior, support=(0, 10) if bounded else None, chains=1)
    sb.testing.check_mass(post)
    levels = np.array([0.01, 0.3, 0.77, 0.999])
    for batch in (post.draws, post.predictive.batch):
        assert abs(batch.cdf(batch.ppf(levels)) - levels).max() < 1e-6


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: sb.PolyaTree(depth=0), "depth is 0"),
        (lambda: sb.PolyaTree(depth=51), "depth is 51"),
        (lambda: sb.PolyaTree(strength=2), "one number a level"),
        (lambda: sb.PolyaTree(strength=[1, -1]), "-1 at level 2"),
        (lambda: sb.PolyaTree(strength=lambda k: np.nan), "nan at level 1"),
        (lambda: sb.PolyaTree(depth=3, strength=[1]), "1 values for a depth of 3"),
        (lambda: sb.PolyaTree(stats.poisson(1)), "discrete"),
        (lambda: exact([0.5, 2], sb.PolyaTree(U)), "data has 2, where the base"),
        (lambda: sb.fit([1, 2, 2, 3], sb.PolyaTree(depth=30), resolution=1), "lower depth"),
        (lambda: sb.PolyaTree(tails=0), "tails is 0"),
        (lambda: sb.TailFree(tails=1), "tails is 1"),
        (lambda: sb.AdaptivePolyaTree(stop=1), "stop is 1"),
        (lambda: sb.AdaptivePolyaTree(precisions=[2, 1]), "rising"),
        (lambda: sb.TailFree(stats.norm()), "within"),
        (lambda: sb.TailFree(partition=[1, 2]), "needs 3"),
        (lambda: exact(X, sb.TailFree(partition=[2], base=U)), "no mass"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_narrow_ties_among_exact_values_make_no_spikes():
    x = np.random.default_rng(0).normal(size=500)
    half = np.where(np.arange(500) < 10, 1e-6, 0)
    data = sb.Observations.intervals(x - half, x + half, counts=1 + 2 * (half > 0))
    post = exact(data, sb.AdaptivePolyaTree(shifts=8))
    assert post.diagnostics.sweeps == 0
    assert post.predictive.pdf(x[:10]).max() < 2


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 1000), st.sampled_from([0.02, 0.1, 0.5]))
def test_no_cut_divides_a_rounded_value(seed, step):
    x = step * np.round(np.random.default_rng(seed).gamma(3, size=60) / step)
    data = sb.Observations.intervals(x - step / 2, x + step / 2)
    assert exact(data, sb.AdaptivePolyaTree()).diagnostics.sweeps == 0


@pytest.mark.parametrize("prior", [sb.PolyaTree(), sb.AdaptivePolyaTree()])
@pytest.mark.parametrize("outlier", [300, -10_000])
@pytest.mark.parametrize("decimals", [1, 12])
def test_an_outlier_counts_in_the_mean(prior, outlier, decimals):
    x = np.append(np.random.default_rng(0).normal(size=300), outlier).round(decimals)
    low, high = sb.fit(x, prior, rng=0).expect().interval()
    assert low < x.mean() < high


def test_wide_intervals_need_few_landmarks():
    rng, n = np.random.default_rng(0), 20_000
    x, visit = rng.gamma(3, 10, n), rng.uniform(0, 70, n)
    data = sb.Observations.intervals(
        np.where(x > visit, visit, -INF), np.where(x > visit, INF, visit)
    )
    assert len(np.unique(landmarks.marked(data, ~data.points).last)) < 100
    at = np.array([10, 20, 30, 45])
    below = sb.fit(data, sb.PolyaTree(), draws=200, rng=0).cdf(at)
    assert np.all(abs(below.mean - stats.gamma(3, scale=10).cdf(at)) < 3.5 * below.sd)


def visits(x, times):
    ends = np.vstack([np.full(len(x), -INF), times, np.full(len(x), INF)])
    passed, rows = (ends < x).sum(axis=0), np.arange(len(x))
    return sb.Observations.intervals(ends[passed - 1, rows], ends[passed, rows])


@pytest.mark.parametrize("design", ["scheduled", "once, around a narrow peak"])
def test_landmarks_move_answers_by_much_less_than_their_spread(design, monkeypatch):
    rng, n = np.random.default_rng(0), 100_000
    if design == "scheduled":  # the times have gaps, across which none may move
        times = 12 * np.arange(1, 5)[:, None] + rng.uniform(-3, 3, (4, n))
        data, at = visits(rng.gamma(3, 10, n), times), [11, 13, 23, 26, 35, 38]
    else:  # few of the times are near the values
        data, at = visits(rng.normal(33, 1, n), rng.uniform(0, 80, (1, n))), [31.5, 32.5, 33, 34]
    # No anchors, which would follow the landmarks and make the two fits' priors differ.
    prior = sb.PolyaTree(stats.norm(33, 20 if design == "scheduled" else 1.3), 8, anchors=())
    post = sb.fit(data, prior, rng=0)
    monkeypatch.setattr(landmarks, "FEWEST", 150)
    fine = sb.fit(data, prior, draws=400, rng=1).cdf(at)
    assert post.diagnostics.sweeps < 700
    assert np.all(abs(post.cdf(at).mean - fine.mean) < 0.6 * fine.sd)


@pytest.mark.parametrize(
    "prior",
    [
        sb.PolyaTree(U, 3, [2, 30, 30], tails=0.5),
        sb.TailFree(stats.beta(30, 30), base=U, depth=3, tails=stats.arcsine()),
    ],
)
def test_the_outermost_splits_take_the_law_of_the_tails(prior):
    masses = np.diff(prior.draw(20_000, rng=0).cdf(np.arange(9) / 8))
    shares = masses[:, ::2] / (masses[:, ::2] + masses[:, 1::2])
    assert calibration.matches(
        (shares - 0.5) ** 2, 1 / (8 * np.array([0.5, 30, 30, 0.5]) + 4)
    ).passed
    assert exact(X, type(prior)()).prior.tails is not None
    assert exact(X, type(prior)(base=U)).prior.tails is None


def test_a_small_samples_far_quantile_is_not_left_to_the_base():
    """With tails as stiff as their levels, and a base no wider than the data, it held 65%."""
    truths, runs = [stats.gamma(2), stats.lognorm(1)], 40
    held = 0
    for truth, seed in itertools.product(truths, range(runs)):
        post = sb.fit(truth.rvs(100, random_state=seed), sb.PolyaTree(), draws=200, rng=seed)
        low, high = post.quantile(0.99).interval()
        held += low <= truth.ppf(0.99) <= high
    assert held >= stats.binom(2 * runs, 0.9).ppf(calibration.FALSE_ALARM)


def test_the_default_base_follows_the_values_and_not_the_visits():
    rng = np.random.default_rng(0)
    data = visits(rng.normal(33, 2, 3000), rng.uniform(0, 80, (1, 3000)))
    base = sb.fit(data, sb.PolyaTree(), draws=100, rng=0).prior.base
    assert base.median() == pytest.approx(33, abs=1)
    assert base.std() < 4


def test_rows_that_entered_at_the_first_entry_need_no_sampler():
    start = 1e9  # so far out that the base has some mass within a rounding error of it
    x = start + SAMPLE
    post = exact(sb.Observations.intervals(x, x, entry=np.full(40, start)), sb.PolyaTree())
    assert post.diagnostics.sweeps == 0
    assert post.draws.support[0] == start
    assert sum("No row was watched before" in note for note in post.fit.notes) == 1
