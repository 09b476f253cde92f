"""The parts of a page, and the page itself. The template escapes every text."""

from __future__ import annotations

import base64
import io
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import resources

import jinja2
import matplotlib
from matplotlib.figure import Figure

from stickbreak import __version__
from stickbreak.numerics.text import Rows
from stickbreak.plots import style


@dataclass(frozen=True)
class Run:
    """Where the data came from, how they were read, and how to get the same page again."""

    source: str
    command: str
    seed: int
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Card:
    """A headline number."""

    name: str
    value: str
    interval: str


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    address: str  # a data: URL


@dataclass(frozen=True)
class Section:
    title: str
    text: Sequence[str] = ()
    pictures: Sequence[Picture] = ()
    tables: Sequence[Rows] = ()
    notes: Sequence[str] = ()


def picture(title: str, caption: str, draw: Callable[..., object]) -> Picture:
    """What `draw(ax=)` plots, sized to stay legible on a phone."""
    figure = style.figure(5.2, 3.9)
    draw(ax=figure.subplots())
    return embedded(title, caption, figure)


def embedded(title: str, caption: str, figure: Figure, form: str = "svg") -> Picture:
    """An SVG keeps its text as text, so the browser finds letters that Matplotlib's font lacks."""
    image, svg = io.BytesIO(), form == "svg"
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "stickbreak"}),
        warnings.catch_warnings(),
    ):
        if svg:
            warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(image, format=form, metadata={"Date": None})
    data = base64.b64encode(image.getvalue()).decode()
    return Picture(title, caption, f"data:image/{form}{'+xml' * svg};base64,{data}")


def render(
    title: str,
    run: Run,
    answer: Sequence[str],
    sections: Sequence[Section],
    *,
    cards: Sequence[Card] = (),
    cautions: Sequence[str] = (),
) -> str:
    text = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    engine = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    return engine.from_string(text).render(
        title=title,
        run=run,
        answer=answer,
        sections=sections,
        cards=cards,
        cautions=cautions,
        version=__version__,
    )
