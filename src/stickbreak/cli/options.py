"""The options that several commands share. Nothing here may import NumPy: --help loads it."""

import dataclasses
import functools
import inspect
import secrets
import shlex
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from stickbreak.cli.readers.reading import Reading as Reading
from stickbreak.cli.readers.reading import Roles as Roles
from stickbreak.storage.atomic import Location, check_output

Files = Annotated[
    list[str],
    Argument(
        metavar="FILE...",
        help="CSV, TSV, Parquet, JSON Lines or a workbook; a pattern; or - for standard input.",
    ),
]
PRIOR_HELP = (
    "auto, dp-mixture, dirichlet-process, polya-tree, adaptive-polya-tree, tail-free, "
    "exponential-family, bernstein or log-spline; with arguments, as in "
    "'dp-mixture(kernel=gamma, discount=0.2)'."
)
PriorName = Annotated[str, Option(metavar="NAME", help=PRIOR_HELP)]
Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="A Dask scheduler to run the fits on, not the local cores."),
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
PlotFile = Annotated[
    Path | None, Option(metavar="FILE", help="Draw the result to a .png, .svg or .pdf file.")
]


@dataclass(frozen=True)
class Sampler:
    """How many draws to take."""

    draws: Annotated[int, Option(min=1, metavar="N", help="Draws kept, over all chains.")] = 1000
    chains: Annotated[int, Option(min=1, metavar="N", help="Independent chains.")] = 4


@dataclass(frozen=True)
class Run:
    """The seed of a run, and where its results go."""

    given_seed: Annotated[
        int | None,
        Option("--seed", min=0, metavar="N", help="Without it, a seed is drawn and shown."),
    ] = None
    json: Json = False
    plot: PlotFile = None
    report: Annotated[
        Path | None, Option(metavar="FILE", help="Write a self-contained HTML page.")
    ] = None

    @functools.cached_property
    def seed(self) -> int:
        return secrets.randbelow(10**9) if self.given_seed is None else self.given_seed

    @property
    def command(self) -> str:
        """The command line that reproduces this run."""
        words = ["stickbreak", *sys.argv[1:]]
        if self.given_seed is None:
            words[2:2] = ["--seed", str(self.seed)]
        return shlex.join(words)

    def check_outputs(self, inputs: Iterable[Location], *others: Path | None) -> None:
        """Refuse, before the work, outputs that can't be written or that would replace a file."""
        inputs = ["/dev/stdin" if path == "-" else path for path in inputs]
        outputs = [check_output(path, inputs) for path in (self.plot, self.report, *others) if path]
        if len(set(outputs)) < len(outputs):
            raise ValueError("Two outputs have the same file name. Give each its own.")
        if self.plot and self.plot.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise ValueError(f"--plot {self.plot} must end in .png, .svg or .pdf.")


@dataclass(frozen=True)
class Model:
    """What is known about the values."""

    support: Annotated[
        tuple[float, float] | None,
        Option(metavar="LOW HIGH", help="Known bounds, such as 0 inf."),
    ] = None
    resolution: Annotated[
        float | None,
        Option(min=0, metavar="STEP", help="The step of rounding; 0 for none. Found if not given."),
    ] = None

    def options(self, sampler: Sampler, run: Run) -> dict[str, Any]:
        """The keyword arguments of `stickbreak.fit`."""
        resolution = "auto" if self.resolution is None else self.resolution
        known = {"support": self.support, "resolution": resolution}
        return {**known, **dataclasses.asdict(sampler), "rng": run.seed}


def flattened(command: Callable[..., None]) -> Callable[..., None]:
    """`command` for Typer, with each parameter that is a dataclass replaced by its fields."""
    parameters: list[inspect.Parameter] = []
    groups: dict[str, Any] = {}
    for name, parameter in inspect.signature(command, eval_str=True).parameters.items():
        if isinstance(group := parameter.annotation, type) and dataclasses.is_dataclass(group):
            groups[name] = group
            parameters += inspect.signature(group).parameters.values()
        else:
            parameters.append(parameter)

    def call(**options: Any) -> None:
        built = {
            name: group(**{each.name: options.pop(each.name) for each in dataclasses.fields(group)})
            for name, group in groups.items()
        }
        command(**options, **built)

    keywords = [each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in parameters]
    call.__name__, call.__doc__ = command.__name__, command.__doc__
    call.__annotations__ = {each.name: each.annotation for each in parameters}
    call.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    return call
