"""Importing this makes `scipy.stats.Normal` survive pickling.

Unpickling calls `Normal.__new__` with no arguments, which gives the standard normal, so a base sent
to another process would silently lose its mean and scale (SciPy 1.17 and 1.18).
"""

import copyreg
from typing import Any

from scipy import stats


def _normal(mu: Any, sigma: Any) -> Any:
    return stats.Normal(mu=mu, sigma=sigma)


copyreg.pickle(stats.Normal, lambda normal: (_normal, (normal.mu, normal.sigma)))
