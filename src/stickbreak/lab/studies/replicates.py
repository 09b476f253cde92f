"""Run an experiment many times at each sample size: on any executor, and resumably."""

import json
import numbers
import os
from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures import Executor, as_completed
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from stickbreak.data.validation import check_whole
from stickbreak.distributions.scipy_adapter import Job
from stickbreak.inference.chains import progress_bar
from stickbreak.lab.studies.study import Study
from stickbreak.numerics.arrays import Seed

Measures: TypeAlias = dict[str, float]
Experiment: TypeAlias = Callable[[np.random.Generator], Measures]
Key: TypeAlias = tuple[int, int]  # sample size, replicate
Location: TypeAlias = str | os.PathLike[str]

MAX_REPLICATES = 100_000
FORMAT = "stickbreak study 1"


def run_study(
    title: str,
    distance: str,
    settings: str,
    experiments: Mapping[int, Experiment],
    replicates: int,
    rng: Seed,
    executor: Executor | None,
    checkpoint: Location | None,
    progress: bool | None,
) -> Study:
    """Run the experiment of each size. The title and the `settings` identify a checkpoint.

    A replicate's random numbers depend only on the seed, its size and its number. So the order of
    work doesn't matter, and a checkpoint also serves a study with more sizes or replicates.
    """
    check_whole(replicates, "replicates", 2, MAX_REPLICATES)
    journal = None if checkpoint is None else Journal(Path(checkpoint))
    seed = _seed(journal.seed() if journal and rng is None else rng)
    keys = [(size, number) for size in experiments for number in range(replicates)]
    header = {"format": FORMAT, "seed": seed, "settings": f"{title}, {settings}"}
    done = journal.resume(header) if journal else {}
    if journal and (reused := done.keys() & set(keys)):
        first = min(reused)
        journal.verify(done[first], _run(experiments[first[0]], seed, first))
    waiting = [key for key in keys if key not in done]
    results = closing(_results(experiments, seed, waiting, executor))
    with progress_bar(progress) as show, results as finished:
        for count, (key, measures) in enumerate(finished, len(keys) - len(waiting) + 1):
            done[key] = measures
            if journal:
                journal.record(key, measures)
            show(f"Replicate {count:,} of {len(keys):,}", count / len(keys))
    shape = (len(experiments), replicates)
    table = {name: np.reshape([done[k][name] for k in keys], shape) for name in done[keys[0]]}
    return Study(title, distance, np.array(list(experiments)), table, seed)


def _seed(rng: Seed) -> int:
    generator = np.random.default_rng(rng)
    return int(rng if isinstance(rng, numbers.Integral) else generator.integers(2**53))


def _run(experiment: Experiment, seed: int, key: Key) -> Measures:
    measures = experiment(np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key)))
    return {name: float(value) for name, value in measures.items()}


def _results(
    experiments: Mapping[int, Experiment], seed: int, keys: list[Key], executor: Executor | None
) -> Generator[tuple[Key, Measures], None, None]:
    work = {key: Job(partial(_run, experiments[key[0]], seed, key)) for key in keys}
    if executor is None:
        yield from ((key, job()) for key, job in work.items())
        return
    jobs = {executor.submit(job): key for key, job in work.items()}
    try:
        yield from ((jobs[job], job.result()) for job in as_completed(jobs))
    finally:
        for job in jobs:
            job.cancel()


@dataclass(frozen=True)
class Journal:
    """A JSON Lines file: the study's settings, then one line for each finished replicate."""

    path: Path

    def seed(self) -> int | None:
        header = next(self._lines(), None)
        return None if header is None else int(header["seed"])

    def resume(self, header: dict[str, Any]) -> dict[Key, Measures]:
        """The finished replicates. A new file is begun if there is none."""
        lines = list(self._lines())
        if not lines:
            self._append(json.dumps(header))
        elif lines[0] != header:
            raise ValueError(
                f"The checkpoint {self.path} belongs to another study ({lines[0]['settings']}; "
                f"seed {lines[0]['seed']}). Use those settings, or another file."
            )
        return {(line["n"], line["replicate"]): line["measures"] for line in lines[1:]}

    def verify(self, stored: Measures, repeated: Measures) -> None:
        """Settings that hold functions can't be compared as text, so one replicate is run again."""
        same = stored.keys() == repeated.keys() and np.allclose(
            list(stored.values()), list(repeated.values()), rtol=1e-6, atol=0, equal_nan=True
        )
        if not same:
            raise ValueError(
                f"A replicate in the checkpoint {self.path} doesn't repeat: the prior, the truth "
                "or the software has changed. Use another file."
            )

    def record(self, key: Key, measures: Measures) -> None:
        # The line break comes first, so that a line torn by a crash never swallows the next.
        self._append("\n" + json.dumps({"n": key[0], "replicate": key[1], "measures": measures}))

    def _append(self, text: str) -> None:
        try:
            with self.path.open("a", encoding="utf-8") as file:
                file.write(text)
        except OSError as error:
            raise ValueError(f"Can't write the checkpoint {self.path}: {error.strerror}.") from None

    def _lines(self) -> Iterator[dict[str, Any]]:
        if not self.path.is_file() or not self.path.stat().st_size:
            return
        with self.path.open("rb") as file:
            header = _parse(file.readline(100_000))
            if header.get("format") != FORMAT or header.keys() != {"format", "seed", "settings"}:
                raise ValueError(f"{self.path} is not a study's checkpoint; name a new file.")
            yield header
            records = map(_parse, file)
            yield from (line for line in records if line.keys() == {"n", "replicate", "measures"})


def _parse(line: bytes) -> dict[str, Any]:
    try:
        parsed = json.loads(line)
    except ValueError:
        return {}
    return parsed if isinstance(parsed, dict) else {}
