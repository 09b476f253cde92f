"""Sums over runs of neighbouring nodes, at a cost of runs plus nodes rather than their product."""

from functools import cached_property
from typing import Any

import numpy as np

from stickbreak.numerics.arrays import Array, Integers

SMALL_MATRIX = 20_000  # entries
BLOCK = 8  # nodes


class Runs:
    """Run i holds the nodes from first[i] up to but not including last[i].

    A long run takes its whole blocks of nodes as a difference of running sums. Those start from
    the nearer end, so that a tail keeps its digits; `middle` is a node in the bulk of the mass.
    """

    def __init__(self, first: Integers, last: Integers, nodes: int, middle: int) -> None:
        self.nodes, self.blocks = nodes, 0
        if len(first) * nodes < SMALL_MATRIX:
            index = np.arange(nodes)
            self.matrix: Any = 1.0 * ((index >= first[:, None]) & (index < last[:, None]))
            return
        from scipy import sparse

        self.blocks = nodes // BLOCK if (last - first).mean() > 2 * BLOCK else 0
        long = (last - first > 2 * BLOCK) & (self.blocks > 0)
        start, stop = -(-first // BLOCK), last // BLOCK
        # After the nodes' columns come the sums of the first j blocks, and then of the last j.
        upper = (first > 0) & ((last == nodes) | (first + last > 2 * middle))
        whole = nodes + np.where(
            upper, 2 * self.blocks + 1 - np.array([start, stop]), [stop, start]
        )
        begins = np.array([first, stop * BLOCK, *whole]).T
        lengths = np.array(
            [np.where(long, start * BLOCK, last) - first, long * (last - stop * BLOCK), long, long]
        ).T.ravel()
        offsets = np.append(0, np.cumsum(lengths))
        columns = np.arange(offsets[-1]) + np.repeat(begins.ravel() - offsets[:-1], lengths)
        signs = np.repeat(np.tile([1.0, 1.0, 1.0, -1.0], len(first)), lengths)
        width = nodes + 2 * (self.blocks + 1) * (self.blocks > 0)
        self.matrix = sparse.csr_array((signs, columns, offsets[::4]), shape=(len(first), width))

    @cached_property
    def _transposed(self) -> Any:
        return self.matrix.T

    def _in_blocks(self, values: Array) -> Array:
        return values[: self.blocks * BLOCK].reshape(self.blocks, BLOCK, *values.shape[1:])

    def sums(self, values: Array) -> Array:
        """Over each run's nodes: from (nodes, ...) to (runs, ...)."""
        if self.blocks:
            totals, zero = np.einsum("ij...->i...", self._in_blocks(values)), 0 * values[:1]
            values = np.concatenate([values, zero, totals.cumsum(0), zero, totals[::-1].cumsum(0)])
        return np.asarray(self.matrix @ values)

    def spread(self, values: Array) -> Array:
        """Over the runs that hold each node: from (runs, ...) to (nodes, ...)."""
        totals = np.asarray(self._transposed @ values)
        if self.blocks:
            running = totals[self.nodes :].reshape(2, -1, *values.shape[1:])
            lower, upper = running[:, :0:-1].cumsum(1)
            self._in_blocks(totals)[:] += (lower[::-1] + upper)[:, None]
        return totals[: self.nodes]
