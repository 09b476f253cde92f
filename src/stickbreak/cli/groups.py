"""The answers for several groups, each set beside a reference group."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from stickbreak.cli.output import in_flags, print_table, say
from stickbreak.cli.questions import Answers, Questions, records

if TYPE_CHECKING:
    from stickbreak.groups import Groups
    from stickbreak.posterior.column import Posterior
    from stickbreak.posterior.estimate import Estimate
    from stickbreak.report import page

Reference = Annotated[
    str | None, Option(metavar="LABEL", help="The group to compare with, if not the first.")
]
_MOST_DRAWN = 8  # curves on one plot


def check_reference(reference: str | None, labels: list[str]) -> None:
    from stickbreak.cli.readers.columns import shown

    if reference is not None and reference not in labels:
        raise ValueError(f"--reference {reference!r} is not among the groups {shown(labels)}.")


class GroupAnswers:
    """The groups' answers and contrasts, in each form that the command gives."""

    def __init__(
        self, groups: "Groups", questions: Questions, name: str, by: str, reference: str | None
    ) -> None:
        self.level, self.name, self.by = questions.level, name, by
        self.each = {str(label): Answers(post, questions, name) for label, post in groups.items()}
        self.groups = replace(groups, posteriors={k: v.posterior for k, v in self.each.items()})
        if reference in groups.failed:
            raise ValueError(f"--reference {reference!r} has no fit. {groups.failed[reference]}")
        check_reference(reference, list(self.each))
        self.reference = next(iter(self.each)) if reference is None else reference
        self.others = [label for label in self.each if label != self.reference]

    def show(self) -> None:
        from stickbreak.numerics.text import percent

        interval, base = f"{percent(self.level)} interval", self.reference
        say(f"{self.name} by {self.by}" + f", compared with {base}" * bool(self.others))
        for question, numbers in self._numbers().items():
            rows = [[*self._row(base, numbers[base]), "", "", ""]]
            for label in self.others:
                difference = numbers[label] - numbers[base]
                contrast = [*self._text(difference), f"{difference.prob_above(0):.3f}"]
                rows.append([*self._row(label, numbers[label]), *contrast])
            say()
            header = [question, "values", "estimate", interval, "difference", interval, "P(larger)"]
            print_table(header, rows)
        if self.others:
            wins = [[k, *self._text(self.groups.superiority(base, k))] for k in self.others]
            say()
            print_table(["larger in a random pair", "chance", interval], wins)
        say("\n" + "\n".join(map(in_flags, self._notes())))

    def record(self) -> dict[str, Any]:
        numbers, contrasts = self._numbers(), {}
        for label in self.others:
            pairs = {key: (own[self.reference], own[label]) for key, own in numbers.items()}
            superiority = self.groups.superiority(self.reference, label)
            contrasts[label] = {
                "difference": records({key: b - a for key, (a, b) in pairs.items()}, self.level),
                "ratio": records({key: b / a for key, (a, b) in pairs.items()}, self.level),
                "chance_larger": {key: b.prob_above(a) for key, (a, b) in pairs.items()},
                **records({"superiority": superiority}, self.level),
            }
        return {
            "groups": {label: answers.record() for label, answers in self.each.items()},
            "failed": {label: in_flags(why) for label, why in self.groups.failed.items()},
            "reference": self.reference,
            "contrasts": contrasts,
        }

    def draw(self, ax: Any) -> None:
        if len(self.groups) > _MOST_DRAWN:
            self.groups.plot_contrast("median", ax=ax, level=self.level)
        else:
            self.groups.plot(ax=ax, name=self.name, level=self.level)

    def render(self, run: "page.Run") -> str:
        from stickbreak.report.groups import groups_report

        return groups_report(
            self.groups,
            run,
            name=self.name,
            by=self.by,
            answers={label: answers.asked for label, answers in self.each.items()},
            reference=self.reference,
            level=self.level,
        )

    def _numbers(self) -> "dict[str, dict[str, Estimate]]":
        """Each question's answer in each group."""
        numbers: dict[str, dict[str, Estimate]] = {}
        for label, answers in self.each.items():
            usual = {"mean": answers.posterior.expect(), "median": answers.posterior.quantile(0.5)}
            for question, estimate in (answers.asked | usual).items():
                numbers.setdefault(question, {})[label] = estimate
        return numbers

    def _text(self, estimate: "Estimate") -> tuple[str, str]:
        from stickbreak.numerics.text import interval_text

        return interval_text(estimate.median, *estimate.interval(self.level))

    def _row(self, label: str, estimate: "Estimate") -> list[str]:
        return [label, f"{self.groups[label].data.size:,}", *self._text(estimate)]

    def _notes(self) -> list[str]:
        """Each note once, with the groups that it is about unless that is all of them."""
        from stickbreak.cli.readers.columns import shown
        from stickbreak.numerics.text import shared_notes

        each = {label: (*post.notes, _verdict(post)) for label, post in self.groups.items()}
        notes = shared_notes(each, lambda labels: shown(labels, 5))
        return notes + [f"{k} was not fitted. {why}" for k, why in self.groups.failed.items()]


def _verdict(posterior: "Posterior") -> str:
    checks = posterior.diagnostics
    sampler = "converged" if checks.converged and checks.sweeps else checks
    return f"Prior: {type(posterior.prior).__name__}. Sampler: {sampler}."
