"""The Markov adaptive Pólya tree (Ma 2017), with optional stopping (Wong and Ma 2010)."""

from __future__ import annotations

import itertools
import numbers
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stickbreak.data.observations import Observations
from stickbreak.data.validation import WHOLE_LINE, check_whole
from stickbreak.distributions.base import Densities
from stickbreak.distributions.partition import Partition
from stickbreak.inference.chains import Sampling
from stickbreak.model import Capabilities, Fit, Prior
from stickbreak.numerics import binary_trees
from stickbreak.numerics.arrays import Seed
from stickbreak.priors.base_measure import check_base
from stickbreak.priors.trees import layout
from stickbreak.priors.trees.markov import MarkovSplits
from stickbreak.priors.trees.posterior import fit_trees, prior_draws
from stickbreak.priors.trees.rows import Rows

DEPTH, MAX_DEPTH = 11, 15
LOOSE_LEVELS = 2
MAX_SHIFTS = 256
PRECISIONS = tuple(0.25 * 4.0**k for k in range(10))
# The choices for what is left out. The first of each serves where the evidence has no formula.
STOPS = (0.2, 0.05, 0.5)
STICKINESS = (0.0, 0.4, 1.0, 2.0)


@dataclass(frozen=True, repr=False)
class AdaptivePolyaTree(Prior):
    """A tree in which each cell learns how far its split may stray from the base, or stops.

    A split is Beta(ν·s, ν·(1 − s)), where s is the left cell's share of the base. A cell stops, so
    that it follows the base throughout, or takes a ν that is no lower than its parent's. The
    posterior is exact, by recursion. Trees with shifted cuts are averaged with equal weights.

    Parameters
    ----------
    base, anchors : as for `PolyaTree`.
    depth : the deepest level. By default 1 + log₂ n, from 7 to 11.
    precisions : the rising values that ν may take. One value gives the optional Pólya tree.
    stop : a cell's chance of stopping. By default, chosen by the evidence.
    stickiness : β; going up j precisions has a chance ∝ exp(−β·j). By default, chosen likewise.
    loose : how many levels, along with the outermost cells of all levels, may neither stop nor have
        a ν above 4. By default none or, if the base is left out, 2: a base that was fitted to the
        data would otherwise be taken for the truth.
    shifts : how many trees are averaged.
    """

    base: Any = None
    depth: int | None = None
    precisions: Sequence[float] = PRECISIONS
    stop: float | None = None
    stickiness: float | None = None
    loose: int | None = None
    shifts: int = 32
    anchors: Sequence[Any] | None = None

    capabilities = Capabilities(updates=True)

    def __post_init__(self) -> None:
        check_base(self.base)
        check_whole(self.shifts, "shifts", 1, MAX_SHIFTS)
        if self.depth is not None:
            check_whole(self.depth, "depth", 1, MAX_DEPTH)
        if self.loose is not None:
            check_whole(self.loose, "loose", 0, MAX_DEPTH)
        if self.anchors is not None:
            object.__setattr__(self, "anchors", layout.as_anchors(self.anchors))
        precisions = layout.as_points(self.precisions, "precisions")
        if not (0 < len(precisions) <= 32 and (np.diff(precisions, prepend=1e-6) > 0).all()):
            raise ValueError(f"precisions is {precisions}; give 1 to 32 rising positive numbers.")
        object.__setattr__(self, "precisions", precisions)
        for name, most in (("stop", 0.999), ("stickiness", 10)):
            value = getattr(self, name)
            if not (
                value is None or (isinstance(value, numbers.Real) and 0 <= float(value) <= most)
            ):
                raise ValueError(f"{name} is {value!r}; give a number from 0 to {most}.")

    def posterior(self, data: Observations, sampling: Sampling) -> Fit:
        rows, depth = Rows.of(data, self.base), self.depth or layout.default_depth(data.size, DEPTH)
        layout.check_leaves(sampling.draws, depth)
        anchors = (
            rows.default_anchors(self.base is not None) if self.anchors is None else self.anchors
        )
        trees = self._trees(rows.whole, depth, anchors)
        loose = LOOSE_LEVELS * (self.base is None) if self.loose is None else self.loose
        prior = replace(self, base=rows.whole.base, depth=depth, loose=loose)
        stop, stickiness = prior._learn(rows, trees[len(trees) // 8 :: max(1, len(trees) // 4)])
        used = layout.anchors_used(anchors, trees)
        prior = replace(prior, stop=stop, stickiness=stickiness, anchors=used)
        return fit_trees(prior, prior._law(stop, stickiness), trees, rows, sampling)

    def draw(self, size: int, *, rng: Seed = None) -> Densities:
        """Draws from the prior: on [0, 1] if it has no base, and of depth 11 if it has none."""
        size, depth = check_whole(size, "size", 1, 1_000_000), self.depth or DEPTH
        layout.check_leaves(size, depth)
        trees = self._trees(
            Partition.whole(layout.own_base(self.base), WHOLE_LINE), depth, self.anchors
        )
        law = self._law(*self._choices()[0])
        return prior_draws(law, trees, size, np.random.default_rng(rng))

    def _trees(self, whole: Partition, depth: int, anchors: Any) -> list[layout.Layout]:
        # The first cut goes from a third to two thirds, and those in the tails by a factor of two.
        shifts = np.log(2) * ((2 * np.arange(self.shifts) + 1) / self.shifts - 1)
        return [layout.halving(whole, depth, anchors, float(shift)) for shift in shifts]

    def _law(self, stop: float, stickiness: float) -> MarkovSplits:
        nodes = np.arange(2 ** (self.depth or DEPTH))
        loose = (nodes < 2 ** (self.loose or 0)) | (
            binary_trees.outermost(len(nodes)) & bool(self.loose)
        )
        return MarkovSplits(self.precisions, stop, stickiness, loose)

    def _choices(self) -> list[tuple[float, float]]:
        stops = STOPS if self.stop is None else (self.stop,)
        stickiness = STICKINESS if self.stickiness is None else (self.stickiness,)
        return list(itertools.product(stops, stickiness))

    def _learn(self, rows: Rows, trees: Sequence[layout.Layout]) -> tuple[float, float]:
        choices, tallies = self._choices(), [rows.tally(tree) for tree in trees]
        if len(choices) == 1 or any(len(tally.spans) for tally in tallies):
            return choices[0]
        laws = [self._law(*choice) for choice in choices]
        scores = -1e-6 * np.arange(len(laws))  # with little data they tie, in any units
        for tree, tally in zip(trees, tallies, strict=True):
            logs = laws[0].log_likelihoods(binary_trees.totals(tally.settled), tree.shares)
            scores += [law.upward(logs).log_ratio for law in laws]
        return choices[int(scores.argmax())]
