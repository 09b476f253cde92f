"""Hand over a command's result: its plot, its report, and its text or JSON."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from stickbreak.cli.options import Run
from stickbreak.cli.output import print_json, say
from stickbreak.storage.atomic import atomic

if TYPE_CHECKING:
    from stickbreak.cli.readers.samples import Samples
    from stickbreak.report import page


class Result(Protocol):
    def show(self) -> None: ...
    def record(self) -> dict[str, Any]: ...
    def draw(self, ax: Any) -> None: ...
    def render(self, run: "page.Run") -> str: ...


def deliver(result: Result, samples: "Samples", run: Run) -> None:
    write_plot(run.plot, samples.paths, result.draw)
    if run.report is not None:
        from stickbreak.report import page

        origin = page.Run(samples.source, run.command, run.seed, (str(samples.account),))
        write_page(run.report, samples.paths, result.render(origin))
    if run.json:
        data = asdict(samples.account)
        print_json({"column": samples.name, **result.record(), "data": data, "seed": run.seed})
    else:
        result.show()
        say(f"{samples.account}\nSeed: {run.seed}.")


def write_plot(path: Path | None, inputs: Sequence[str], draw: Callable[[Any], object]) -> None:
    """Write to `path`, if there is one, what `draw` puts on Matplotlib axes."""
    if path is None:
        return
    from stickbreak.plots.style import figure

    drawing = figure()
    draw(drawing.subplots())
    with atomic(path, inputs) as scratch:
        drawing.savefig(scratch)


def write_page(path: Path, inputs: Sequence[str], html: str) -> None:
    with atomic(path, inputs) as scratch:
        scratch.write_text(html, encoding="utf-8", errors="replace")  # a file name may not be text
