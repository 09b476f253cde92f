"""`stickbreak query`: new questions for a saved posterior."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import stickbreak
from stickbreak.cli import results
from stickbreak.cli.options import Json, PlotFile, Run
from stickbreak.cli.output import print_json
from stickbreak.cli.questions import Questions, describe, show


def query(
    file: Annotated[
        Path, Argument(metavar="FILE", exists=True, dir_okay=False, help="From `fit --save`.")
    ],
    *,
    questions: Questions,
    json: Json = False,
    plot: PlotFile = None,
) -> None:
    """Ask a saved posterior new questions, without the data and without fitting again."""
    Run(plot=plot).check_outputs([file])
    saved = stickbreak.load(file)
    if not isinstance(saved, stickbreak.Posterior):
        raise ValueError(f"{file} holds a {type(saved).__name__}; ask it in Python, with sb.load.")
    subject = questions.subject(saved)
    results.write_plot(plot, [str(file)], lambda ax: subject.plot(ax=ax, level=questions.level))
    if json:
        print_json(describe(subject, questions))
    else:
        show(subject, questions, file.name)
