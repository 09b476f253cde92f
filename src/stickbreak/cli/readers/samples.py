"""The observations in a user's files: censored, counted, weighted or grouped, of any size."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stickbreak.cli.readers.columns import Column, Fate, shown
from stickbreak.cli.readers.layout import folded
from stickbreak.cli.readers.reading import Reading, Roles
from stickbreak.cli.readers.reduction import reduce_scan
from stickbreak.cli.readers.scan import Account, Scan, scan_files
from stickbreak.cli.readers.table import fetch, rows_by_label, settle
from stickbreak.data import histogram
from stickbreak.data.observations import Observations
from stickbreak.data.validation import refuse_rows
from stickbreak.numerics.arrays import Array

_YES, _NO = ("1", "1.0", "true", "t", "yes", "y"), ("0", "0.0", "false", "f", "no", "n")


@dataclass(frozen=True)
class Samples:
    """The observations of each group, or under "" if there are no groups."""

    name: str
    groups: dict[str, Observations]
    account: Account
    source: str
    paths: Sequence[str]


def read_samples(
    files: Sequence[str], reading: Reading, roles: Roles, by: str | None = None
) -> Samples:
    """The observations that the columns in `roles` describe, split by the column `by`."""
    columns = _columns(roles, by)

    def read(scan: Scan) -> Samples:
        found = dict(columns)
        if "column" not in found and roles.lower is None:
            found = {"column": Column(_only_column(scan, columns))} | found
        named = [found[role].name for role in ("column", "lower", "upper") if role in found]
        name = " to ".join(map(scan.spelled, named))
        if roles.inequalities:
            found["column"] = replace(found["column"], kind="limit")
            found["side"] = replace(found["column"], kind="side")
        reducible = found.keys() <= {"column", "by"}
        if reducible and scan.has_more_rows_than(histogram.EXACT_ROWS):
            groups, account = reduce_scan(scan, list(found.values()))
        else:
            groups, account = _read_whole(scan, found, roles.event_value)
        if twins := _near_twins(list(groups)):
            warnings.warn(twins, stacklevel=1)
            account = replace(account, notes=(*account.notes, twins))
        return Samples(name, groups, account, scan.name, scan.paths)

    return scan_files(files, reading, [column.name for column in columns.values()], read)


def _columns(roles: Roles, by: str | None) -> dict[str, Column]:
    if (roles.lower is None) != (roles.upper is None):
        raise ValueError("Give --lower and --upper together; an empty cell is an open end.")
    marks = (roles.event, roles.left_censored, roles.right_censored)
    if roles.lower and (roles.column or roles.inequalities or any(marks)):
        raise ValueError("--lower and --upper replace --column and the options that censor it.")
    if roles.event and roles.right_censored:
        raise ValueError("--event and --right-censored say the same thing. Give one of them.")
    if roles.event_value and not roles.event:
        raise ValueError("--event-value needs --event, the column that holds it.")
    kinds: dict[str, Any] = {
        "column": "number",
        **dict.fromkeys(["lower", "upper"], "end"),
        **dict.fromkeys(["counts", "weights", "entry"], "number"),
        **dict.fromkeys(["event", "left_censored", "right_censored"], "mark"),
    }
    named = {role: getattr(roles, role) for role in kinds}
    columns = {role: Column(name, kinds[role]) for role, name in named.items() if name is not None}
    return columns if by is None else columns | {"by": Column(by, "label")}


def _only_column(scan: Scan, others: dict[str, Column]) -> str:
    names = scan.numeric_columns(besides=[column.name for column in others.values()])
    if len(names) > 1:
        raise ValueError(
            f"{scan.name} has several columns of numbers: {shown(names)}. Choose one with --column."
            + " If its commas are decimal marks, give --decimal comma."
            * (names == ["column1", "column2"])
        )
    return names[0]


def _read_whole(
    scan: Scan, found: dict[str, Column], event_value: str | None
) -> tuple[dict[str, Observations], Account]:
    columns = list(found.values())
    arrays, account = settle(scan, columns, fetch(scan, columns), censorable="column" in found)
    data = dict(zip(found, arrays, strict=True))
    extra = {role: data[role] for role in ("counts", "weights", "entry") if role in data}

    def observe(rows: Array | slice) -> Observations:
        low = lower[rows]
        options: dict[str, Any] = {role: column[rows] for role, column in extra.items()}
        return Observations.intervals(
            low, low if upper is lower else upper[rows], **options
        ).merged()

    try:
        lower, upper = _ends(data, event_value)
        if "by" not in data:
            return {"": observe(slice(None))}, account
        if extra or upper is not lower:
            observe(slice(None))  # so that a bad row is numbered as in the file, not in its group
    except ValueError as error:
        if not (match := re.search(r" at row (\d+)", str(error))):
            raise
        where, _, _ = scan.locate(columns, Fate.KEPT, skip=int(match[1]))
        raise ValueError(f"{where}: {str(error).replace(match[0], '')}") from error
    return {label: observe(rows) for label, rows in rows_by_label(data["by"]).items()}, account


def _ends(data: dict[str, Array], event_value: str | None) -> tuple[Array, Array]:
    """Each row's (lower, upper]; one array twice if all the values are exact."""
    if "lower" in data:
        lower, upper = data["lower"], data["upper"]
        return np.where(np.isnan(lower), -np.inf, lower), np.where(np.isnan(upper), np.inf, upper)
    values = data["column"]
    side = data.get("side", np.zeros(len(values), np.int8))
    below, above = side < 0, side > 0
    if "left_censored" in data:
        below |= _is_yes(data["left_censored"], "--left-censored")
    if "right_censored" in data:
        above |= _is_yes(data["right_censored"], "--right-censored")
    if "event" in data:
        above |= ~_is_yes(data["event"], "--event", event_value)
    if not (below.any() or above.any()):
        return values, values
    refuse_rows(below & above, values, "data", "it is marked as both left and right censored")
    return np.where(below, -np.inf, values), np.where(above, np.inf, values)


def _is_yes(marks: Array, option: str, yes: str | None = None) -> Array:
    members, said = rows_by_label(marks), np.zeros(len(marks), bool)
    for mark, rows in members.items():
        said[rows] = mark.removesuffix(".0") == yes.lower() if yes else mark in _YES
        if yes is None and mark not in _YES + _NO:
            raise ValueError(
                f"{option} has {mark!r} at row {rows[0]}; mark rows with 1 and 0, or yes and no"
                + (", or name the events' mark with --event-value." if option == "--event" else ".")
            )
    if yes and not said.any():
        raise ValueError(f"No row of --event is {yes!r}; it holds {shown(list(members))}.")
    return said


def _near_twins(labels: Sequence[str]) -> str | None:
    """A note on labels that may be one group, typed in two ways."""
    first: dict[str, str] = {}
    for label in labels:
        twin = first.setdefault(folded(label), label)
        if twin != label and not re.search(r"\d|[-+]$", label + twin):  # 1.5 and 15; A+ and A-
            return f"{twin!r} and {label!r} are spelt differently, so they are separate groups."
    return None
