"""Run Markov chains side by side until they have converged."""

from __future__ import annotations

import math
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Generic, Protocol, Self, TypeAlias, TypeVar

import numpy as np

from stickbreak.inference import diagnostics
from stickbreak.inference.diagnostics import EFFECTIVE_SHARE, Diagnostics
from stickbreak.numerics.arrays import Array

Trace: TypeAlias = dict[str, Array]
Show: TypeAlias = Callable[[str, float], None]

BUDGET = 64  # sweeps for each draw that is kept, unless a sampler sets its own
WARMUP_THIN = 25
FEWEST_JUDGED = 20  # draws a chain
QUIET_SECONDS = 1.0  # before a progress bar appears


@dataclass(frozen=True)
class Sampling:
    """What the caller asked of a sampler."""

    rng: np.random.Generator
    draws: int = 1000
    chains: int = 4
    progress: bool | None = None  # None: only on a terminal
    budget: float = math.inf  # a cap on any sampler's sweeps for each draw that is kept

    def spawn(self) -> Sampling:
        """The same request with an independent stream of random numbers."""
        return replace(self, rng=self.rng.spawn(1)[0])


class Chain(Protocol):
    def advance(self, draws: int, thin: int, tune: bool) -> Trace:
        """Run draws × thin sweeps and return every thin-th state, as arrays with draws first.

        While `tune` is set the chain may adapt. A second axis may grow from call to call; the
        shorter arrays are then padded with zeros.
        """


ChainType = TypeVar("ChainType", bound=Chain)


class Run(Generic[ChainType]):
    """Markov chains that have warmed up and given a first set of draws, and that can run on.

    `start` makes a chain. `monitor` gives the label-free quantities by which draws are judged, with
    shape (draws, quantities). `sweeps_per_call` should take well under a second, since Ctrl-C waits
    for a call to end.
    """

    def __init__(
        self,
        start: Callable[[np.random.Generator], ChainType],
        monitor: Callable[[Trace], Array],
        sampling: Sampling,
        *,
        warmup: int = 250,
        thin: int = 1,
        sweeps_per_call: int = 500,
    ) -> None:
        self.monitor, self.sampling, self.sweeps_per_call = monitor, sampling, sweeps_per_call
        self.thin, self.sweeps = thin, 0
        self.length = -(-sampling.draws // sampling.chains)
        with self._workers() as (pool, show):
            self.chains = list(pool.map(start, sampling.rng.spawn(sampling.chains)))
            self._advance(pool, show, -(-warmup // WARMUP_THIN), WARMUP_THIN, tune=True)
            self._traces = self._advance(pool, show, self.length, thin, tune=False)
        self.diagnostics = self._judge()

    @property
    def trace(self) -> Trace:
        """The draws, chain after chain."""
        return {name: a[: self.sampling.draws] for name, a in join(self._traces).items()}

    def extend(self, budget: float = BUDGET, *, give_up: bool = False) -> Self:
        """Double the thinning until the chains converge, or it would pass `budget` sweeps a draw.

        Each time, the later half of the draws is thinned and kept. With `give_up`, a run also ends
        when its whole budget couldn't bring it near the effective size that it needs.
        """
        budget, kept = min(budget, self.sampling.budget), self.length // 4
        latest = self.length - 1 - 2 * np.arange(kept)[::-1]
        with self._workers() as (pool, show):
            while not self.diagnostics.converged and 2 * self.thin <= budget:
                within_reach = self.diagnostics.ess * budget / self.thin
                if give_up and within_reach < EFFECTIVE_SHARE * self.sampling.draws / 2:
                    break
                self.thin *= 2
                added = self._advance(pool, show, self.length - kept, self.thin, tune=False)
                self._traces = [
                    join([{name: a[latest] for name, a in old.items()}, new])
                    for old, new in zip(self._traces, added, strict=True)
                ]
                self.diagnostics = self._judge()
        return self

    @contextmanager
    def _workers(self) -> Iterator[tuple[ThreadPoolExecutor, Show]]:
        threads = min(self.sampling.chains, os.cpu_count() or 1)
        with ThreadPoolExecutor(threads) as pool, progress_bar(self.sampling.progress) as show:
            yield pool, show

    def _advance(
        self, pool: ThreadPoolExecutor, show: Show, draws: int, thin: int, tune: bool
    ) -> list[Trace]:
        """Each chain's next draws."""
        parts: list[list[Trace]] = [[] for _ in self.chains]
        step = max(1, self.sweeps_per_call // thin)
        for done in range(0, draws, step):
            show("Warming up" if tune else "Sampling", done / draws)
            size = min(step, draws - done)
            jobs = [pool.submit(chain.advance, size, thin, tune) for chain in self.chains]
            for part, job in zip(parts, jobs, strict=True):
                part.append(job.result())
        self.sweeps += draws * thin
        return [join(part) for part in parts]

    def _judge(self) -> Diagnostics:
        return judge(self.monitor(join(self._traces)), self.sampling, self.sweeps)


def judge(watched: Array, sampling: Sampling, sweeps: int) -> Diagnostics:
    """The verdict on label-free quantities, of shape (draws, quantities)."""
    if sampling.draws < FEWEST_JUDGED * sampling.chains:
        return Diagnostics(np.nan, np.nan, sweeps)
    rhat = float(diagnostics.rhat(watched, sampling.chains).max())
    ess = float(diagnostics.ess(watched, sampling.chains).min())
    # Short chains' R-hat is noisy even when their draws are independent.
    allowed = max(diagnostics.MAX_RHAT, 1 + 5 * sampling.chains / len(watched))
    failed = rhat > allowed or ess < EFFECTIVE_SHARE * len(watched)
    return Diagnostics(rhat, ess, sweeps, not failed)


def join(traces: Sequence[Trace]) -> Trace:
    """Traces one after another, with zeros where an array is narrower than the widest."""
    traces = [trace for trace in traces if trace]
    joined = {}
    for name in traces[0] if traces else ():
        arrays = [trace[name] for trace in traces]
        widest = np.max([a.shape for a in arrays], axis=0)[1:]
        joined[name] = np.zeros((sum(map(len, arrays)), *widest), arrays[0].dtype)
        row = 0
        for a in arrays:
            joined[name][(slice(row, row + len(a)), *map(slice, a.shape[1:]))] = a
            row += len(a)
    return joined


@contextmanager
def progress_bar(wanted: bool | None) -> Iterator[Show]:
    """Yield `show(stage, share)`. Unless forced, it draws only for a long job on a terminal."""
    if not (sys.stderr is not None and sys.stderr.isatty() if wanted is None else wanted):
        yield lambda stage, share: None
        return
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True)
    task = bar.add_task("", total=1)
    due = time.monotonic() + (0 if wanted else QUIET_SECONDS)

    def show(stage: str, share: float) -> None:
        bar.update(task, description=stage, completed=share)
        if time.monotonic() >= due:
            bar.start()

    try:
        yield show
    finally:
        if bar.live.is_started:
            bar.stop()
