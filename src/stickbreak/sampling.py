"""Run Markov chains side by side until they have converged."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Protocol, TypeAlias

import numpy as np

from stickbreak import diagnostics
from stickbreak.arrays import Array
from stickbreak.diagnostics import Diagnostics

Trace: TypeAlias = dict[str, Array]

MAX_DOUBLINGS = 6
EFFECTIVE_SHARE = 0.2  # of the draws asked for
FEWEST_JUDGED = 20  # draws a chain
QUIET_SECONDS = 1.0  # before a progress bar appears


@dataclass(frozen=True)
class Sampling:
    """What the caller asked of a sampler."""

    rng: np.random.Generator
    draws: int = 1000
    chains: int = 4
    progress: bool | None = None  # None: only on a terminal
    doublings: int = MAX_DOUBLINGS  # the cap on how often a run that hasn't converged is doubled

    def spawn(self) -> Sampling:
        """The same request with an independent stream of random numbers."""
        return replace(self, rng=self.rng.spawn(1)[0])


class Chain(Protocol):
    def advance(self, draws: int, thin: int, tune: bool) -> Trace:
        """Run draws × thin sweeps and return every thin-th state, as arrays with draws first.

        While `tune` is set the chain may adapt. A second axis may grow from call to call; the
        shorter arrays are then padded with zeros.
        """


def run_chains(
    start: Callable[[np.random.Generator], Chain],
    monitor: Callable[[Trace], Array],
    sampling: Sampling,
    *,
    warmup: int = 250,
    thin: int = 1,
    doublings: int | Callable[[Trace], int] = MAX_DOUBLINGS,
    sweeps_per_call: int = 500,
) -> tuple[Trace, Diagnostics]:
    """Draws, chain after chain, and their diagnostics.

    `monitor` gives label-free quantities, of shape (draws, quantities). Until they pass, the
    thinning doubles: the later half of the draws is thinned and kept, and as many are added.
    `doublings` caps that, and may depend on the first run's draws.
    `sweeps_per_call` should take well under a second, since Ctrl-C waits for a call to end.
    """
    length = -(-sampling.draws // sampling.chains)
    workers = min(sampling.chains, os.cpu_count() or 1)
    with ThreadPoolExecutor(workers) as pool, progress_bar(sampling.progress) as show:
        chains = list(pool.map(start, sampling.rng.spawn(sampling.chains)))

        def extend(traces: Sequence[Trace], draws: int, thin: int, tune: bool) -> list[Trace]:
            parts = [[trace] for trace in traces]
            step = max(1, sweeps_per_call // thin)
            for done in range(0, draws, step):
                show("Warming up" if tune else "Sampling", done / draws)
                jobs = [pool.submit(c.advance, min(step, draws - done), thin, tune) for c in chains]
                for part, job in zip(parts, jobs, strict=True):
                    part.append(job.result())
            return [join(part) for part in parts]

        empty: list[Trace] = [{} for _ in chains]
        extend(empty, -(-warmup // 25), 25, True)
        traces, sweeps = extend(empty, length, thin, False), warmup + length * thin
        verdict = judge(monitor(join(traces)), sampling, sweeps)
        most = doublings if isinstance(doublings, int) else doublings(join(traces))
        for _ in range(min(most, sampling.doublings)):
            if verdict.converged:
                break
            thin *= 2
            kept = length // 4
            latest = length - 1 - 2 * np.arange(kept)[::-1]
            traces = [{name: a[latest] for name, a in trace.items()} for trace in traces]
            traces = extend(traces, length - kept, thin, False)
            sweeps += (length - kept) * thin
            verdict = judge(monitor(join(traces)), sampling, sweeps)
    return {name: a[: sampling.draws] for name, a in join(traces).items()}, verdict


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
def progress_bar(wanted: bool | None) -> Iterator[Callable[[str, float], None]]:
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
