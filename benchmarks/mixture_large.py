"""The default mixture's time, convergence and error as the sample grows.

The time is in CPU seconds, after the data have been sorted. R-hat and the effective size are the
worst for the density at the nine deciles. For a truth with K normal components, the last column is
the predictive's squared Hellinger error over (3K − 1)/(4n), which knowing K would give.

    python benchmarks/mixture_large.py --sizes 100000 1000000 10000000
"""

import argparse
import time

import numpy as np
from mixture_speed import scikit_learn
from truths import MARRON_WAND, TRUTHS

import stickbreak as sb
from stickbreak.distributions.average import average
from stickbreak.sampling import Sampling
from stickbreak.tables import text_table

OTHERS = ["student-3", "gamma-2", "lognormal", "beta-2-5"]  # each is given its support


def measure(truth, size, doublings):
    rng = np.random.default_rng([size, *truth.name.encode()])
    counts = rng.multinomial(size, [weight for weight, _ in truth.parts])
    blocks = [
        part.rvs(k, random_state=rng) for k, (_, part) in zip(counts, truth.parts, strict=True)
    ]
    data = sb.Observations.exact(np.concatenate(blocks))
    data = data.within(truth.parts[0][1].support() if len(truth.parts) == 1 else data.support)
    start = time.process_time()
    fit = sb.DPMixture().posterior(data, Sampling(rng, doublings=doublings))
    seconds = time.process_time() - start
    error = truth.hellinger2(lambda x: average(fit.draws).pdf(x)[0])
    ratio = error * 4 * size / (3 * len(truth.parts) - 1)
    return [
        f"{seconds:.2f}",
        f"{fit.diagnostics.rhat:.3f}",
        f"{fit.diagnostics.ess:.0f}",
        f"{fit.parameters['clusters'].mean():.1f}",
        f"{error:.1e}",
        f"{ratio:.1f}" if truth in MARRON_WAND else "",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10**5, 10**6, 10**7])
    names = [truth.name for truth in MARRON_WAND]
    parser.add_argument("--truths", nargs="+", choices=TRUTHS, default=[*names, *OTHERS])
    parser.add_argument("--doublings", type=int, default=2, help="the cap on a run's length")
    options = parser.parse_args()
    sb.fit(np.arange(9.0), sb.DPMixture(), rng=0)
    rows = [["truth", "n", "seconds", "R-hat", "ESS", "clusters", "error", "over parametric"]]
    for name in options.truths:
        rows += [
            [name, f"{n:,}", *measure(TRUTHS[name], n, options.doublings)] for n in options.sizes
        ]
    print(text_table(rows))
    seconds = [scikit_learn(TRUTHS[name].sample(10_000, 0)) for name in ("bimodal", "claw")]
    print(f"scikit-learn at n = 10,000: {seconds[0]:.1f} s (bimodal), {seconds[1]:.1f} s (claw)")


if __name__ == "__main__":
    main()
