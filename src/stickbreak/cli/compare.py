"""`stickbreak compare`: the same data under several priors."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import stickbreak
from stickbreak.cli import results
from stickbreak.cli.options import PRIOR_HELP, Files, Model, Reading, Roles, Run, Sampler
from stickbreak.cli.output import in_flags, say
from stickbreak.cli.priors import parse_prior

if TYPE_CHECKING:
    from stickbreak.comparison import Comparison
    from stickbreak.report import page

USUAL_PRIORS = ("auto", "dp-mixture", "exponential-family", "adaptive-polya-tree")


def compare(
    files: Files,
    *,
    roles: Roles,
    prior: Annotated[
        list[str] | None,
        Option(metavar="NAME", help=f"Give two or more, or none for the usual four: {PRIOR_HELP}"),
    ] = None,
    model: Model,
    run: Run,
    sampler: Sampler,
    reading: Reading,
) -> None:
    """Score several priors on a column, and show how far the answers move."""
    from stickbreak.cli.readers.samples import read_samples
    from stickbreak.cli.readers.sources import expand

    run.check_outputs(expand(files))
    priors = {text: parse_prior(text) for text in prior or USUAL_PRIORS}
    if len(priors) < 2:
        raise ValueError("A comparison needs two different priors. Give --prior again.")
    samples = read_samples(files, reading, roles)
    comparison = stickbreak.compare(samples.groups[""], priors, **model.options(sampler, run))
    results.deliver(_Scores(comparison, samples.name), samples, run)


@dataclass(frozen=True)
class _Scores:
    comparison: "Comparison"
    name: str

    def show(self) -> None:
        say(f"{self.name}\n\n{in_flags(str(self.comparison))}")

    def record(self) -> dict[str, Any]:
        return self.comparison.to_dict()

    def draw(self, ax: Any) -> None:
        self.comparison.plot(ax=ax, name=self.name)

    def render(self, run: "page.Run") -> str:
        from stickbreak.report.comparison import comparison_report

        return comparison_report(self.comparison, run, name=self.name)
