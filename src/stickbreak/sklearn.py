"""scikit-learn estimators: replacements for `KernelDensity` and `BayesianGaussianMixture`."""

from __future__ import annotations

from typing import Literal, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin, DensityMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from stickbreak.data.intake import Frame
from stickbreak.data.validation import as_points
from stickbreak.fitting import Resolution, fit
from stickbreak.model import Prior
from stickbreak.numerics.arrays import Array, Integers
from stickbreak.posterior.column import Posterior
from stickbreak.posterior.estimate import Floats
from stickbreak.priors.joint import JointPosterior
from stickbreak.priors.mixture.prior import DPMixture

__all__ = ["Clusterer", "DensityEstimator"]

Rows: TypeAlias = ArrayLike | Frame
RandomState: TypeAlias = int | np.random.RandomState | None

FLOATS = (np.float64, np.float32, np.float16)  # short ones are kept, to be read as they print


class DensityEstimator(DensityMixin, BaseEstimator):  # type: ignore[misc]
    """The posterior predictive density, with no bandwidth to choose.

    The parameters are those of `stickbreak.fit`, with `random_state` for `rng`. After `fit`,
    `posterior_` answers every other question, with its uncertainty.
    """

    posterior_: Posterior | JointPosterior

    def __init__(
        self,
        prior: Prior | None = None,
        *,
        resolution: Resolution = "auto",
        draws: int = 1000,
        chains: int = 4,
        random_state: RandomState = None,
    ) -> None:
        self.prior = prior
        self.resolution = resolution
        self.draws = draws
        self.chains = chains
        self.random_state = random_state

    def fit(self, X: Rows, y: object = None) -> Self:
        """Find the posterior. `y` is ignored."""
        return self._fit(X, self.prior)

    def score_samples(self, X: Rows) -> Floats:
        """The log density at each row."""
        rows = self._checked(X)
        return np.asarray(self.posterior_.predictive.logpdf(rows))

    def score(self, X: Rows, y: object = None) -> float:
        """The total log density, as for `KernelDensity`."""
        return float(self.score_samples(X).sum())

    def sample(self, n_samples: int = 1, random_state: RandomState = None) -> Floats:
        """New rows, of shape (n_samples, n_features_in_)."""
        check_is_fitted(self)
        rows = self.posterior_.predictive.rvs(n_samples, rng=_seed(random_state))
        return np.reshape(rows, (n_samples, self.n_features_in_))

    def _fit(self, X: Rows, prior: Prior | None) -> Self:
        data = validate_data(self, X, dtype=FLOATS, ensure_min_samples=2)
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

    def _checked(self, X: Rows) -> Array:
        check_is_fitted(self)
        rows = as_points(validate_data(self, X, dtype=FLOATS, reset=False), "X")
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
        loss: Literal["vi", "binder"] = "vi",
        resolution: Resolution = "auto",
        draws: int = 1000,
        chains: int = 4,
        random_state: RandomState = None,
    ) -> None:
        super().__init__(
            prior, resolution=resolution, draws=draws, chains=chains, random_state=random_state
        )
        self.loss = loss

    def fit(self, X: Rows, y: object = None) -> Self:
        """Find the posterior and its clusters. `y` is ignored."""
        self._fit(X, self.prior or DPMixture())
        self.clusters_ = self.posterior_.clusters(self.loss)
        self.labels_ = self.clusters_.labels
        self.weights_ = self.clusters_.sizes / len(self.labels_)
        self.n_clusters_ = len(self.weights_)
        return self

    def predict(self, X: Rows) -> Integers:
        """Each row's cluster."""
        rows = self._checked(X)
        return np.asarray(self.clusters_.assign(rows))

    def predict_proba(self, X: Rows) -> Floats:
        """Each row's chance of belonging to each cluster."""
        rows = self._checked(X)
        return np.asarray(self.clusters_.membership(rows))

    def score(self, X: Rows, y: object = None) -> float:
        """The mean log density, as for `BayesianGaussianMixture`."""
        return float(self.score_samples(X).mean())


def _seed(random_state: RandomState) -> int:
    return int(check_random_state(random_state).randint(2**31))
