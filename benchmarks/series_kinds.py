"""What rounding and censoring cost the series priors: CPU seconds of `sb.fit`.

python -m benchmarks.series_kinds --size 10000
"""

import argparse
import time

import numpy as np

import stickbreak as sb
from stickbreak.numerics.text import text_table


def samples(n):
    rng = np.random.default_rng(0)
    x, end = 10 * rng.weibull(1.5, n), rng.exponential(16, n)
    visits = np.cumsum([np.zeros(n), *rng.uniform(0, 10, (2, n)), np.full(n, np.inf)], axis=0)
    after = np.sum(visits < x, axis=0)
    return {
        "exact": x,
        "rounded to 0.1": np.round(x, 1),
        "rounded to 1": np.round(x),
        "right-censored": sb.Observations.censored(np.minimum(x, end), right=x > end),
        "interval-censored": sb.Observations.intervals(
            visits[after - 1, range(n)], visits[after, range(n)]
        ),
    }


def seconds(data, prior):
    start = time.process_time()
    sb.fit(data, prior, support=(0, None), rng=0)
    return time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=10_000)
    kinds = samples(parser.parse_args().size)
    rows = [["", *kinds]]
    for prior in sb.ExponentialFamily(), sb.Bernstein():
        seconds(kinds["exact"], prior)  # compiles
        rows.append([repr(prior), *(f"{seconds(data, prior):.2f}" for data in kinds.values())])
    print(text_table(rows))


if __name__ == "__main__":
    main()
