"""`stickbreak compare`: the same data under several priors."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

import stickbreak
from stickbreak.cli import results
from stickbreak.cli.options import PRIOR_HELP, Files, Model, Reading, Roles, Run, Sampler
from stickbreak.cli.output import in_flags, say
from stickbreak.cli.priors import parse_prior

if TYPE_CHECKING:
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
    from stickbreak.io.samples import read_samples
    from stickbreak.io.sources import expand

    run.check_outputs(expand(files))
    priors = {text: parse_prior(text) for text in prior or USUAL_PRIORS}
    if len(priors) < 2:
        raise ValueError("A comparison needs two different priors. Give --prior again.")
    samples = read_samples(files, reading, roles)
    comparison = stickbreak.compare(samples.groups[""], priors, **model.options(sampler, run))

    def render(source: "page.Run") -> str:
        from stickbreak.report.comparison import comparison_report

        return comparison_report(comparison, source, name=samples.name)

    results.write_plot(
        run.plot, samples.paths, lambda ax: comparison.plot(ax=ax, name=samples.name)
    )
    results.write_report(run, samples, render)
    if run.json:
        results.print_record(run, samples, comparison.to_dict())
    else:
        say(f"{samples.name}\n\n{in_flags(str(comparison))}")
        results.print_footer(run, samples)
