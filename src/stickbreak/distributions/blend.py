"""Draws from several posteriors, as one batch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from stickbreak.data.validation import Support
from stickbreak.distributions.base import Densities, Function
from stickbreak.numerics.arrays import Array, Integers


@dataclass(frozen=True, eq=False)
class Blend(Densities):
    """Draw i is the next unused draw of parts[sources[i]]."""

    parts: tuple[Densities, ...]
    sources: Integers

    @classmethod
    def of(cls, parts: Sequence[Densities], rng: np.random.Generator) -> Self:
        """The parts' draws, interleaved at random."""
        sources = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        return cls(tuple(parts), rng.permutation(sources))

    def __len__(self) -> int:
        return len(self.sources)

    @cached_property
    def support(self) -> Support:
        lows, highs = zip(*(part.support for part in self.parts), strict=True)
        return min(lows), max(highs)

    @cached_property
    def _rows(self) -> list[Integers]:
        return [np.flatnonzero(self.sources == k) for k in range(len(self.parts))]

    def take(self, indices: Integers) -> Self:
        used, sources = np.unique(self.sources[indices], return_inverse=True)
        parts = tuple(
            self.parts[k].take(np.searchsorted(self._rows[k], np.asarray(indices)[sources == new]))
            for new, k in enumerate(used)
        )
        return replace(self, parts=parts, sources=sources)

    def _gather(self, answer: Callable[[Densities, Integers], Array]) -> Array:
        answers = np.concatenate(list(map(answer, self.parts, self._rows)))
        result = np.empty_like(answers)
        result[np.concatenate(self._rows)] = answers
        return result

    def _at(self, method: str, x: Array) -> Array:
        return self._gather(lambda part, rows: getattr(part, method)(x if len(x) == 1 else x[rows]))

    def _cdf(self, x: Array) -> Array:
        return self._at("cdf", x)

    def _sf(self, x: Array) -> Array:
        return self._at("sf", x)

    def _logpdf(self, x: Array) -> Array:
        return self._at("logpdf", x)

    def _pdf(self, x: Array) -> Array:
        return self._at("pdf", x)

    def _ppf(self, p: Array) -> Array:
        return self._at("ppf", p)

    def breaks(self) -> Array:
        return np.unique(np.concatenate([part.breaks() for part in self.parts]))

    def expect(self, f: Function) -> Array:
        return self._gather(lambda part, _: part.expect(f))

    def tail_indices(self) -> Array:
        return self._gather(lambda part, _: part.tail_indices())

    def _moment(self, order: int, about: Array) -> Array:
        return self._gather(lambda part, rows: part.moment(order, about[rows]))
