"""From a table and a prior to the joint posterior."""

from __future__ import annotations

import warnings
import zlib
from dataclasses import replace
from typing import Any

import numpy as np

from stickbreak.data.validation import NanPolicy
from stickbreak.inference.chains import Sampling
from stickbreak.inference.diagnostics import ConvergenceWarning
from stickbreak.numerics.arrays import Array
from stickbreak.numerics.text import counted
from stickbreak.posterior.estimate import Origin
from stickbreak.priors.joint import columns, ties
from stickbreak.priors.joint.base import NormalInverseWishart
from stickbreak.priors.joint.chain import MAX_CLUSTERS, Model
from stickbreak.priors.joint.columns import Names
from stickbreak.priors.joint.normal_mixtures import JointMixtures
from stickbreak.priors.joint.posterior import JointPosterior
from stickbreak.priors.joint.repeats import find_repeats
from stickbreak.priors.joint.running import disagreement, sample_mixtures
from stickbreak.priors.joint.wishart import Base
from stickbreak.priors.mixture.prior import DPMixture

MAX_ENTRIES = 20_000_000  # draws × columns²: 160 MB for each component


def fit_joint(
    data: Any,
    prior: Any,
    *,
    counts: Any,
    resolution: Any,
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
    repeats = find_repeats(sample, resolution, sampling.rng) if prior.base is None else None
    if repeats:
        sample = repeats.rows
    block = 1 if prior.kernel == "diagonal" else len(names)
    if prior.base is None:
        centre, spread, base = _learnt_base(sample, names, block)
    else:
        centre, spread, base = _given_base(prior.base, len(names), block)
    columns.check_reach(np.where(tally[:, None] > 0, rows, centre), centre, spread, names)
    if prior.base is None and len(sample) > len(names):
        columns.check_independent((sample - centre) / spread, names)
    widths = ties.cell_widths(sample, resolution)
    base = base._replace(blur=base.blur + (widths / spread) ** 2 / 12)
    standard = (sample - centre) / spread
    if repeats:
        repeats, standard = replace(repeats, rows=standard), standard[: repeats.in_chain]

    model = Model(prior.concentration, prior.discount, base, prior.base is None, repeats)
    trace, verdict = sample_mixtures(standard, model, sampling)
    draws = JointMixtures.of(list(trace["mixture"]), diagonal=block == 1)
    draws.means[:] = centre + spread * draws.means
    draws.whiteners[:] /= spread
    notes = _notes(names, rows, repeats is not None, widths, trace["clusters"].max())
    if not verdict.converged:
        notes += (disagreement(draws, sample, sampling),)
        warnings.warn(f"The sampler has {verdict}. {notes[-1]}", ConvergenceWarning, stacklevel=3)
    return JointPosterior(
        draws,
        prior,
        names,
        rows,
        tally,
        {name: trace[name] for name in ("clusters", *model.learnt)},
        verdict,
        Origin(key, sampling.chains),
        notes,
    )


def _resolved(prior: Any) -> DPMixture:
    from scipy import stats

    if prior is None or type(prior).__name__ == "Auto":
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
    blur = np.full(d, columns.FINEST**2)
    return (
        centre,
        spread,
        Base(np.zeros(d), 0.04, block + 2.0 + min(50, 2 * d), np.eye(d), blur, block),
    )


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
    standard = Base(
        np.zeros(d), base.kappa, base.df, scale / spread / spread[:, None], np.zeros(d), block
    )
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
