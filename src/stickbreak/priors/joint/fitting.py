"""From a table and a prior to the joint posterior."""

from __future__ import annotations

import warnings
import zlib
from dataclasses import replace

import numpy as np
from scipy import special

from stickbreak.data.validation import Column, NanPolicy
from stickbreak.inference.chains import Run, Sampling, Trace, judge
from stickbreak.inference.diagnostics import ConvergenceWarning, Diagnostics
from stickbreak.model import Prior
from stickbreak.numerics.arrays import Array
from stickbreak.numerics.text import counted
from stickbreak.posterior.estimate import Origin
from stickbreak.priors.joint import columns, ties
from stickbreak.priors.joint.base import Base, NormalInverseWishart
from stickbreak.priors.joint.chain import MANY_ROWS, MAX_CLUSTERS, StandardPrior
from stickbreak.priors.joint.columns import Names
from stickbreak.priors.joint.normal_mixtures import JointMixtures
from stickbreak.priors.joint.posterior import JointPosterior
from stickbreak.priors.joint.start import start_chain
from stickbreak.priors.mixture.prior import DPMixture

MAX_ENTRIES = 20_000_000  # draws × columns²: 160 MB for each component
PROBES = 16  # rows at which the log density is watched
AVERAGED = 128  # rows whose mean log density is watched too, so as not to miss a small cluster


def fit_joint(
    data: object,
    prior: Prior | None,
    *,
    counts: Column | None,
    resolution: ties.Resolution,
    nan_policy: NanPolicy,
    sampling: Sampling,
) -> JointPosterior:
    """What `fit` does with two or more columns."""
    prior = _resolved(prior)
    names, rows = columns.as_table(data)
    tally = columns.row_counts(rows, names, counts, nan_policy)
    if sampling.draws * len(names) ** 2 > MAX_ENTRIES:
        most = MAX_ENTRIES // len(names) ** 2
        raise ValueError(f"draws is {sampling.draws:,}; {len(names)} columns allow {most:,}.")
    order = np.lexsort(rows.T)  # so that the caller's order doesn't matter
    sample = np.repeat(rows[order], tally[order], axis=0)
    key = zlib.crc32(sample[:1000].tobytes(), int(sampling.rng.integers(2**32)))
    repeats = ties.find_repeats(sample, resolution, sampling.rng) if prior.base is None else None
    if repeats:
        sample = repeats.rows
    block = 1 if prior.kernel == "diagonal" else len(names)
    if isinstance(prior.base, NormalInverseWishart):
        centre, spread, base = _given_base(prior.base, len(names), block)
    else:
        centre, spread, base = _learnt_base(sample, names, block)
    columns.check_reach(np.where(tally[:, None] > 0, rows, centre), centre, spread, names)
    if prior.base is None and len(sample) > len(names):
        columns.check_independent((sample - centre) / spread, names)
    widths = ties.cell_widths(sample, resolution)
    base = base._replace(rounding=base.rounding + (widths / spread) ** 2 / 12)
    standard = (sample - centre) / spread
    if repeats:
        repeats, standard = replace(repeats, rows=standard), standard[: repeats.in_chain]

    assert prior.concentration is not None
    scaled = StandardPrior(prior.concentration, prior.discount, base, prior.base is None, repeats)
    trace, verdict = _sample(standard, scaled, sampling)
    draws = JointMixtures.of(list(trace["mixture"]), diagonal=block == 1)
    draws.means[:] = centre + spread * draws.means
    draws.whiteners[:] /= spread
    notes = _notes(names, rows, repeats is not None, widths, trace["clusters"].max())
    if not verdict.converged:
        notes += (_disagreement(draws, sample, sampling),)
        warnings.warn(f"The sampler has {verdict}. {notes[-1]}", ConvergenceWarning, stacklevel=3)
    return JointPosterior(
        draws,
        prior,
        names,
        rows,
        tally,
        {name: trace[name] for name in ("clusters", *scaled.learnt)},
        verdict,
        Origin(key, sampling.chains),
        notes,
    )


def _resolved(prior: Prior | None) -> DPMixture:
    from scipy import stats

    if prior is None or (prior.capabilities.automatic and prior.capabilities.tables):
        prior = DPMixture()
    if not isinstance(prior, DPMixture):
        raise ValueError(f"{prior!r} is for one column; for several, use sb.DPMixture().")
    if prior.kernel not in ("normal", "diagonal"):
        raise ValueError(
            f'kernel is {prior.kernel!r}; several columns take "normal" (full covariances) or '
            '"diagonal".'
        )
    if not isinstance(prior.base, NormalInverseWishart | None):
        raise ValueError(f"base is {prior.base!r}; several columns take a NormalInverseWishart.")
    return replace(prior, concentration=prior.concentration or stats.gamma(1))


