"""The page of several groups' posteriors, each set beside a reference group."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from functools import partial
from itertools import islice

import numpy as np

from stickbreak.groups import Groups
from stickbreak.numerics.text import Rows, shared_notes
from stickbreak.plots.curves import has_few_values
from stickbreak.plots.marks import MOST_SHADED
from stickbreak.plots.posterior import overlay, plot
from stickbreak.posterior.column import Posterior
from stickbreak.posterior.estimate import Estimate
from stickbreak.posterior.reach import censored_rows
from stickbreak.posterior.wording import BEYOND, MARKS, joined
from stickbreak.report import page
from stickbreak.report.fit import PICTURES
from stickbreak.report.page import Picture, Run, Section

MOST_DRAWN = 12  # groups on one plot
MOST_DETAILED = 4  # groups with sentences and plots of their own
SHIFT = (
    "The difference between the groups at each quantile. Where the lighter shading leaves zero, "
    "they clearly differ."
)

Numbers = dict[Hashable, dict[str, Estimate]]


def groups_report(
    groups: Groups,
    run: Run,
    *,
    name: str,
    by: str,
    answers: Mapping[Hashable, Mapping[str, Estimate]] | None = None,
    reference: Hashable = None,
    level: float = 0.95,
) -> str:
    """`answers` are the user's questions, by group. The reference is by default the first."""
    reference = next(iter(groups)) if reference is None else reference
    listed = {reference: groups[reference], **dict(islice(groups.items(), page.MOST_LISTED))}
    others = [label for label in listed if label != reference]
    numbers: Numbers = {
        label: {
            **(answers or {}).get(label, {}),
            "mean": post.expect(),
            "median": post.quantile(0.5),
        }
        for label, post in listed.items()
    }
    fits = {label: posterior.diagnostics for label, posterior in groups.items()}
    text = [page.about_intervals(level)]
    if any(estimate.beyond_data for own in numbers.values() for estimate in own.values()):
        text.append(MARKS)
    if len(listed) < len(groups):
        text.append(f"The first {len(listed):,} of {len(groups):,} groups; --json lists them all.")
    contrasts = [_contrasts(numbers, reference, key, level) for key in numbers[reference]]
    assumed = shared_notes({label: posterior.notes for label, posterior in listed.items()})
    priors = shared_notes({k: [*p.fit.notes, f"Prior: {p.prior!r}."] for k, p in listed.items()})
    sections = [
        Section("The distributions", pictures=_pictures(groups, listed, others, name, level)),
        Section("Each group", text, tables=[_each_group(listed, numbers, by, level)]),
    ]
    if others:
        sections.append(Section(f"Differences from {reference}", tables=contrasts))
    sections += [
        Section(
            "What was assumed",
            notes=[
                *run.notes,
                "Rows are taken as independent; each group is fitted alone.",
                *assumed,
            ],
        ),
        Section("Models and diagnostics", tables=[page.sampler_table(fits)], notes=priors),
    ]
    failed = [f"{label} was left out. {why}" for label, why in groups.failed.items()]
    if len(failed) > MOST_DETAILED:
        sections.append(Section("Groups left out", notes=failed[: page.MOST_LISTED]))
        failed = [f"{len(failed):,} groups could not be fitted; see the end of the page."]
    if 0 < len(others) < MOST_DETAILED:
        told = [_in_words(groups, numbers, reference, label, level) for label in others]
        answer = told[0] if len(others) == 1 else [" ".join(sentences) for sentences in told]
    else:
        answer = [_extremes(numbers, len(groups), name, level)]
    cautions = page.unconverged(fits) + failed
    return page.render(f"{name} by {by}", run, answer, sections, cautions=cautions)


