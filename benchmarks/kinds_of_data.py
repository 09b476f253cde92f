"""Coverage and cost on rounded, zero-inflated, censored and weighted data.

usage: python -m benchmarks.kinds_of_data [RUNS] [PRIOR]

Each run has 500 rows from a gamma law. A row of the table gives how often the 95% intervals for the
latent median and 90th percentile held the truth, and the fit's CPU time over that for exact data.
"""

import sys
import warnings

import numpy as np

import stickbreak as sb
from tests.recording.kinds import KINDS, run


def main(runs="400", prior_name="Auto"):
    prior = getattr(sb, prior_name)()
    print(f"{'':14}  median    90%   cost")
    for kind in KINDS:
        run(kind, prior, 0)  # compiles
        results = [
            run(kind, prior, seed) for seed in range(int(runs) // (8 if kind == "exact" else 1))
        ]
        median, upper, seconds = np.mean(results, axis=0)
        if kind == "exact":
            baseline = seconds
        print(f"{kind:14} {median:7.1%} {upper:6.1%} {seconds / baseline:5.2f}×", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", sb.ConvergenceWarning)
    main(*sys.argv[1:])
