"""The chances of 2^depth cells, with independent Beta splits."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from stickbreak.conjugate.checks import as_counts, as_shapes, check_size
from stickbreak.conjugate.dirichlet import Dirichlet
from stickbreak.data.validation import check_whole, refuse_rows
from stickbreak.numerics import binary_trees
from stickbreak.numerics.arrays import Array, Seed
from stickbreak.numerics.rising import log_split_evidence

MAX_DEPTH = 22


@dataclass(frozen=True, eq=False)
class FinitePolyaTree:
    """Neighbouring cells w0 and w1 share their parent's mass as Beta(a_w0, a_w1).

    `shapes[k − 1]` holds the 2^k parameters of level k from left to right, or one for all of them.
    """

    shapes: Sequence[Any]

    def __post_init__(self) -> None:
        check_whole(len(self.shapes), "the number of levels in shapes", 1, MAX_DEPTH)
        levels = []
        for k, given in enumerate(self.shapes, 1):
            level = as_shapes(given, f"level {k} of shapes")
            refuse_rows(level == 0, level, f"level {k} of shapes", "give positive numbers")
            if len(level) not in (1, 2**k):
                raise ValueError(f"level {k} of shapes has {len(level)} values; give 1 or {2**k}.")
            levels.append(np.broadcast_to(level, 2**k))
        object.__setattr__(self, "shapes", tuple(levels))

    @classmethod
    def from_dirichlet(cls, dirichlet: Dirichlet) -> FinitePolyaTree:
        """The same law as a tree: each parameter is the sum of its children's."""
        if (cells := len(dirichlet.alpha)) & (cells - 1):
            raise ValueError(f"The Dirichlet has {cells} cells; a tree has 2, 4, 8, … leaves.")
        return cls._of(binary_trees.totals(np.append(np.zeros(cells), dirichlet.alpha)))

    @classmethod
    def _of(cls, heap: Array) -> FinitePolyaTree:
        return cls([heap[2**k : 2 ** (k + 1)] for k in range(1, len(heap).bit_length() - 1)])

    @property
    def _heap(self) -> Array:
        return np.concatenate([np.ones(2), *self.shapes])

    @property
    def is_dirichlet(self) -> bool:
        heap = self._heap
        return bool(np.allclose(heap[2 : len(heap) // 2], heap[4::2] + heap[5::2], 1e-12, 0))

    @property
    def mean(self) -> Array:
        """The leaves' expected masses: the chances of the next observation."""
        heap = self._heap
        return binary_trees.along_paths(heap / binary_trees.with_sibling(heap))[len(heap) // 2 :]

    def update(self, counts: Any) -> FinitePolyaTree:
        """The posterior, from the leaves' counts."""
        return self._of(self._heap + self._counts(counts))

    def log_evidence(self, counts: Any) -> float:
        """The log chance of one order of these leaf counts."""
        a, n = self._heap, self._counts(counts)
        excess = log_split_evidence(a[2::2], a[3::2], n[2::2], n[3::2]).sum()
        return float(special.xlogy(n[len(n) // 2 :], self.mean).sum() + excess)

    def draw(self, size: int, *, rng: Seed = None) -> Array:
        """The leaves' masses, of shape (size, leaves)."""
        heap, leaves = self._heap, len(self.shapes[-1])
        shape = (check_size(size, leaves), leaves)
        return binary_trees.leaf_masses(
            np.random.default_rng(rng).beta(heap[0::2], heap[1::2], shape)
        )

    def _counts(self, counts: Any) -> Array:
        leaves = as_counts(counts, "counts", len(self.shapes[-1]))
        return binary_trees.totals(np.append(0 * leaves, leaves))
