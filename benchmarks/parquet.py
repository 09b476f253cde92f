"""From Parquet files to a posterior, beside DuckDB's own approximate quantile of the column.

    python -m benchmarks.parquet [--rows 100000000] [--repeat 10] [--prior auto]

Each job is a process of its own, timed in CPU seconds over all its threads, start-up included.
With --repeat, the same files are also listed that many times, for that many times the rows.
"""

import argparse
import sys
import tempfile

import duckdb

from benchmarks.processes import measure

FILES = 10
LOGNORMAL = "exp(sqrt(-2 * ln(1 - random())) * cos(2 * pi() * random()))"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000_000)
    parser.add_argument("--repeat", type=int, default=1)
    parser.add_argument("--prior", default="auto")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for part in range(FILES):
            rows = f"SELECT {LOGNORMAL} AS x FROM range({options.rows // FILES})"
            duckdb.execute(f"COPY ({rows}) TO '{folder}/{part}.parquet'")
        files = f"{folder}/*.parquet"
        query = f"SELECT approx_quantile(x, 0.5) FROM '{files}'"
        fit = [sys.executable, "-m", "stickbreak", "fit", "--seed=0", "--prior", options.prior]
        measure([*fit, f"{folder}/0.parquet"])  # so that compiling isn't timed
        jobs = {
            "DuckDB approx_quantile": [
                sys.executable,
                "-c",
                f"import duckdb; duckdb.sql({query!r}).fetchall()",
            ],
            "stickbreak fit": [*fit, files],
        }
        if options.repeat > 1:
            jobs[f"stickbreak fit, {options.repeat} × the rows"] = [*fit, *[files] * options.repeat]
        print(f"{options.rows:,} rows\n{'job':34} {'CPU s':>7} {'ratio':>6} {'peak MB':>8}")
        baseline = None
        for name, command in jobs.items():
            seconds, megabytes = measure(command)
            baseline = baseline or seconds
            print(f"{name:34} {seconds:7.1f} {seconds / baseline:6.2f} {megabytes:8.0f}")


if __name__ == "__main__":
    main()
