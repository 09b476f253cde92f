"""Estimates, assumptions and diagnostics as a reader who isn't a statistician needs them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from stickbreak.inference.diagnostics import Diagnostics
from stickbreak.numerics.text import Rows, interval_text, percent
from stickbreak.posterior.estimate import Estimate
from stickbreak.report.page import Card

INDEPENDENT = "The rows are taken as independent draws from one unchanging distribution."
MOST_LISTED = 200  # fits with a row of their own in a table


def texts(name: str, estimate: Estimate, level: float, change: bool = False) -> tuple[str, str]:
    """The posterior median and the interval. A chance is in percent, and its change in points."""
    numbers = np.array([estimate.median, *estimate.interval(level)])
    if not name.startswith("chance"):
        return interval_text(*numbers)
    value, interval = interval_text(*100 * numbers)
    if change:
        return f"{value} points", interval
    return f"{value}%", interval.replace(" to ", "% to ") + "%"


def phrase(name: str, estimate: Estimate, level: float, change: bool = False) -> str:
    value, interval = texts(name, estimate, level, change)
    return f"{value} ({percent(level)} interval {interval})"


def spoken(name: str) -> str:
    """A question's name in a table, as it reads in a sentence."""
    name = re.sub(r"^quantile (.*)", r"\1 quantile", name)
    return re.sub(r"^chance above", "chance of more than", name)


def card(name: str, estimate: Estimate, level: float) -> Card:
    value, interval = texts(name, estimate, level)
    return Card(spoken(name), value, f"{percent(level)} interval {interval}")


def chance(probability: float) -> str:
    """Draws can't show certainty, so neither does this."""
    if 0.01 <= probability <= 0.99:
        return f"{probability:.0%}"
    return "above 99%" if probability > 0.5 else "below 1%"


def about_intervals(level: float) -> str:
    return (
        f"An estimate is a posterior median. Given the data and the prior, its interval holds the "
        f"true value with a chance of {percent(level)}."
    )


def unconverged(fits: Mapping[Any, Diagnostics]) -> list[str]:
    """A caution for the top of the page, if one is due."""
    names = [str(name) for name, diagnostics in fits.items() if not diagnostics.converged]
    which = f" for {', '.join(names)}" if len(fits) > 1 else ""
    advice = "so the intervals may be wrong. Run again with more --draws."
    return [f"The sampler did not converge{which}, {advice}"] if names else []


def sampler_table(fits: Mapping[Any, Diagnostics]) -> Rows:
    rows = [["", "sampler", "R-hat", "effective draws"]]
    for name, each in list(fits.items())[:MOST_LISTED]:
        state = "converged" if each.converged else "not converged"
        figures = [state, f"{each.rhat:.3f}"] if each.sweeps else ["exact", ""]
        rows.append([str(name), *figures, f"{each.ess:,.0f}"])
    return rows
