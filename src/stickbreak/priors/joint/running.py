"""How long the multivariate chains run, and what their verdict means."""

from __future__ import annotations

import numpy as np
from scipy import special

from stickbreak.inference.chains import Run, Sampling, Trace, judge
from stickbreak.inference.diagnostics import Diagnostics
from stickbreak.numerics.arrays import Array
from stickbreak.priors.joint.chain import MANY_ROWS, SHORT, Model
from stickbreak.priors.joint.normal_mixtures import JointMixtures
from stickbreak.priors.joint.start import start_chain

PATIENCE = 10.0  # about the CPU seconds that the longest run of 1,000 draws may take
NEAR_MISS = 2  # doublings that are allowed whatever they cost
PROBES = 16  # rows at which the log density is watched
SCORED = 128  # rows whose mean log density is watched too, so that a small cluster isn't missed


def sample_mixtures(rows: Array, model: Model, sampling: Sampling) -> tuple[Trace, Diagnostics]:
    """Run the chains, and again for twice as long while convergence is within reach."""
    probes = rows[sampling.rng.choice(len(rows), min(len(rows), SCORED), replace=False)]

    def monitor(trace: Trace) -> Array:
        parts = np.array_split(trace["mixture"], 1 + len(trace["mixture"]) // 50)
        batches = (JointMixtures.of(list(part), model.base.block == 1) for part in parts)
        logs = np.concatenate([batch.logpdf(probes) for batch in batches])
        return np.column_stack([logs[:, :PROBES], logs.mean(axis=1)])

    run = Run(
        lambda rng: start_chain(rows, model, rng),
        monitor,
        sampling,
        warmup=50 if len(rows) > MANY_ROWS else 100,
        sweeps_per_call=int(0.5 / _sweep_seconds(len(rows), 20, rows, model)),
    )
    visits = sum(chain.visits for chain in run.chains) / len(run.chains)
    seconds = 1000 * _sweep_seconds(visits, run.trace["clusters"].mean(), rows, model)
    run.extend(np.clip(PATIENCE / seconds, 2**NEAR_MISS, 64), give_up=True)
    return run.trace, run.diagnostics


def disagreement(draws: JointMixtures, rows: Array, sampling: Sampling) -> str:
    """How far apart unconverged chains are, in terms of the answers."""
    variances = np.sum(draws.factors**2, axis=2)
    deciles = np.quantile(rows, [0.1, 0.3, 0.5, 0.7, 0.9], axis=0)
    below = special.ndtr((deciles - draws.means[:, None]) / np.sqrt(variances)[:, None])
    probes = rows[np.linspace(0, len(rows) - 1, SCORED).astype(int)]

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


def _sweep_seconds(visits: float, clusters: float, rows: Array, model: Model) -> float:
    """A sweep's cost. It is reckoned, not timed, so that a seed's answer is the same anywhere."""
    (n, d), block = rows.shape, model.base.block
    per_row = 25e-9 + clusters * (10e-9 + 2e-11 * d * block)
    collapsed = 6 if n < min(SHORT * block, MANY_ROWS) else 1
    return float(1.5e-4 + 1e-10 * (clusters + 10) * d * block**2 + visits * per_row * collapsed)
