"""The files and the closing lines that `fit`, `compare` and `query` have in common."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stickbreak.cli.options import Run
from stickbreak.cli.output import print_json, say
from stickbreak.io.atomic import atomic

if TYPE_CHECKING:
    from stickbreak.io.samples import Samples
    from stickbreak.report import page


def write_plot(path: Path | None, inputs: Sequence[str], draw: Callable[[Any], object]) -> None:
    """Write to `path`, if there is one, what `draw` puts on Matplotlib axes."""
    if path is None:
        return
    from stickbreak.plots.style import figure

    drawing = figure()
    draw(drawing.subplots())
    with atomic(path, inputs) as scratch:
        drawing.savefig(scratch)


def write_report(run: Run, samples: "Samples", render: "Callable[[page.Run], str]") -> None:
    if run.report is None:
        return
    from stickbreak.report import page

    html = render(page.Run(samples.source, run.command, run.seed, (str(samples.account),)))
    with atomic(run.report, samples.paths) as scratch:
        scratch.write_text(html, encoding="utf-8", errors="replace")


def print_record(run: Run, samples: "Samples", result: dict[str, Any]) -> None:
    """Print `result` as JSON, with what it came from."""
    print_json(
        {"column": samples.name, **result, "rows": asdict(samples.account), "seed": run.seed}
    )


def print_footer(run: Run, samples: "Samples") -> None:
    say(f"{samples.account}\nSeed: {run.seed}.")
