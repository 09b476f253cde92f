"""What a contraction study costs beside its fits alone, in CPU time.

    python -m benchmarks.study_cost [--replicates 20] [--largest 1000000]

Each study is run once, and the calls of `fit` within it are timed. So the ratio counts everything
else: simulating the samples, the distances, the sieve estimators and the bands.
"""

import argparse
import time
import warnings
from unittest import mock

import numpy as np

import stickbreak as sb
from stickbreak import lab

CASES = {
    "ExponentialFamily, learnt": (sb.ExponentialFamily(), lab.smooth_truth(2)),
    "ExponentialFamily, given scales": (
        sb.ExponentialFamily(amplitude=1, smoothness=2),
        lab.smooth_truth(2),
    ),
    "Bernstein": (sb.Bernstein(), lab.smooth_truth(2)),
    "DPMixture": (sb.DPMixture(), lab.two_bumps()),
}


def seconds(prior, truth, sizes, replicates):
    """The study's CPU time, and that of its fits."""
    fits = []

    def timed_fit(*args, **options):
        start = time.process_time()
        posterior = sb.fit(*args, **options)
        fits.append(time.process_time() - start)
        return posterior

    with mock.patch("stickbreak.lab.studies.contractions.fit", timed_fit):
        start = time.process_time()
        lab.contraction(prior, truth, sizes=sizes, replicates=replicates, rng=0)
        return time.process_time() - start, sum(fits)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=20)
    parser.add_argument("--largest", type=int, default=1_000_000)
    parser.add_argument("--only", default="", help="run the priors whose name has this text")
    options = parser.parse_args()
    warnings.simplefilter("ignore", sb.ConvergenceWarning)
    sizes = np.geomspace(100, options.largest, 5).round()
    print(f"{'prior':32} study, s  fits, s  ratio")
    for name, (prior, truth) in CASES.items():
        if options.only in name:
            seconds(prior, truth, [100], 2)  # compile
            whole, fits = seconds(prior, truth, sizes, options.replicates)
            print(f"{name:32} {whole:8.1f} {fits:8.1f} {whole / fits:6.2f}", flush=True)


if __name__ == "__main__":
    main()
