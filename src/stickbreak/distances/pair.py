"""Two laws side by side: the points that matter to both, and how hard to work on them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stickbreak.distances.laws import Law
from stickbreak.distances.panels import Effort
from stickbreak.distances.table import Table
from stickbreak.numerics.arrays import Array
from stickbreak.recording.rounded import Rounded

EXACT = Effort(1e-11, 1500)
SINGLE = Effort(1e-5, 300)
DRAWS = Effort(2e-3, 120)  # far below the spread of a distance from draw to draw
ROUGH = Effort(2e-2, 64)
MOST_JUMPS = 4_000_000  # draws × jumps that are worth placing exactly


@dataclass(frozen=True, eq=False)
class Pair:
    p: Law
    q: Law
    rough: bool = False  # an error of about 1% will do

    @property
    def size(self) -> int:
        return max(len(self.p), len(self.q))

    @property
    def is_exact(self) -> bool:
        return self.p.is_exact and self.q.is_exact

    @property
    def effort(self) -> Effort:
        if self.rough:
            return ROUGH
        return EXACT if self.is_exact else SINGLE if self.size == 1 else DRAWS

    @cached_property
    def landmarks(self) -> Array:
        """Both laws' quantiles. Those of draws are dear, and not needed if p's divide them well."""
        marks = self.p.landmarks
        if self.p.is_exact and not self.q.is_exact:
            masses = np.diff(self.q.batch.cdf(marks).mean(axis=0), prepend=0, append=1)
            if masses.max() < 0.5 and masses[[0, -1]].max() < self.effort.tolerance * 1e-4:
                return marks
        return np.sort(np.append(marks, self.q.landmarks))

    @property
    def centre(self) -> float:
        """A point in the midst of p."""
        return float(np.mean(np.quantile(self.p.landmarks, [0.4, 0.6])))

    @property
    def scale(self) -> float:
        """The width of the bulk of both laws."""
        marks = self.landmarks
        return float(np.ptp(np.quantile(marks, [0.3, 0.7])) or np.ptp(marks) or 1)

    @cached_property
    def jumps(self) -> Array:
        """Where a CDF or a density jumps, if there are few enough such points."""
        most = MOST_JUMPS // (1 if self.is_exact else max(10 * self.size, 100))
        lists = [law.batch.breaks() for law in (self.p, self.q)]
        lists += [law.atoms for law in (self.p, self.q) if not isinstance(law.body, Table)]
        return np.unique(np.concatenate([[], *(each for each in lists if len(each) <= most)]))

    @cached_property
    def edges(self) -> Array:
        parts = (self.p.batch, self.q.batch, self.p.body, self.q.body)
        ends = np.ravel([part.support for part in parts if part is not None])
        edges = np.unique(np.concatenate([self.landmarks, ends, self.jumps]))
        edges = edges[np.isfinite(edges)]
        return edges if len(edges) > 1 else np.append(edges, edges + self.scale)

    @cached_property
    def atoms(self) -> Array:
        """The points at which both may have an atom."""
        if any(law.density is law.batch for law in (self.p, self.q)):
            return np.empty(0)
        return np.union1d(self.p.atoms, self.q.atoms)

    @property
    def roundings(self) -> list[Rounded]:
        return [law.body for law in (self.p, self.q) if isinstance(law.body, Rounded)]

    @property
    def share_a_lattice(self) -> bool:
        lattices = [rounded.lattice for rounded in self.roundings]
        if len(lattices) < 2:
            return False
        first, second = lattices
        return bool(first.holds(second.value(np.array([0.0, 1.0]))).all()) and bool(
            np.isclose(first.step, second.step, rtol=1e-9, atol=0)
        )

    def settled(self, x: Array) -> Array:
        """Points moved out of the slack around lattice points, where only one law has jumped."""
        for lattice in (rounded.lattice for rounded in self.roundings):
            past = lattice.value(np.rint(lattice.position(x)) + 2 * lattice.slack)
            x = np.where(lattice.misfit(x) < 2 * lattice.slack, past, x)
        return x

    def before(self, x: Array) -> Array:
        """Points just short of jumps at x."""
        slack = max((4 * r.lattice.slack * r.lattice.step for r in self.roundings), default=0)
        return np.asarray(np.nextafter(x - slack, -np.inf))
