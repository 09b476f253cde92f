"""`stickbreak cluster`: a file's rows, each with its cluster and the chance that it belongs."""

import csv
import dataclasses
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from stickbreak.cli.csv_output import write_csv
from stickbreak.cli.options import Files, Model, PriorName, Reading, Run, Sampler
from stickbreak.cli.output import in_flags, print_json, say
from stickbreak.cli.priors import parse_prior
from stickbreak.cli.results import write_page
from stickbreak.storage.atomic import atomic

if TYPE_CHECKING:
    from stickbreak.cli.readers.table import Table
    from stickbreak.numerics.arrays import Array
    from stickbreak.posterior.clusters import Clusters

Columns = Annotated[
    list[str] | None,
    Option(metavar="A,B,...", help="The columns to cluster by. Without it, every numeric one."),
]
Output = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FILE", help="A CSV file for the rows, not standard output."),
]
Loss = Annotated[str, Option(metavar="NAME", help="What the labels minimise: vi or binder.")]
Save = Annotated[Path | None, Option(metavar="FILE", help="Keep the posterior in a file.")]


def cluster(
    files: Files,
    columns: Columns = None,
    output: Output = None,
    prior: PriorName = "dp-mixture",
    loss: Loss = "vi",
    save: Save = None,
    *,
    reading: Reading,
    model: Model,
    sampler: Sampler,
    run: Run,
) -> None:
    """Find the subpopulations in a table, and write each row with its label and probability."""
    import numpy as np

    import stickbreak as sb
    from stickbreak.cli.readers.table import read_table
    from stickbreak.posterior.partitions import check_loss

    check_loss(loss)
    mixture = parse_prior(prior)
    table = read_table(files, reading, _names(columns or [], files), cells=True)
    run.check_outputs(table.paths, output, save)
    values = np.column_stack(list(table.numbers.values()))
    data = table.numbers if values.shape[1] > 1 else values
    post = sb.fit(data, mixture, **model.options(sampler, run))
    clusters = post.clusters(loss)
    labels = clusters.labels
    chances = clusters.probabilities[np.arange(len(labels)), labels]

    if save:
        post.save(save)
    if run.plot or run.report:
        _illustrate(post, clusters, values, table, run)
    header = [*table.cells, *(_unused(name, table) for name in ("cluster", "probability"))]
    cells = [*table.cells.values(), labels, chances.round(4)]
    if output:
        with atomic(output, table.paths) as scratch, scratch.open("wb") as file:
            write_csv(file, header, cells)
    centres = [np.median(values[labels == k], axis=0) for k in range(len(clusters.sizes))]
    if run.json:
        rows = {} if output else {"labels": labels, "probabilities": chances}
        print_json(_facts(post, clusters, centres, table, run) | rows)
        return
    if not output:
        write_csv(sys.stdout.buffer, header, cells)
        sys.stdout.flush()
    say(_description(post, clusters, centres, table, run), sys.stdout if output else sys.stderr)


def _names(columns: list[str], files: list[str]) -> list[str]:
    """The names in each --columns, split as a line of CSV so that quotes keep a comma."""
    strays = [name for name in files[1:] if not set(name) & set("./*") and not Path(name).exists()]
    if columns and strays:
        together = ",".join([*columns, *strays])
        raise ValueError(f"There is no file {strays[0]!r}. If it is a column: --columns {together}")
    return [name.strip() for line in csv.reader(columns, skipinitialspace=True) for name in line]


def _unused(name: str, table: "Table") -> str:
    while name in map(str.lower, table.cells):
        name = f"new_{name}"
    return name


def _facts(
    post: Any, clusters: "Clusters", centres: "list[Array]", table: "Table", run: Run
) -> dict[str, Any]:
    return {
        "columns": list(table.numbers),
        "data": dataclasses.asdict(table.account),
        "clusters": [
            {"label": k, "rows": size, "median": dict(zip(table.numbers, centre, strict=True))}
            for k, (size, centre) in enumerate(zip(clusters.sizes, centres, strict=True))
        ],
        "components": {"median": clusters.count.median, "interval": clusters.count.interval()},
        "loss": clusters.loss,
        "prior": repr(post.prior),
        "notes": post.notes,
        "diagnostics": dataclasses.asdict(post.diagnostics),
        "seed": run.seed,
    }


def _description(
    post: Any, clusters: "Clusters", centres: "list[Array]", table: "Table", run: Run
) -> str:
    from stickbreak.numerics.text import counted, text_table

    medians = [list(table.numbers), *([f"{v:.6g}" for v in centre] for centre in centres)]
    lines = [own + more for own, more in zip(clusters.table(), medians, strict=True)]
    return "\n".join(
        [
            f"{counted(len(centres), 'cluster')}, with the median of each column:\n",
            text_table(lines) + "\n",
            clusters.count_text(),
            str(table.account),
            *map(in_flags, post.notes),
            in_flags(f"Sampler: {post.diagnostics}."),
            f"Seed: {run.seed}.",
        ]
    )


def _illustrate(post: Any, clusters: "Clusters", values: "Array", table: "Table", run: Run) -> None:
    from stickbreak.plots.style import figure

    names = list(table.numbers)
    if run.plot:
        if len(names) > 1:
            post.plot(labels=clusters.labels, figure=(canvas := figure(8, 8)))
        else:
            post.plot(ax=(canvas := figure()).subplots(), name=names[0])
        with atomic(run.plot, table.paths) as scratch:
            canvas.savefig(scratch)
    if run.report:
        from stickbreak.report import page
        from stickbreak.report.clusters import cluster_report

        source = ", ".join(Path(path).name for path in table.paths)
        account = page.Run(source, run.command, run.seed, (str(table.account),))
        html = cluster_report(post, clusters, values, account, columns=names)
        write_page(run.report, table.paths, html)