def _in_words(
    groups: Groups, numbers: Numbers, reference: Hashable, label: Hashable, level: float
) -> list[str]:
    sentences = []
    for key, estimate in numbers[label].items():
        difference = estimate - numbers[reference][key]
        _, low, high = difference.shown(level)
        if difference.beyond_data and not np.isfinite(groups[label].data.support).all():
            ours, theirs = (page.texts(key, numbers[k][key], level)[0] for k in (label, reference))
            sentences.append(
                f"The {page.spoken(key)} is {ours} in {label} and {theirs} in {reference}, so "
                "the difference rests on the prior."
            )
            continue
        if not np.isfinite([low, high]).all():
            sentences.append(f"The data don't bound how far {label}'s {key} is from {reference}'s.")
            continue
        verdict = "higher" if low > 0 else "lower" if high < 0 else "not clearly higher or lower"
        subject = f"is {verdict} in {label} than in {reference}"
        amount = page.phrase(key, difference, level, change=True)
        sentences.append(f"The {page.spoken(key)} {subject}: the difference is {amount}.")
    wins = page.phrase("chance", groups.superiority(reference, label), level)
    sentences.append(f"In a random pair, {label} has the larger value with a chance of {wins}.")
    return sentences


def _extremes(numbers: Numbers, total: int, name: str, level: float) -> str:
    ranked = sorted(numbers, key=lambda label: numbers[label]["median"].median)
    low, high = (
        f"{page.phrase('median', numbers[label]['median'], level)} in group {label}"
        for label in (ranked[0], ranked[-1])
    )
    if len(ranked) == 1:
        return f"There is only one group to show. The median of {name} is {low}."
    which = f"the first {len(ranked):,} of " if len(ranked) < total else ""
    return f"Across {which}{total:,} groups, the median of {name} runs from {low} to {high}."


def _cell(key: str, estimate: Estimate, level: float, change: bool = False) -> str:
    return joined(*page.texts(key, estimate, level, change))


def _each_group(
    listed: Mapping[Hashable, Posterior], numbers: Numbers, by: str, level: float
) -> Rows:
    rows = [[by, "values", *next(iter(numbers.values())), "5%", "95%"]]
    for label, posterior in listed.items():
        tails = posterior.quantile([0.05, 0.95])
        own = numbers[label] | {"5%": tails[0], "95%": tails[1]}
        cells = [_cell(key, estimate, level) for key, estimate in own.items()]
        rows.append([str(label), f"{posterior.data.size:,}", *cells])
    return rows


def _contrasts(numbers: Numbers, reference: Hashable, key: str, level: float) -> Rows:
    rows = [[key, "difference", f"chance higher than {reference}"]]
    for label, own in numbers.items():
        if label != reference:
            difference = own[key] - numbers[reference][key]
            chance = page.chance(difference.prob_above(0))
            if difference.beyond_data:
                chance += f" ({BEYOND})"
            rows.append([str(label), _cell(key, difference, level, change=True), chance])
    return rows


def _pictures(
    groups: Groups,
    listed: Mapping[Hashable, Posterior],
    others: list[Hashable],
    name: str,
    level: float,
) -> list[Picture]:
    drawn = dict(islice(listed.items(), MOST_DRAWN))
    survival = any(censored_rows(posterior.data)[1].any() for posterior in drawn.values())
    caption, members = "One for each group", list(drawn.values())
    if len(groups) > MOST_DRAWN:
        caption += f", for the first {MOST_DRAWN}"
    captions = {}
    if len(drawn) <= MOST_SHADED and has_few_values(members):
        captions["pmf"] = f"{caption}, with black lines for the intervals."
    elif all(member.has_density for member in members):
        atoms = any(member.atoms for member in members)
        captions["density"] = f"{caption}. Point masses are left out." if atoms else f"{caption}."
    captions["survival" if survival else "cdf"] = f"{caption}."
    pictures = [
        page.picture(PICTURES[kind][0], text, partial(overlay, drawn, kind, name=name, level=level))
        for kind, text in captions.items()
    ]
    reference = next(iter(listed))
    if len(listed) > MOST_DETAILED:
        draw = partial(Groups(drawn).plot_contrast, "median", reference, level=level)
        pictures.append(page.picture(f"Medians, less that of {reference}", caption + ".", draw))
    else:
        for label in others:
            draw = partial(groups.plot_shift, reference, label, level=level)
            pictures.append(page.picture(f"{label} minus {reference}", SHIFT, draw))
        for label, posterior in listed.items():
            draw = partial(plot, posterior, "check", name=name, level=level)
            pictures.append(
                page.picture(f"Does the fit match {label}?", PICTURES["check"][1], draw)
            )
    return pictures
