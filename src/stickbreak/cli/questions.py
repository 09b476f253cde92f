"""What the command can ask of a posterior, and how it prints the answers."""

import math
import shutil
import sys
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from stickbreak.cli.output import in_flags, print_table, say

if TYPE_CHECKING:
    from stickbreak.posterior.column import Posterior
    from stickbreak.posterior.estimate import Estimate
    from stickbreak.report import page


@dataclass(frozen=True)
class Questions:
    """Questions to answer beside the summary. They are checked before any work is done."""

    quantile: Annotated[
        list[float] | None, Option(metavar="P", help="A quantile, such as 0.99. Repeatable.")
    ] = None
    above: Annotated[
        list[float] | None, Option(metavar="X", help="The chance of more than X. Repeatable.")
    ] = None
    at_most: Annotated[
        list[float] | None, Option(metavar="X", help="The chance of X or less. Repeatable.")
    ] = None
    level: Annotated[float, Option(metavar="P", help="The intervals' probability.")] = 0.95
    latent: Annotated[
        bool, Option("--latent", help="Answer for the quantity before it was rounded.")
    ] = False

    def __post_init__(self) -> None:
        for flag, chances in ("--quantile", self.quantile or ()), ("--level", [self.level]):
            for chance in chances:
                if not 0 < chance < 1:
                    raise ValueError(f"{flag} is {chance:g}; give a number between 0 and 1.")
        if any(map(math.isnan, [*(self.above or ()), *(self.at_most or ())])):
            raise ValueError("--above and --at-most need numbers, not NaN.")

    def subject(self, posterior: "Posterior") -> "Posterior":
        return posterior.latent if self.latent else posterior

    def ask(self, posterior: "Posterior") -> "dict[str, Estimate]":
        return {
            **{f"quantile {p:.12g}": posterior.quantile(p) for p in self.quantile or ()},
            **{f"chance above {x:.12g}": posterior.sf(x) for x in self.above or ()},
            **{f"chance of at most {x:.12g}": posterior.cdf(x) for x in self.at_most or ()},
        }


def records(estimates: "Mapping[str, Estimate]", level: float) -> dict[str, dict[str, float]]:
    """Estimates for JSON. As in the tables, an estimate is the posterior median."""
    fields = ("estimate", "low", "high", "mean")
    return {
        name: dict(zip(fields, (each.median, *each.interval(level), each.mean), strict=True))
        for name, each in estimates.items()
    }


class Answers:
    """One posterior's answers, in each form that the command gives."""

    def __init__(self, posterior: "Posterior", questions: Questions, name: str) -> None:
        self.posterior = questions.subject(posterior)
        self.asked, self.level, self.name = questions.ask(self.posterior), questions.level, name

    def show(self) -> None:
        from stickbreak.plots.terminal import sketch

        summary = self.posterior.summary(self.level)
        header, *rows = replace(summary, estimates=self.asked | summary.estimates).rows()
        if self.asked:
            rows.insert(len(self.asked), [""] * len(header))
        width = max(30, min(72, shutil.get_terminal_size().columns - 2))
        say(f"{self.name}: {summary.title.lower()}\n")
        say(sketch(self.posterior, width=width, encoding=sys.stdout.encoding) + "\n")
        print_table(header, rows)
        say("\n" + "\n".join(map(in_flags, summary.notes)))

    def record(self) -> dict[str, Any]:
        summary = self.posterior.summary(self.level)
        return {
            "size": self.posterior.data.size,
            "prior": repr(self.posterior.prior),
            "level": self.level,
            "answers": records(self.asked, self.level),
            "summary": records(summary.estimates, self.level),
            "notes": [in_flags(note) for note in summary.notes],
            "diagnostics": asdict(self.posterior.diagnostics),
        }

    def draw(self, ax: Any) -> None:
        self.posterior.plot(ax=ax, name=self.name, level=self.level)

    def render(self, run: "page.Run") -> str:
        from stickbreak.report.fit import fit_report

        return fit_report(self.posterior, run, name=self.name, answers=self.asked, level=self.level)