def _learnt_base(sample: Array, names: Names, block: int) -> tuple[Array, Array, Base]:
    """The columns' centres and spreads, and the base to start from in those units."""
    n, d = sample.shape
    if n <= block:
        remedy = 'add rows, or use sb.DPMixture(kernel="diagonal")' if n > 1 else "add rows"
        raise ValueError(
            f"data has {counted(n, 'row')} and {d} columns, too few rows to learn a covariance "
            f"from; {remedy}. (Observations go in rows.)"
        )
    centre, spread = columns.centre_and_spread(sample, names)
    rounding = np.full(d, columns.FINEST**2)
    df = block + 2.0 + min(50, 2 * d)
    return centre, spread, Base(np.zeros(d), 0.04, df, np.eye(d), rounding, block)


def _given_base(base: NormalInverseWishart, d: int, block: int) -> tuple[Array, Array, Base]:
    """The same for a given base, whose own units the columns are put in."""
    scale = np.array(base.scale)
    if len(scale) != d:
        raise ValueError(f"base is for {len(scale)} columns, and data has {d}; make them agree.")
    if base.df < block:
        raise ValueError(
            f"df is {base.df:g}; with this kernel and {d} columns give {block} or more."
        )
    if block == 1 and np.count_nonzero(scale) > d:
        raise ValueError('scale has entries off its diagonal; zero them, or use kernel="normal".')
    spread = np.sqrt(np.diag(scale))
    scale = scale / spread / spread[:, None]
    standard = Base(np.zeros(d), base.kappa, base.df, scale, np.zeros(d), block)
    return np.array(base.mean), spread, standard


def _notes(
    names: Names, rows: Array, repeats: bool, widths: Array, clusters: int
) -> tuple[str, ...]:
    notes = []
    if omitted := np.isnan(rows).any(axis=1).sum():
        notes.append(f"{counted(int(omitted), 'row')} with missing values left out.")
    if repeats:
        notes.append(
            "Whole rows repeat more exactly than rounding explains. The distinct rows decide the "
            "components, and every row counts in their weights, means and covariances. If the "
            "repeats are copies and not new observations, the intervals are too narrow."
        )
    if steps := [f"{name} {step:.3g}" for name, step in zip(names, widths, strict=True) if step]:
        notes.append(f"Each value is spread over its column's step: {', '.join(steps)}.")
    if clusters >= MAX_CLUSTERS:
        notes.append(
            f"The sampler reached its limit of {MAX_CLUSTERS} components; there may be more."
        )
    return tuple(notes)


def _sample(rows: Array, prior: StandardPrior, sampling: Sampling) -> tuple[Trace, Diagnostics]:
    """Run the chains, and again for twice as long while convergence is within reach."""
    probes = rows[sampling.rng.choice(len(rows), min(len(rows), AVERAGED), replace=False)]

    def monitor(trace: Trace) -> Array:
        parts = np.array_split(trace["mixture"], 1 + len(trace["mixture"]) // 50)
        batches = (JointMixtures.of(list(part), prior.base.block == 1) for part in parts)
        logs = np.concatenate([batch.logpdf(probes) for batch in batches])
        return np.column_stack([logs[:, :PROBES], logs.mean(axis=1)])

    run = Run(
        lambda rng: start_chain(rows, prior, rng),
        monitor,
        sampling,
        warmup=50 if len(rows) > MANY_ROWS else 100,
        sweeps_per_call=min(500, 2_000_000 // (len(rows) * prior.base.block)),
    )
    run.extend(_budget(len(rows), prior.base.block, run.trace["clusters"].mean()), give_up=True)
    return run.trace, run.diagnostics


def _disagreement(draws: JointMixtures, rows: Array, sampling: Sampling) -> str:
    """How far apart unconverged chains are, in terms of the answers."""
    variances = np.sum(draws.factors**2, axis=2)
    deciles = np.quantile(rows, [0.1, 0.3, 0.5, 0.7, 0.9], axis=0)
    below = special.ndtr((deciles - draws.means[:, None]) / np.sqrt(variances)[:, None])
    probes = rows[np.linspace(0, len(rows) - 1, AVERAGED).astype(int)]

    def gaps(values: Array) -> Array:
        """The range of the chains' means; of its two halves', for a single chain."""
        parts = np.array_split(values, max(2, sampling.chains))
        return np.asarray(np.ptp([part.mean(axis=0) for part in parts], axis=0))

    offsets = draws.means - np.repeat(draws.mean(), draws.lengths, axis=0)
    moments = np.hstack([draws.mean(), draws.average(variances + offsets**2)])
    settled = "converged" if judge(moments, sampling, 0).converged else "not all converged"
    return (
        f"The chains settled on different components. The columns' means and variances have "
        f"{settled}. Between chains, a column's probabilities differ by up to "
        f"{gaps(draws.average(below)).max():.2g}, and the density at a typical row by a factor of "
        f"{np.exp(np.median(gaps(draws.logpdf(probes)))):.3g}. Cluster labels may change with the "
        "seed."
    )


def _budget(rows: int, block: int, clusters: float) -> float:
    """The most sweeps for each kept draw: 32 for a small table, down to 4 for a large one."""
    most = 32 if block <= 20 else 8
    return float(np.clip(2_500_000 / (rows * (block + clusters)), 4, most))
