"""Reduce files larger than memory inside DuckDB, by the two passes of `data.histogram`."""

from collections.abc import Sequence

import numpy as np

from stickbreak.cli.readers.columns import Column, Fate
from stickbreak.cli.readers.scan import Account, Scan
from stickbreak.cli.readers.table import check_labels, ends_with_sum, rows_by_label
from stickbreak.data.histogram import BUCKETS, Plan, Tally, make_plan, observations, splitter
from stickbreak.data.observations import Observations
from stickbreak.numerics.arrays import Array

_BUCKET = f"(hash(v0) & {BUCKETS - 1})::INTEGER"


def reduce_scan(scan: Scan, columns: Sequence[Column]) -> tuple[dict[str, Observations], Account]:
    """The observations in `columns[0]`, for each label in `columns[1]`, or else under ""."""
    rows, grouped = scan.query(columns), len(columns) > 1
    if grouped:  # a column of identifiers shows at once, before it can fill the memory
        probe = f"SELECT count(DISTINCT v1) FROM ({rows} LIMIT 100000) WHERE fate = {Fate.KEPT:d}"
        check_labels(scan.connection.sql(probe).fetchall()[0][0])
    # Rows that are left out are counted in negative buckets, and labels in none.
    first = scan.connection.sql(
        f"SELECT coalesce(bucket, {BUCKETS}) AS place, count(*), arg_min(v0, hash(v0)) FROM "
        f"(SELECT *, CASE fate WHEN {Fate.KEPT:d} THEN {_BUCKET} ELSE -fate END AS bucket "
        f"FROM ({rows})) GROUP BY {'GROUPING SETS (bucket, v1)' if grouped else 'bucket'}"
    )
    buckets, counts, sample = map(np.asarray, first.fetchnumpy().values())
    hit, left_out = (buckets >= 0) & (buckets < BUCKETS), buckets < 0
    fates = dict(zip((-buckets[left_out]).tolist(), counts[left_out].tolist(), strict=True))
    account = scan.account(columns, fates | {Fate.KEPT: int(counts[hit].sum())})

    groups = max(1, int(np.sum(buckets == BUCKETS)))
    plan = make_plan(buckets[hit], counts[hit], sample[hit], groups)
    second = scan.connection.sql(
        f"SELECT min(v0), max(v0), count(*){', v1' * grouped} FROM "
        f"(SELECT *, {_alone(plan)} AS alone FROM ({rows}) WHERE fate = {Fate.KEPT:d}) "
        f"GROUP BY alone, CASE WHEN alone THEN v0 ELSE {_bar(plan)} END{', v1' * grouped}"
    )
    low, high, counts, *labels = map(np.asarray, second.fetchnumpy().values())
    tally = Tally(low, high, counts)
    members = rows_by_label(labels[0]) if grouped else {"": np.arange(len(counts))}
    samples = {label: observations(tally.take(its), plan) for label, its in members.items()}
    if scan.may_have_totals and not grouped and _tops_with_sum(samples[""]):
        raise ValueError(
            f"The largest value in {scan.name}, {tally.high.max():.15g}, is the sum of the others. "
            f"Give --omit={float(tally.high.max())!r} to leave it out, or --totals keep."
        )
    return samples, account


def _tops_with_sum(rows: Observations) -> bool:
    return rows.counts[-1] == 1 and ends_with_sum(rows.values * rows.counts)


def _alone(plan: Plan) -> str:
    extreme = f"v0 <= {_double(plan.low)} OR v0 >= {_double(plan.high)}"
    watched = ", ".join(map(str, plan.watched))
    return f"({extreme} OR {_BUCKET} IN ({watched}))" if watched else f"({extreme})"


def _bar(plan: Plan) -> str:
    scaled = [f"(v0 * {_double(splitter(bits))})" for bits in plan.bits]
    bars = [f"{each} - ({each} - v0)" for each in scaled]
    bar = bars[-1]
    for coarse, crowded in zip(bars[-2::-1], plan.crowded[::-1], strict=True):
        refined = f"{coarse} IN ({', '.join(map(_double, crowded))})"
        bar = f"CASE WHEN {refined} THEN {bar} ELSE {coarse} END"
    return bar


def _double(number: float | Array) -> str:
    return f"'{float(number)!r}'::DOUBLE"  # a bare literal would be read as a decimal
