"""What it costs to start: the import, --help, and a fit of Old Faithful, compiled and not.

    python -m benchmarks.startup [--repeats 5]

Each row is the least CPU time of a fresh process, beside a baseline from the same run. The first
run, which compiles, is timed once.
"""

import argparse
import compileall
import contextlib
import sys
import tempfile
from pathlib import Path

import stickbreak
from benchmarks.processes import measure

FAITHFUL = Path(__file__).resolve().parents[1] / "examples" / "faithful.csv"


def python(*arguments):
    return [sys.executable, *arguments]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    repeats = parser.parse_args().repeats
    compileall.compile_dir(Path(stickbreak.__file__).parent, quiet=1)  # as pip does on installing
    example = python("-m", "stickbreak", "fit", FAITHFUL, "--column", "waiting", "--seed", "0")
    plotted = [*example, "--above", "85", "--plot", "waiting.png"]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):

        def least(command):
            return min(measure(command, NUMBA_CACHE_DIR=folder)[0] for _ in range(repeats))

        first_run = measure(plotted, NUMBA_CACHE_DIR=folder)[0]
        bases = {name: least(python("-c", f"import {name}")) for name in ("numpy", "scipy.stats")}
        rows = [
            ("import stickbreak", least(python("-c", "import stickbreak")), "numpy"),
            ("stickbreak --help", least(python("-m", "stickbreak", "--help")), "numpy"),
            ("fit --plot, first run", first_run, "scipy.stats"),
            ("fit --plot, compiled", least(plotted), "scipy.stats"),
            ("fit, compiled", least(example), "scipy.stats"),
        ]
    print(f"{'job':24} {'CPU s':>6}  {'baseline':19} {'CPU s':>6} {'ratio':>6}")
    for job, seconds, base in rows:
        figures = f"{bases[base]:6.3f} {seconds / bases[base]:6.1f}"
        print(f"{job:24} {seconds:6.3f}  import {base:12} {figures}")


if __name__ == "__main__":
    main()
