"""`stickbreak fit`: from a column of a file to its posterior."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import stickbreak
from stickbreak.cli import results
from stickbreak.cli.options import Files, Model, PriorName, Reading, Roles, Run, Sampler
from stickbreak.cli.priors import parse_prior
from stickbreak.cli.questions import Questions, describe, show

if TYPE_CHECKING:
    from stickbreak.report import page


def fit(
    files: Files,
    *,
    roles: Roles,
    prior: PriorName = "auto",
    model: Model,
    questions: Questions,
    run: Run,
    save: Annotated[
        Path | None, Option(metavar="FILE", help="Keep the posterior, for `stickbreak query`.")
    ] = None,
    sampler: Sampler,
    reading: Reading,
) -> None:
    """Fit the distribution of a column, and answer questions about it."""
    from stickbreak.io.samples import read_samples
    from stickbreak.io.sources import expand

    run.check_outputs(expand(files), save)
    chosen = None if prior == "auto" else parse_prior(prior)
    samples = read_samples(files, reading, roles)
    posterior = stickbreak.fit(samples.groups[""], chosen, **model.options(sampler, run))
    if save is not None:
        from stickbreak.io import saving

        saving.save(posterior, save, inputs=samples.paths)
    subject, name, level = questions.subject(posterior), samples.name, questions.level

    def render(source: "page.Run") -> str:
        from stickbreak.report.fit import fit_report

        return fit_report(subject, source, name=name, answers=questions.ask(subject), level=level)

    results.write_plot(
        run.plot, samples.paths, lambda ax: subject.plot(ax=ax, name=name, level=level)
    )
    results.write_report(run, samples, render)
    if run.json:
        results.print_record(run, samples, describe(subject, questions))
    else:
        show(subject, questions, name)
        results.print_footer(run, samples)
