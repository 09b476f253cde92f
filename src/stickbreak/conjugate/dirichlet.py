"""The chances of finitely many cells, with a Dirichlet prior."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special, stats

from stickbreak.conjugate.checks import as_cells, as_counts, as_shapes, check_size
from stickbreak.numerics.arrays import Array, Seed
from stickbreak.numerics.rising import log_excess


@dataclass(frozen=True, eq=False)
class Dirichlet:
    """p ~ Dir(α), with cells numbered from 0. A cell whose α is zero has no mass."""

    alpha: Any

    def __post_init__(self) -> None:
        object.__setattr__(self, "alpha", as_shapes(self.alpha, "alpha"))
        if not self.alpha.any():
            raise ValueError("alpha has no positive value; at least one cell needs some mass.")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Dirichlet) and np.array_equal(self.alpha, other.alpha)

    def __hash__(self) -> int:
        return hash(tuple(self.alpha))

    @property
    def concentration(self) -> float:
        return float(self.alpha.sum())

    @property
    def mean(self) -> Array:
        """Also the chances of the next observation."""
        return np.asarray(self.alpha / self.concentration)

    @property
    def covariance(self) -> Array:
        return np.asarray(
            (np.diag(self.mean) - np.outer(self.mean, self.mean)) / (self.concentration + 1)
        )

    def update(self, counts: Any) -> Dirichlet:
        return Dirichlet(self.alpha + as_counts(counts, "counts", len(self.alpha)))

    def log_evidence(self, counts: Any) -> float:
        """log ∏ αᵢ^(nᵢ) / M^(n), in rising factorials: the chance of one order of these counts."""
        n, some = as_counts(counts, "counts", len(self.alpha)), self.alpha > 0
        excess = log_excess(self.alpha[some], n[some]).sum() - log_excess(
            self.concentration, n.sum()
        )
        return float(special.xlogy(n, self.mean).sum() + excess)

    def logpdf(self, p: Any) -> float:
        """The log density of the chances of the cells that have mass; −∞ off their simplex."""
        chances, some = as_shapes(p, "p"), self.alpha > 0
        if len(chances) != len(some):
            raise ValueError(f"p has {len(chances)} values for {len(some)} cells; give one a cell.")
        if chances[~some].any() or abs(chances.sum() - 1) > 1e-9:
            return -np.inf
        alpha = self.alpha[some]
        normaliser = special.gammaln(alpha.sum()) - special.gammaln(alpha).sum()
        return float(normaliser + special.xlogy(alpha - 1, chances[some]).sum())

    def draw(self, size: int, *, rng: Seed = None) -> Array:
        """Shape (size, cells)."""
        return np.random.default_rng(rng).dirichlet(self.alpha, check_size(size, len(self.alpha)))

    def marginal(self, cells: Any) -> Any:
        """The law of the mass of one cell, or of several together, as a SciPy distribution."""
        inside = np.isin(np.arange(len(self.alpha)), self._block(cells))
        a, b = self.alpha[inside].sum(), self.alpha[~inside].sum()
        return stats.beta(a, b) if a and b else stats.rv_discrete(values=([int(a > 0)], [1.0]))

    def aggregate(self, blocks: Sequence[Any]) -> Dirichlet:
        """The law of the blocks' masses. Each cell must be in exactly one block."""
        members = [self._block(block) for block in blocks]
        if sorted(cell for block in members for cell in block) != list(range(len(self.alpha))):
            raise ValueError(f"blocks is {blocks!r}; put each cell in exactly one block.")
        return Dirichlet([self.alpha[block].sum() for block in members])

    def condition(self, block: Any) -> Dirichlet:
        """The law of p(· | block), which is independent of the block's mass.

        If the block has no mass, p(· | block) is by convention the uniform law, with certainty.
        """
        alpha = self.alpha[self._block(block)]
        return Dirichlet(alpha if alpha.any() else np.full(len(alpha), 1e100))

    def _block(self, cells: Any) -> Array:
        block = as_cells(cells, "cells", len(self.alpha))
        if not 0 < len(block) == len(np.unique(block)):
            raise ValueError(f"cells is {cells!r}; name at least one cell, and each only once.")
        return block
