"""scikit-learn estimators: replacements for `KernelDensity` and `BayesianGaussianMixture`."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin, DensityMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from stickbreak.fitting import fit
from stickbreak.model import Prior
from stickbreak.numerics.arrays import Array, Integers
from stickbreak.priors.mixture.prior import DPMixture

__all__ = ["Clusterer", "DensityEstimator"]


class DensityEstimator(DensityMixin, BaseEstimator):  # type: ignore[misc]
    """The posterior predictive density, with no bandwidth to choose.

    The parameters are those of `stickbreak.fit`, with `random_state` for `rng`. After `fit`,
    `posterior_` answers every other question, with its uncertainty.
    """

    def __init__(
        self,
        prior: Prior | None = None,
        *,
        resolution: Any = "auto",
        draws: int = 1000,
        chains: int = 4,
        random_state: Any = None,
    ) -> None:
        self.prior = prior
        self.resolution = resolution
        self.draws = draws
        self.chains = chains
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        return self._fit(X, self.prior)

    def score_samples(self, X: Any) -> Array:
        """The log density at each row."""
        rows = self._checked(X)
        return np.asarray(self.posterior_.predictive.logpdf(rows))

    def score(self, X: Any, y: Any = None) -> float:
        """The total log density, as for `KernelDensity`."""
        return float(self.score_samples(X).sum())

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Array:
        """New rows, of shape (n_samples, n_features_in_)."""
        check_is_fitted(self)
        rows = self.posterior_.predictive.rvs(n_samples, rng=_seed(random_state))
        return np.reshape(rows, (n_samples, self.n_features_in_))

    def _fit(self, X: Any, prior: Prior | None) -> Self:
        data = validate_data(self, X, dtype=float, ensure_min_samples=2)
        if hasattr(self, "feature_names_in_") and data.shape[1] > 1:
            data = dict(zip(self.feature_names_in_, data.T, strict=True))
        self.posterior_ = fit(
            data,
            prior,
            resolution=self.resolution,
            draws=self.draws,
            chains=self.chains,
            rng=_seed(self.random_state),
        )
        return self

    def _checked(self, X: Any) -> Array:
        check_is_fitted(self)
        rows: Array = validate_data(self, X, dtype=float, reset=False)
        return rows[:, 0] if self.n_features_in_ == 1 else rows


class Clusterer(ClusterMixin, DensityEstimator):  # type: ignore[misc]
    """Clusters from a Dirichlet process mixture, with no number of components to choose.

    `prior` is a `DPMixture`, and `loss` is "vi" or "binder". After `fit` there are `labels_`,
    `n_clusters_`, `weights_` (each cluster's share of the rows), `clusters_` and `posterior_`.
    """

    def __init__(
        self,
        prior: Prior | None = None,
        *,
        loss: str = "vi",
        resolution: Any = "auto",
        draws: int = 1000,
        chains: int = 4,
        random_state: Any = None,
    ) -> None:
        super().__init__(
            prior, resolution=resolution, draws=draws, chains=chains, random_state=random_state
        )
        self.loss = loss

    def fit(self, X: Any, y: Any = None) -> Self:
        self._fit(X, self.prior or DPMixture())
        self.clusters_ = self.posterior_.clusters(self.loss)
        self.labels_ = self.clusters_.labels
        self.weights_ = self.clusters_.sizes / len(self.labels_)
        self.n_clusters_ = len(self.weights_)
        return self

    def predict(self, X: Any) -> Integers:
        rows = self._checked(X)
        return np.asarray(self.clusters_.assign(rows))

    def predict_proba(self, X: Any) -> Array:
        rows = self._checked(X)
        return np.asarray(self.clusters_.membership(rows))

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log density, as for `BayesianGaussianMixture`."""
        return float(self.score_samples(X).mean())


def _seed(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(2**31))
