"""General tail-free priors: a nested partition, and a law for each level's splits."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stickbreak.data.observations import Observations
from stickbreak.data.validation import WHOLE_LINE, check_whole
from stickbreak.distributions.base import Densities
from stickbreak.distributions.fixed import Fixed, describe, is_scipy
from stickbreak.distributions.partition import Partition
from stickbreak.inference.chains import Sampling
from stickbreak.model import Capabilities, Fit, Prior
from stickbreak.numerics.arrays import Seed
from stickbreak.priors.base_measure import check_base
from stickbreak.priors.trees import layout
from stickbreak.priors.trees.posterior import fit_trees, prior_draws
from stickbreak.priors.trees.rows import Rows
from stickbreak.priors.trees.tabulated import TabulatedSplits

MAX_DEPTH = 12


@dataclass(frozen=True, repr=False)
class TailFree(Prior):
    """A binary tree whose independent splits Y = P(left cell | cell) have any laws.

    Each split's posterior is ∝ law(y)·y^left·(1 − y)^right, and is found by quadrature.

    Parameters
    ----------
    splits : the law of the splits that make level k = 1, 2, …, a continuous SciPy distribution
        within [0, 1]: one for all levels, a sequence, or a function of k. By default Beta(k², k²).
    partition : the 2^depth − 1 rising cuts; the middle one is the first. By default the base's
        quantiles, which move to the ends of intervals if one holds more than 256 observations.
    base : the shape of a draw within each leaf, as for `PolyaTree`.
    depth : by default that of `partition` or `splits`, or else log₂ n from 4 to 8.
    tails : the law of the splits of the outermost cells, from level 2 on. By default that of their
        level or, if `splits`, `partition` and `base` are all left out, the uniform.
    """

    splits: Sequence[Any] | Callable[[int], Any] | Any = None
    partition: Sequence[float] | None = None
    base: Any = None
    depth: int | None = None
    tails: Any = None

    capabilities = Capabilities(updates=True)

    def __post_init__(self) -> None:
        check_base(self.base)
        if isinstance(self.splits, list):
            object.__setattr__(self, "splits", tuple(self.splits))
        if self.depth is not None:
            check_whole(self.depth, "depth", 1, MAX_DEPTH)
        if self.partition is not None:
            cuts = layout.as_points(self.partition, "partition")
            depth = self.depth or max(1, len(cuts).bit_length())
            if len(cuts) != 2**depth - 1 or not (np.diff(cuts) > 0).all():
                raise ValueError(
                    f"partition is {describe(cuts)}, {len(cuts)} cuts; a tree of depth {depth} "
                    f"needs {2**depth - 1}, each above the one before."
                )
            object.__setattr__(self, "partition", cuts)
        if self.splits is not None:
            self._laws(1)
        if self.tails is not None:
            _check_law(self.tails, f"tails is {describe(self.tails)}")

    def posterior(self, data: Observations, sampling: Sampling) -> Fit:
        rows, laws = Rows.of(data, self.base), self._laws(layout.default_depth(data.size, 8))
        prior = replace(self, splits=laws, base=rows.whole.base, depth=len(laws))
        if self.splits is self.partition is self.base is self.tails is None:
            from scipy import stats

            prior = replace(prior, tails=stats.beta(1, 1))
        if self.partition is None and (anchors := rows.anchors(own_cuts=True)) is not None:
            cuts = layout.halving(rows.whole, len(laws), anchors).partition.edges[1:-1]
            prior = replace(prior, partition=cuts.tolist())
        tree = prior._tree(rows.whole, len(laws), sampling.draws)
        return fit_trees(prior, TabulatedSplits(laws, prior.tails), [tree], rows, sampling)

    def draw(self, size: int, *, rng: Seed = None) -> Densities:
        """Draws from the prior: on [0, 1] if it has no base, and of depth 8 if it has none."""
        size, laws = check_whole(size, "size", 1, 1_000_000), self._laws(8)
        tree = self._tree(Partition.whole(layout.own_base(self.base), WHOLE_LINE), len(laws), size)
        return prior_draws(
            TabulatedSplits(laws, self.tails), [tree], size, np.random.default_rng(rng)
        )

    def _laws(self, depth: int) -> tuple[Any, ...]:
        """One law a level, for this many levels unless the arguments say otherwise."""
        from scipy import stats

        given = (lambda k: stats.beta(k**2, k**2)) if self.splits is None else self.splits
        depth = len(given) if isinstance(given, tuple) else depth
        depth = self.depth or (len(self.partition).bit_length() if self.partition else depth)
        check_whole(depth, "depth", 1, MAX_DEPTH)
        if isinstance(given, tuple) and len(given) < depth:
            raise ValueError(f"splits has {len(given)} laws for {depth} levels; give one a level.")
        if callable(given) and not is_scipy(given):
            given = tuple(given(k) for k in range(1, depth + 1))
        laws = given[:depth] if isinstance(given, tuple) else (given,) * depth
        for level, law in enumerate(laws, 1):
            _check_law(law, f"splits is {describe(law)} at level {level}")
        return laws

    def _tree(self, whole: Partition, depth: int, draws: int) -> layout.Layout:
        layout.check_leaves(draws, depth)
        if self.partition is None:
            return layout.halving(whole, depth)
        partition = whole.cut(np.array(self.partition))
        if (empty := (partition.masses == 0) | (np.diff(partition.edges) <= 0)).any():
            low, high = partition.edges[empty.argmax() :][:2]
            raise ValueError(
                f"partition has the cell ({low:g}, {high:g}], where the base "
                f"{describe(whole.base)} has no mass; move the cuts, or give a wider base=."
            )
        return layout.Layout(partition, partition.masses / whole.masses[0])


def _check_law(law: Any, subject: str) -> None:
    fixed = Fixed(law) if is_scipy(law) else None
    if not fixed or fixed.is_discrete or fixed.support[0] < 0 or fixed.support[1] > 1:
        raise ValueError(
            f"{subject}; give a continuous SciPy distribution within [0, 1], such as "
            "scipy.stats.beta(2, 2)."
        )
