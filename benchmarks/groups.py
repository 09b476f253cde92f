"""A/A tests: how often the 95% interval for a difference in means holds zero.

Both sides are 90% zeros with a lognormal tail, and both are fitted with the same seed. The last
columns are the two-sample test's false alarms in every fourth run: a Bayes factor above 20, and
any region.

    python -m benchmarks.groups --sizes 2000 50000 --runs 1000
"""

import argparse

import numpy as np

import stickbreak as sb


def one_run(n, seed):
    rng = np.random.default_rng([n, seed])
    a, b = (rng.random((2, n)) < 0.1) * rng.lognormal(size=(2, n))
    first, second = (sb.fit(x, sb.DirichletProcess(), support=(0, None), rng=0) for x in (a, b))
    low, high = (second.expect() - first.expect()).interval()
    if seed % 4:
        return low <= 0 <= high, np.nan, np.nan
    test = sb.two_sample_test(a, b)
    return low <= 0 <= high, test.bayes_factor > 20, bool(test.regions)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[2000, 50_000])
    parser.add_argument("--runs", type=int, default=1000)
    arguments = parser.parse_args()
    print(f"{'n a side':>10}{'holds zero':>12}{'factor > 20':>13}{'a region':>10}")
    for n in arguments.sizes:
        held, alarms, regions = np.nanmean([one_run(n, k) for k in range(arguments.runs)], axis=0)
        print(f"{n:10,}{held:12.1%}{alarms:13.1%}{regions:10.1%}")
