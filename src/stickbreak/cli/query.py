"""`stickbreak query`: new questions for a saved posterior."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import stickbreak
from stickbreak.cli import results
from stickbreak.cli.groups import GroupAnswers, Reference
from stickbreak.cli.options import Json, PlotFile, Run
from stickbreak.cli.output import print_json
from stickbreak.cli.questions import Answers, Questions


def query(
    file: Annotated[
        Path, Argument(metavar="FILE", exists=True, dir_okay=False, help="From `fit --save`.")
    ],
    *,
    questions: Questions,
    reference: Reference = None,
    json: Json = False,
    plot: PlotFile = None,
) -> None:
    """Ask a saved posterior new questions, without the data and without fitting again."""
    from stickbreak.groups import Groups

    Run(plot=plot).check_outputs([file])
    saved = stickbreak.load(file)
    answers: Answers | GroupAnswers
    if isinstance(saved, Groups):
        answers = GroupAnswers(saved, questions, file.name, "group", reference)
    elif not isinstance(saved, stickbreak.Posterior):
        raise ValueError(f"{file} holds a {type(saved).__name__}; ask it in Python, with sb.load.")
    elif reference is not None:
        raise ValueError(f"--reference is for groups, and {file} has none. Leave it out.")
    else:
        answers = Answers(saved, questions, file.name)
    results.write_plot(plot, [str(file)], answers.draw)
    if json:
        print_json(answers.record())
    else:
        answers.show()
