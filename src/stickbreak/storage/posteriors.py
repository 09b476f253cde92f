"""The saved forms of a posterior, a joint posterior and groups, and of their small parts."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TypeAlias

import numpy as np

from stickbreak.data.observations import Observations
from stickbreak.data.units import TimeUnit
from stickbreak.groups import Groups
from stickbreak.inference.diagnostics import Diagnostics
from stickbreak.model import Fit
from stickbreak.numerics.arrays import Array
from stickbreak.posterior.column import Posterior
from stickbreak.posterior.estimate import Origin
from stickbreak.priors.joint.posterior import JointPosterior
from stickbreak.recording.lattice import Lattice
from stickbreak.recording.model import Heaps, Recording
from stickbreak.storage.draws import read_draws, read_joint_draws, write_draws, write_joint_draws
from stickbreak.storage.priors import read_prior, write_prior
from stickbreak.storage.records import Fields, Record, not_data, optional

Saved: TypeAlias = Posterior | JointPosterior | Groups

MAX_CHAINS = 2**16


def write_saved(saved: Saved) -> Record:
    match saved:
        case Posterior():
            return _write_posterior(saved)
        case JointPosterior():
            return _write_joint_posterior(saved)
        case Groups():
            return _write_groups(saved)
    raise not_data(saved, "posterior")


def read_saved(fields: Fields) -> Saved:
    match fields.form:
        case "posterior":
            return _read_posterior(fields)
        case "joint-posterior":
            return _read_joint_posterior(fields)
        case "groups":
            return _read_groups(fields)
    raise fields.unknown()


def _write_posterior(post: Posterior) -> Record:
    fit = post.fit
    return {
        "form": "posterior",
        "prior": write_prior(fit.prior),
        "draws": write_draws(fit.draws),
        "predictive": optional(fit.predictive, write_draws),
        "parameters": fit.parameters,
        "log_evidence": fit.log_evidence,
        "loo": fit.loo,
        "diagnostics": optional(fit.diagnostics, _write_diagnostics),
        "model_notes": fit.notes,
        "origin": _write_origin(post.origin),
        "data": _write_observations(post.data),
        "fitted_data": optional(post.seen, _write_observations),
        "rows": post.rows,
        "resolution": post.resolution,
        "recording": _write_recording(post.recording),
        "data_notes": post.notes,
    }


def _read_posterior(fields: Fields) -> Posterior:
    fit = Fit(
        draws=read_draws(fields.child("draws")),
        prior=read_prior(fields.child("prior")),
        parameters=fields.named_arrays("parameters"),
        predictive=fields.optional("predictive", read_draws),
        log_evidence=fields.number("log_evidence") if fields.has("log_evidence") else None,
        loo=fields.optional_array("loo", "fitted rows"),
        diagnostics=fields.optional("diagnostics", _read_diagnostics),
        notes=fields.texts("model_notes"),
    )
    fields.require(fit.predictive is None or len(fit.predictive) == 1, "predictive")

    automatic = fields.record.get("resolution") == "auto"
    return Posterior(
        fit=fit,
        data=_read_observations(fields.child("data")),
        origin=_read_origin(fields.child("origin")),
        seen=fields.optional("fitted_data", _read_observations),
        recording=_read_recording(fields.child("recording"), len(fit.draws)),
        rows=fields.optional_array("rows", "rows"),
        resolution="auto" if automatic else fields.number("resolution"),
        notes=fields.texts("data_notes"),
    )


def _write_recording(recording: Recording) -> Record:
    values, masses = recording.point_values, recording.point_masses
    return {
        "bounds": recording.bounds,
        "rounding": optional(recording.lattice, _write_lattice),
        "heaps": optional(recording.heaps, _write_heaps),
        "point_masses": None if values is None else {"values": values, "masses": masses},
        "floor": recording.floor,
        "below_floor": recording.below_floor,
    }


def _read_recording(fields: Fields, draws: int) -> Recording:
    def read_masses(masses: Fields) -> tuple[Array, Array]:
        return masses.array("values", "values"), masses.array("masses", draws, "values")

    values, masses = fields.optional("point_masses", read_masses) or (None, None)
    return Recording(
        bounds=fields.bounds("bounds"),
        lattice=fields.optional("rounding", _read_lattice),
        heaps=fields.optional("heaps", lambda heaps: _read_heaps(heaps, draws)),
        point_values=values,
        point_masses=masses,
        floor=fields.number("floor") if fields.has("floor") else -np.inf,
        below_floor=fields.optional_array("below_floor", draws),
    )


def _write_heaps(heaps: Heaps) -> Record:
    record: Record = {"values": heaps.values, "shares": heaps.shares}
    if len(heaps.cuts):
        record |= {"cuts": heaps.cuts, "bins": heaps.bins, "rest": heaps.rest}
    return record


def _read_heaps(fields: Fields, draws: int) -> Heaps:
    values, shares = fields.array("values", "values"), fields.array("shares", draws, "values")
    if not fields.has("cuts"):
        rest = 1 - shares.sum(axis=1, keepdims=True)
        return Heaps(np.empty(0), values, np.zeros(len(values), np.int64), shares, rest)
    cuts, bins = fields.array("cuts", "cuts"), fields.integers("bins", "values")
    fields.require(((bins >= 0) & (bins <= len(cuts))).all(), "bins")
    return Heaps(cuts, values, bins, shares, fields.array("rest", draws, len(cuts) + 1))


def _write_joint_posterior(post: JointPosterior) -> Record:
    return {
        "form": "joint-posterior",
        "prior": write_prior(post.prior),
        "draws": write_joint_draws(post.draws),
        "parameters": post.learnt,
        "diagnostics": _write_diagnostics(post.diagnostics),
        "origin": _write_origin(post.origin),
        "columns": post.columns,
        "rows": post.rows,
        "counts": post.counts,
        "notes": post.notes,
    }


def _read_joint_posterior(fields: Fields) -> JointPosterior:
    columns = fields.texts("columns")
    return JointPosterior(
        draws=read_joint_draws(fields.child("draws"), len(columns)),
        prior=read_prior(fields.child("prior")),
        columns=columns,
        rows=fields.array("rows", "rows", len(columns)),
        counts=fields.integers("counts", "rows"),
        learnt=fields.named_arrays("parameters"),
        diagnostics=_read_diagnostics(fields.child("diagnostics")),
        origin=_read_origin(fields.child("origin")),
        notes=fields.texts("notes"),
    )


def _write_groups(groups: Groups) -> Record:
    return {
        "form": "groups",
        "fitted": [
            {"label": _write_label(label), "posterior": _write_posterior(post)}
            for label, post in groups.posteriors.items()
        ],
        "failed": [
            {"label": _write_label(label), "reason": reason}
            for label, reason in groups.failed.items()
        ],
        "unlabelled": groups.unlabelled,
    }


def _read_groups(fields: Fields) -> Groups:
    posteriors = {
        _read_label(group.record.get("label")): _read_posterior(group.child("posterior"))
        for group in fields.children("fitted")
    }
    failed = {
        _read_label(group.record.get("label")): group.text("reason")
        for group in fields.children("failed")
    }
    return Groups(posteriors, failed, fields.integer("unlabelled"))


def _write_label(label: object) -> object:
    if isinstance(label, tuple):
        return [_write_label(part) for part in label]
    plain = label.item() if isinstance(label, np.generic) else label
    if plain is None or isinstance(plain, int | float | str):
        return plain
    raise TypeError(
        f"Can't save the group label {label!r}: a saved label is text, a number, or a tuple of "
        "those. Convert the labels with str."
    )


def _read_label(label: object) -> Hashable:
    return tuple(map(_read_label, label)) if isinstance(label, list) else label


def _write_observations(data: Observations) -> Record:
    return {
        "lower": data.lower,
        "upper": data.upper,
        "counts": data.counts,
        "entry": data.entry,
        "weights": data.weights,
        "squared_weights": data.squared_weights,
        "support": data.support,
        "omitted": data.omitted,
        "unit": optional(data.unit, _write_unit),
    }


def _read_observations(fields: Fields) -> Observations:
    return Observations(
        lower=fields.array("lower", "rows"),
        upper=fields.array("upper", "rows"),
        counts=fields.integers("counts", "rows"),
        entry=fields.optional_array("entry", "rows"),
        weights=fields.optional_array("weights", "rows"),
        squared_weights=fields.optional_array("squared_weights", "rows"),
        support=fields.bounds("support"),
        omitted=fields.integer("omitted"),
        unit=fields.optional("unit", _read_unit),
    )


def _write_unit(unit: TimeUnit) -> Record:
    return {"name": unit.name, "dates": unit.dates}


def _read_unit(fields: Fields) -> TimeUnit:
    return TimeUnit(fields.text("name"), fields.typed("dates", bool))


def _write_lattice(lattice: Lattice) -> Record:
    return {"step": lattice.step, "origin": lattice.origin, "slack": lattice.slack}


def _read_lattice(fields: Fields) -> Lattice:
    return Lattice(fields.number("step"), fields.number("origin"), fields.number("slack"))


def _write_diagnostics(diagnostics: Diagnostics) -> Record:
    return {
        "rhat": diagnostics.rhat,
        "ess": diagnostics.ess,
        "sweeps": diagnostics.sweeps,
        "converged": diagnostics.converged,
    }


def _read_diagnostics(fields: Fields) -> Diagnostics:
    return Diagnostics(
        rhat=fields.number("rhat"),
        ess=fields.number("ess"),
        sweeps=fields.integer("sweeps"),
        converged=fields.typed("converged", bool),
    )


def _write_origin(origin: Origin) -> Record:
    return {"key": origin.key, "chains": origin.chains, "identity": origin.identity}


def _read_origin(fields: Fields) -> Origin:
    chains = fields.integer("chains", 1, MAX_CHAINS)
    return Origin(fields.integer("key"), chains, fields.text("identity"))
