"""The exact evidence of a normal mixture, summed over every partition of a tiny sample."""

import math

import numpy as np
from scipy import special

from stickbreak.numerics.arrays import Array
from stickbreak.priors.mixture.bases import NormalInverseGamma

MAX_SIZE = 10


def log_evidence(
    x: Array, concentration: float, discount: float, base: NormalInverseGamma, scale: float | None
) -> float:
    """`scale` is the components' fixed scale, or None if each has its own."""
    members = (np.arange(1, 2 ** len(x))[:, None] >> np.arange(len(x))) & 1
    sizes = members.sum(axis=1)
    seating = special.gammaln(sizes - discount) - math.lgamma(1 - discount)
    blocks = np.append(-np.inf, seating + _log_blocks(x - base.mean, members, base, scale))
    # ways[S, k]: the log of the sum, over partitions of the set S into k blocks, of their products.
    sets = np.arange(len(blocks))
    ways = np.full((len(sets), len(x) + 1), -np.inf)
    ways[0, 0] = 0
    for whole in sets[1:]:
        first = sets[((sets & ~whole) == 0) & ((sets & whole & -whole) > 0)]
        ways[whole, 1:] = np.logaddexp.reduce(blocks[first, None] + ways[whole ^ first, :-1])
    later = np.arange(1, len(x))
    tables = np.cumsum(np.append(0, np.log(concentration + discount * later)))
    return float(special.logsumexp(ways[-1, 1:] + tables) - np.log(concentration + later).sum())


def _log_blocks(x: Array, members: Array, base: NormalInverseGamma, scale: float | None) -> Array:
    """Each subset's marginal likelihood under one component; x is measured from the base's mean."""
    sizes = members.sum(axis=1)
    means = members @ x / sizes
    shrinkage = base.kappa / (base.kappa + sizes)
    squares = np.sum(members * (x - means[:, None]) ** 2, axis=1) + shrinkage * sizes * means**2
    logs = (np.log(shrinkage) - sizes * math.log(2 * math.pi)) / 2
    if scale is not None:
        return np.asarray(logs - sizes * math.log(scale) - squares / (2 * scale**2))
    shape = base.shape + sizes / 2
    logs += special.gammaln(shape) - math.lgamma(base.shape) + base.shape * math.log(base.rate)
    return np.asarray(logs - shape * np.log(base.rate + squares / 2))
