"""A posterior as the DataTree that ArviZ's summaries, plots and `loo` take."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING

import numpy as np

from stickbreak.numerics.arrays import Array
from stickbreak.posterior.column import Posterior
from stickbreak.posterior.summary import QUANTILES
from stickbreak.recording.likelihood import log_likelihood

if TYPE_CHECKING:
    from xarray import DataTree

MAX_TERMS = 50_000_000  # draws × observations in the log-likelihood: 400 MB


def to_arviz(posterior: Posterior) -> DataTree:
    """Groups `posterior`, and where they make sense `log_likelihood` and `observed_data`.

    Observations come in sorted order, each repeated as often as it was seen. Weighted data, and
    draws with atoms at the data, have no likelihood to score.
    """
    try:
        from arviz_base import from_dict
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            "to_arviz needs ArviZ 1.0 or later, which needs Python 3.12: "
            "pip install 'stickbreak[arviz]'."
        ) from error

    data, chains, chances = posterior.data, posterior.origin.chains, list(QUANTILES.values())
    variables = {
        "mu": posterior.expect().draws,
        "sigma": posterior.std().draws,
        "quantiles": posterior.quantile(chances).draws,
        **posterior.fit.parameters,
    }
    if posterior.atoms:
        variables["point_mass"] = np.column_stack([mass.draws for mass in posterior.atoms.values()])
    groups = {"posterior": {name: _by_chain(draws, chains) for name, draws in variables.items()}}
    if data.weights is None and (posterior.has_density or not posterior.prior.capabilities.weights):
        if data.size * len(posterior.draws) <= MAX_TERMS:
            terms = np.repeat(
                log_likelihood(posterior.draws, posterior.records), data.counts, axis=1
            )
            groups["log_likelihood"] = {"x": _by_chain(terms, chains)}
            groups["observed_data"] = {"x": np.repeat(data.values, data.counts)}
        else:
            warnings.warn(
                f"The log-likelihood is left out: {len(posterior.draws):,} draws of {data.size:,} "
                f"values make more than {MAX_TERMS:,} terms. Use post.loo(), which has no limit.",
                stacklevel=3,
            )
    return from_dict(
        groups,
        sample_dims=["chain", "draw"],
        dims={"quantiles": ["p"], "point_mass": ["value"], "x": ["observation"]},
        coords={"p": chances, "value": list(posterior.atoms)},
    )


def _by_chain(draws: Array, chains: int) -> Array:
    length = len(draws) // chains
    return draws[: chains * length].reshape(chains, length, *draws.shape[1:]).copy()
