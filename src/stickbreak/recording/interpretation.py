"""Decide what recorded values stand for, and say so."""

from __future__ import annotations

import numbers
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from stickbreak.data.observations import Observations
from stickbreak.numerics.text import counted
from stickbreak.recording import lattice as rounding
from stickbreak.recording.point_masses import Split, split_atoms

if TYPE_CHECKING:
    from stickbreak.model import Prior


@dataclass(frozen=True, eq=False)
class Reading:
    data: Observations
    recorded: Observations | None  # the rows that aren't point masses
    latent: Observations | None  # the same before rounding: what the prior is given
    lattice: rounding.Lattice | None = None
    split: Split | None = None

    def notes(self) -> list[str]:
        data, notes = self.data, []
        if data.omitted:
            notes.append(f"{counted(data.omitted, 'missing value')} left out.")
        if not data.is_exact:
            notes.append(f"Data: {data.describe()}.")
        if np.isfinite(data.support).any():
            notes.append("All mass lies within {:g} to {:g}.".format(*data.support))
        if data.weights is not None:
            notes.append("Weights are sampling weights: intervals have the design-based variance.")
        if self.lattice is not None and self.latent is not None:
            notes.append(f"Values are taken as rounded to the nearest {self.lattice}.")
        if self.split is not None:
            count = len(self.split.values)
            if self.latent is None:
                notes.append(f"With only {count} distinct values, the answer is discrete.")
            elif count == 1:
                notes.append("One value repeats far more than its neighbours: a point mass.")
            else:
                notes.append(
                    f"{count:,} values repeat far more than their neighbours: point masses."
                )
        return notes


def interpret(data: Observations, prior: Prior, resolution: Any) -> Reading:
    _check(data, prior, resolution)
    if not prior.capabilities.density or (resolution == 0 and not prior.capabilities.automatic):
        return Reading(data, data, data)
    lattice, finds_step = None, resolution == "auto"
    if resolution != 0:
        lattice = (
            rounding.find_lattice(data)
            if finds_step
            else rounding.given_lattice(data, float(resolution))
        )
    rows = data if lattice is None else rounding.snapped(data, lattice)
    split = split_atoms(rows, discrete=finds_step)
    recorded = rows if split is None else split.smooth
    if split is not None and lattice is not None:
        split = replace(split, values=rounding.as_recorded(split.values, data, lattice))
    if recorded is None:
        return Reading(data, None, None, lattice, split)
    latent = rounding.unrounded(recorded, lattice, stretch=finds_step)
    return Reading(data, recorded, rounding.off_the_bounds(latent), lattice, split)


def _check(data: Observations, prior: Prior, resolution: Any) -> None:
    is_step = isinstance(resolution, numbers.Real) and 0 <= float(resolution) < np.inf
    if not (is_step or (isinstance(resolution, str) and resolution == "auto")):
        raise ValueError(f'resolution is {resolution!r}; give "auto", 0, or a step such as 0.1.')
    for end, bound, side in zip(
        (data.lower, data.upper), data.support, ("left", "right"), strict=True
    ):
        if not data.points.any() and (end == bound).all():
            raise ValueError(
                f"Every row is {side}-censored, so nothing shows where the values lie; "
                "a fit needs at least one that was seen."
            )
    largest = max(data.values.max(), -data.values.min())
    if largest > 1e150 or 0 < largest < 1e-150:
        raise ValueError(
            f"data has values of size {largest:.3g}, whose squares don't fit a float; rescale them."
        )
    constant = (data.lower == data.lower[0]).all() and (data.upper == data.upper[0]).all()
    if constant and prior.capabilities.density:
        which = "There is only one value," if data.size == 1 else f"All {data.size:,} values equal"
        raise ValueError(
            f"{which} {data.values[0]:.12g}, and a density needs some spread; "
            "use sb.DirichletProcess(), which needs none."
        )
