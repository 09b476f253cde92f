"""`stickbreak fit`: from a column of a file to its posterior."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import stickbreak
from stickbreak.cli import results
from stickbreak.cli.groups import GroupAnswers, Reference, check_reference
from stickbreak.cli.options import Files, Model, PriorName, Reading, Roles, Run, Sampler, Scheduler
from stickbreak.cli.priors import parse_prior
from stickbreak.cli.questions import Answers, Questions


def fit(
    files: Files,
    *,
    roles: Roles,
    by: Annotated[
        str | None, Option(metavar="NAME", help="Fit each group in this column, and contrast them.")
    ] = None,
    reference: Reference = None,
    prior: PriorName = "auto",
    model: Model,
    questions: Questions,
    run: Run,
    save: Annotated[
        Path | None, Option(metavar="FILE", help="Keep the posterior, for `stickbreak query`.")
    ] = None,
    sampler: Sampler,
    scheduler: Scheduler = None,
    reading: Reading,
) -> None:
    """Fit the distribution of a column, and answer questions about it."""
    from stickbreak.cli.readers.samples import read_samples
    from stickbreak.cli.readers.sources import expand
    from stickbreak.numerics.executors import executor_for

    if by is None and (reference is not None or scheduler is not None):
        raise ValueError(
            "--reference and --scheduler are for groups. Give --by, or leave them out."
        )
    run.check_outputs(expand(files), save)
    options: dict[str, Any] = {"prior": parse_prior(prior), **model.options(sampler, run)}
    samples = read_samples(files, reading, roles, by)
    answers: Answers | GroupAnswers
    if by is None:
        fitted = stickbreak.fit(samples.groups[""], **options)
        answers = Answers(fitted, questions, samples.name)
    else:
        check_reference(reference, list(samples.groups))
        with executor_for(scheduler) as executor:
            fitted = stickbreak.fit_groups(samples.groups, executor=executor, **options)
        answers = GroupAnswers(fitted, questions, samples.name, by, reference)
    if save is not None:
        from stickbreak.storage import saving

        saving.save(fitted, save, inputs=samples.paths)
    results.deliver(answers, samples, run)
