"""The base distribution of a multivariate mixture's components."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class NormalInverseWishart:
    """Σ ~ InverseWishart(df, scale) and μ | Σ ~ N(mean, Σ / kappa), in the data's own units.

    With `kernel="diagonal"`, `scale` is diagonal and variance j ~ InverseWishart(df, scale[j, j]).
    """

    mean: Any
    kappa: float
    df: float
    scale: Any

    def __post_init__(self) -> None:
        mean, scale = _finite(self.mean, "mean"), _finite(self.scale, "scale")
        if mean.ndim != 1 or scale.shape != (len(mean), len(mean)):
            raise ValueError(
                f"mean has shape {mean.shape} and scale {scale.shape}; for d columns they must "
                "be (d,) and (d, d)."
            )
        if not _is_covariance(scale):
            raise ValueError(
                f"scale is {scale.tolist()}; it must be symmetric and positive definite."
            )
        for name in ("kappa", "df"):
            value = _finite(getattr(self, name), name)
            if value.ndim or value <= 0:
                raise ValueError(f"{name} is {getattr(self, name)!r}; give a positive number.")
            object.__setattr__(self, name, float(value))
        object.__setattr__(self, "mean", tuple(mean.tolist()))
        object.__setattr__(self, "scale", tuple(map(tuple, scale.tolist())))


def _finite(value: Any, name: str) -> Any:
    try:
        array = np.array(value, float)
    except (TypeError, ValueError):
        array = np.array(np.nan)
    if not np.isfinite(array).all():
        raise ValueError(f"{name} is {value!r}; it must hold only finite numbers.")
    return array


def _is_covariance(matrix: Any) -> bool:
    if not (np.diag(matrix) > 0).all():
        return False
    sds = np.sqrt(np.diag(matrix))
    correlations = matrix / sds / sds[:, None]
    return bool(
        np.allclose(correlations, correlations.T) and np.linalg.eigvalsh(correlations)[0] > 0
    )
