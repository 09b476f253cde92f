"""The discrete choices of a log-spline model, their prior, and which choices are neighbours."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from stickbreak.priors.log_density.sample import FAR, Sample

GAP_STEP = 0.7  # between the logs of an edge's possible distances from the data
SHIFT_STEP = 0.6
MAX_SHIFT = 6
MAX_BREAKS = 6
BREAK_COST, EDGE_COST = 2.5, 1.2  # minus the log prior odds of having one, wherever it lies


@dataclass(frozen=True)
class Edge:
    """An end of the support. Near it the density jumps, or goes like a power of the distance."""

    gap: int | None  # how far it lies beyond the data; None puts it at zero, or at the given bound
    power: bool = False


@dataclass(frozen=True)
class Shape:
    """log f = a few free terms on an axis + the edges' powers + breaks + cosines.

    The "linear" axis is x itself. The "log" axis stretches the support over the whole line, and
    an unbounded side logarithmically. The "shifted" one is log(distance from the one edge + shift).
    """

    axis: Literal["linear", "log", "shifted"]
    edges: tuple[Edge | None, Edge | None] = (None, None)
    curved: bool = True  # whether the free terms include the square
    shift: int = 0
    terms: int = 12
    rough: bool = False  # whether the cosines' amplitudes fall slowly
    fading: float = 1.0  # how much faster a small sample's power tails fall beyond the data
    breaks: frozenset[tuple[int, bool]] = frozenset()  # places, and whether a jump or a kink

    @property
    def learnt_edges(self) -> int:
        return sum(edge is not None and edge.gap is not None for edge in self.edges)

    @property
    def outline(self) -> Shape:
        """All but the cosines."""
        return replace(self, terms=0, rough=False)

    @property
    def family(self) -> tuple[object, ...]:
        """All but the cosines, and where exactly the edges and the breaks lie."""
        edges = (edge and (edge.gap is None, edge.power) for edge in self.edges)
        return (self.axis, self.curved, *edges, *sorted(jump for _, jump in self.breaks))

    def with_edge(self, side: int, edge: Edge | None) -> Shape:
        return replace(self, edges=(edge, self.edges[1]) if side == 0 else (self.edges[0], edge))


def anchor(sample: Sample, side: int) -> float | None:
    """The given bound, or zero if the data lie on one side of it."""
    bound, sign = sample.support[side], 1 - 2 * side
    if np.isfinite(bound):
        return bound
    near = 0 <= sign * sample.values[-side] < FAR * np.ptp(sample.values)
    return 0.0 if near and sign * sample.inmost[side] > 0 else None


def position(sample: Sample, side: int, edge: Edge | None) -> float:
    sign = 2 * side - 1
    if edge is None:
        return sign * np.inf
    if edge.gap is None:
        return anchor(sample, side) or 0.0
    return float(sample.inmost[side] + sign * sample.spacing[side] * np.exp(GAP_STEP * edge.gap))


def log_prior(sample: Sample, shape: Shape) -> float:
    """Up to a constant; −inf for choices that make no model."""
    sides = sum(edge is not None for edge in shape.edges)
    powers = any(edge is not None and edge.power for edge in shape.edges)
    low, high = (position(sample, side, shape.edges[side]) for side in (0, 1))
    possible = (
        sample.support[0] <= low < sample.inmost[0]
        and sample.inmost[1] < high <= sample.support[1]
        and low < high
        and not (shape.axis == "log" and (powers or (sides > 0 and not shape.curved)))
        and (
            sides == 1 and abs(shape.shift) <= MAX_SHIFT
            if shape.axis == "shifted"
            else not shape.shift
        )
        and (shape.curved or sides > 0 or shape.axis == "log" or bool(shape.breaks))
        and all(0 <= place < len(sample.places) for place, _ in shape.breaks)
        and len(shape.breaks) <= MAX_BREAKS
    )
    if not possible:
        return -np.inf
    total = -np.log(2 * MAX_SHIFT + 1) * (shape.axis == "shifted")
    for _, jump in shape.breaks:
        total -= np.log(len(sample.places) / (1 if jump else kink_step(sample))) + BREAK_COST
    for side, edge in enumerate(shape.edges):
        if edge is not None and edge.gap is not None:
            # Uniform within one spacing of the data, and uniform in the log beyond it.
            widest = np.log(10 * np.ptp(sample.values) / sample.spacing[side] + 3) / GAP_STEP
            if not -12 <= edge.gap <= widest:
                return -np.inf
            total -= np.logaddexp(0, -GAP_STEP * edge.gap) + np.log(widest) + EDGE_COST
        elif edge is not None:
            total -= 0.5
    return float(total)


def kink_step(sample: Sample) -> int:
    """A kink's place is known only to about √n values, so it needn't be tried at every one."""
    return max(1, round(len(sample.places) / np.sqrt(sample.size) / 2))


def seeds(sample: Sample) -> Iterator[Shape]:
    """One start in each region of the choices."""
    open_ends = tuple(Edge(None) if np.isfinite(bound) else None for bound in sample.support)
    for axis in ("linear", "log"):
        yield (plain := Shape(axis, (open_ends[0], open_ends[1])))
        power = axis == "linear"
        for side in (0, 1):
            yield plain.with_edge(side, Edge(0 if power else 2))
            yield plain.with_edge(side, Edge(2, power))
            yield replace(plain, axis="shifted", curved=False).with_edge(side, Edge(0))
            if anchor(sample, side) is not None:
                yield plain.with_edge(side, Edge(None, power))
        yield replace(plain, edges=(Edge(0, power), Edge(0, power)), curved=not power)
        yield replace(plain, edges=(Edge(2, power), Edge(3, power)), curved=not power)
    yield Shape("linear", (Edge(0), Edge(0)), curved=False)


def neighbours(sample: Sample, shape: Shape) -> Iterator[Shape]:
    """Shapes that differ in one choice, other than the cosines and new breaks."""
    for place, jump in shape.breaks:
        others, step = shape.breaks - {(place, jump)}, 1 if jump else kink_step(sample)
        yield from (replace(shape, breaks=others | {(place + k, jump)}) for k in (step, -step))
        yield replace(shape, breaks=others)
    for side, edge in enumerate(shape.edges):
        power = edge is not None and edge.power
        options: list[Edge | None] = [None]
        if edge is None or edge.gap is None:
            options += [Edge(0), Edge(2, shape.axis != "log")]
        else:
            options += [Edge(edge.gap + step, power) for step in (1, -1, 3, -3)]
        if edge is not None:
            options.append(Edge(edge.gap, not power))
        if anchor(sample, side) is not None:
            options.append(Edge(None, power or (edge is None and shape.axis != "log")))
        yield from (shape.with_edge(side, option) for option in options)
    yield replace(shape, curved=not shape.curved)
    if shape.axis == "shifted":
        yield from (replace(shape, shift=shape.shift + step) for step in (1, -1))
    else:
        yield replace(shape, axis="shifted", shift=2 if shape.axis == "linear" else -2)
    if shape.axis != "linear":
        yield replace(shape, axis="linear", shift=0)
    if shape.axis != "log":
        left, right = (edge and Edge(edge.gap) for edge in shape.edges)
        yield replace(shape, axis="log", shift=0, curved=True, edges=(left, right))
