"""The page of a clustering."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from stickbreak.numerics.arrays import Array
from stickbreak.numerics.text import Rows
from stickbreak.plots import style
from stickbreak.plots.posterior import plot
from stickbreak.posterior.clusters import Clusters
from stickbreak.posterior.column import Posterior
from stickbreak.posterior.wording import plain
from stickbreak.priors.joint import JointPosterior
from stickbreak.report import page
from stickbreak.report.fit import PICTURES
from stickbreak.report.page import Picture, Run, Section

SURE = 0.9
COMPONENTS = (
    "Components are the bell curves that the model adds up. A skewed group takes several, and a "
    "stray row may take its own, so they usually outnumber the real groups."
)


def cluster_report(
    posterior: Posterior | JointPosterior,
    clusters: Clusters,
    rows: Array,
    run: Run,
    *,
    columns: Sequence[str],
) -> str:
    """`rows` are the data, of shape (rows, columns)."""
    labels, sizes, summary = clusters.labels, clusters.sizes, posterior.summary()
    kept = labels >= 0
    own = clusters.probabilities[kept, labels[kept]]
    rows, fits = rows.reshape(len(labels), -1)[kept], {"mixture": posterior.diagnostics}
    sections = [
        Section(
            "The clusters",
            ["Each cluster's size, its rows' average chance of belonging, and its medians."],
            tables=[_profiles(clusters.table(), rows, labels[kept], own, columns)],
            pictures=_pictures(posterior, labels, columns),
        ),
        Section("Each column", [page.about_intervals(0.95)], tables=[summary.rows()]),
        Section("What was assumed", notes=[*run.notes, page.INDEPENDENT, *posterior.notes]),
        Section(
            "Model and diagnostics",
            [f"{clusters.count_text()} {COMPONENTS}"],
            tables=[page.sampler_table(fits)],
            notes=[note for note in summary.notes if note not in posterior.notes],
        ),
    ]
    answer = f"The {sizes.sum():,} rows form one cluster: the data show no clear subgroups."
    if len(sizes) > 1:
        listed = ", ".join(f"{size:,}" for size in sizes[:6])
        if len(sizes) > 6:
            listed += ", …"
        answer = (
            f"The {sizes.sum():,} rows fall into {len(sizes)} clusters, of {listed} "
            f"rows. For {np.sum(own >= SURE):,} rows, the chance "
            f"that the label is right is at least {SURE:.0%}."
        )
    title = f"Clusters in {', '.join(columns) if len(columns) <= 2 else f'{len(columns)} columns'}"
    return page.render(title, run, [answer], sections, cautions=page.unconverged(fits))


def _profiles(sizes: Rows, rows: Array, labels: Array, own: Array, columns: Sequence[str]) -> Rows:
    table = [[*sizes[0], "certainty", *columns]]
    for label, start in enumerate(sizes[1:]):
        members = labels == label
        medians = map(plain, np.median(rows[members], axis=0))
        table.append([*start, f"{own[members].mean():.0%}", *medians])
    return table


def _pictures(
    posterior: Posterior | JointPosterior, labels: Array, columns: Sequence[str]
) -> list[Picture]:
    if isinstance(posterior, Posterior):
        draw = partial(plot, posterior, name=columns[0])
        return [page.picture(*PICTURES[kind], partial(draw, kind)) for kind in ("density", "check")]
    side = 2.5 + 1.3 * min(len(columns), 5)
    figure = style.figure(side, side)
    posterior.plot(labels=labels, figure=figure)
    caption = "Rows coloured by cluster, under the fitted density's contours."
    which = "The first five columns" if len(columns) > 5 else "The columns"
    return [
        page.embedded(f"{which}, pair by pair", caption, figure, "png")
    ]  # too many dots for SVG
