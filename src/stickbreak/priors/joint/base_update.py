"""Learning the multivariate mixture's base from the clusters' normals.

For standardised columns, and blocks of p columns, the hyperprior is

    mean ~ N(0, 10² I)
    kappa ~ Uniform(0, 0.05)
    df = p + 2 + e,  log e ~ N(log p, 1.5²),  e < max(100, n / 10)
    scale = df · S,  S ~ Wishart(p + 1) with mean 0.6 I

S is the covariance that the clusters have in common, and df says how closely they keep to it.
The mean is learnt because one fixed at the data's centre would be free to a crowd of one-row
clusters and not to one large cluster, and small tables would shatter.

The two ceilings are for mixing. With a large kappa, near copies of real clusters come almost free,
and they grow and shrink slowly. With df far above a cluster's size, S and the clusters' covariances
hold each other still.
"""

import math

import numpy as np

from stickbreak.numerics.arrays import Array
from stickbreak.numerics.jit import kernel
from stickbreak.priors.joint.gibbs import Seating
from stickbreak.priors.joint.wishart import Base, cholesky, draw_whitener, log_multigamma

MEAN_SD = 10.0
MAX_KAPPA = 0.05
LOG_EXCESS_SD = 1.5
COMMON_VARIANCE = 0.6


@kernel
def add_gram(total: Array, whitener: Array, block: int) -> None:
    """Add WᵀW to a lower triangle."""
    for k in range(len(total)):
        first = k - k % block
        for i in range(first, k + 1):
            for j in range(first, i + 1):
                total[i, j] += whitener[k, i] * whitener[k, j]


@kernel
def log_df_posterior(
    df: float, precisions: Array, log_determinants: float, clusters: int, block: int, factor: Array
) -> float:
    """Log posterior density of log e, with the scale matrix integrated out.

    Leaves in `factor` the Cholesky factor of the scale matrix's posterior rate.
    """
    d, prior_df = len(factor), block + 1
    rate, posterior_df = prior_df / (df * COMMON_VARIANCE), prior_df + clusters * df
    for i in range(d):
        for j in range(i + 1):
            factor[i, j] = precisions[i, j]
        factor[i, i] += rate
    return (
        -((math.log((df - block - 2) / block) / LOG_EXCESS_SD) ** 2) / 2
        + df / 2 * log_determinants
        - clusters * log_multigamma(df, d, block)
        + prior_df * d / 2 * math.log(rate)
        + log_multigamma(posterior_df, d, block)
        - posterior_df / 2 * cholesky(factor, block)
    )


@kernel
def draw_kappa(kappa: float, shape: float, rate: float, rng: np.random.Generator) -> float:
    """Metropolis steps on the log of a Gamma(shape, rate) variable below MAX_KAPPA."""
    for _ in range(10):
        change = 2 * rng.standard_normal() / math.sqrt(shape)
        trial = kappa * math.exp(change)
        gain = shape * change - rate * (trial - kappa)
        if trial < MAX_KAPPA and math.log(1 - rng.random()) < gain:
            kappa = trial
    return kappa


@kernel
def draw_mean(
    precisions: Array, pulls: Array, kappa: float, base: Base, rng: np.random.Generator
) -> None:
    """Overwrite the base's mean m, given the sums of Σ⁻¹ and of Σ⁻¹ (μ − m) over the clusters."""
    d = len(pulls)
    factor, step = np.empty((d, d)), np.empty(d)
    for i in range(d):
        for j in range(i + 1):
            factor[i, j] = kappa * precisions[i, j]
        factor[i, i] += MEAN_SD**-2
    cholesky(factor, base.block)
    for i in range(d):  # step = L⁻ᵀ (L⁻¹ gradient + noise), by two substitutions
        rest = kappa * pulls[i] - base.mean[i] / MEAN_SD**2
        for j in range(i):
            rest -= factor[i, j] * step[j]
        step[i] = rest / factor[i, i]
    for i in range(d - 1, -1, -1):
        rest = step[i] + rng.standard_normal()
        for j in range(i + 1, d):
            rest -= factor[j, i] * step[j]
        step[i] = rest / factor[i, i]
        base.mean[i] += step[i]


@kernel
def update_base(seating: Seating, base: Base, rng: np.random.Generator) -> tuple[float, float]:
    """Draw the base given the clusters' normals: overwrite its arrays, return (kappa, df)."""
    d, block = len(base.scale), base.block
    precisions, pulls, factor = np.zeros((d, d)), np.zeros(d), np.empty((d, d))
    clusters, log_determinants, distances = int(np.count_nonzero(seating.sizes)), 0.0, 0.0
    for k in range(len(seating.sizes)):
        if seating.sizes[k] > 0:
            whitener = seating.whiteners[k]
            add_gram(precisions, whitener, block)
            for i in range(d):
                log_determinants += 2 * math.log(whitener[i, i])
                residual = 0.0
                for j in range(i - i % block, i + 1):
                    residual += whitener[i, j] * (seating.means[k, j] - base.mean[j])
                distances += residual**2
                for j in range(i - i % block, i + 1):
                    pulls[j] += whitener[i, j] * residual
    kappa = draw_kappa(base.kappa, 1 + clusters * d / 2, distances / 2, rng)
    draw_mean(precisions, pulls, kappa, base, rng)

    df = base.df
    current = log_df_posterior(df, precisions, log_determinants, clusters, block, factor)
    step = 3 / math.sqrt(1 + (clusters - 1) * d * (block + 1) / 4)  # about 3 posterior sds
    ceiling = block + 2 + max(100.0, len(seating.rows) / 10)
    for _ in range(3):
        trial = block + 2 + (df - block - 2) * math.exp(step * rng.standard_normal())
        proposed = log_df_posterior(trial, precisions, log_determinants, clusters, block, factor)
        if trial < ceiling and math.log(1 - rng.random()) < proposed - current:
            df, current = trial, proposed

    log_df_posterior(df, precisions, log_determinants, clusters, block, factor)
    root = np.empty((d, d))
    draw_whitener(factor, block + 1 + clusters * df, block, root, rng)
    base.scale.fill(0.0)
    add_gram(base.scale, root, block)
    return kappa, df
