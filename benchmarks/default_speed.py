"""The default's CPU time beside R's mclust (n = 10,000) and `gaussian_kde` (n = 1,000,000).

usage: python -m benchmarks.default_speed

mclust is Debian's r-cran-mclust. At a million values, both sides also answer at 512 points.
"""

import subprocess
import time

import numpy as np
from scipy import stats

import stickbreak as sb
from benchmarks.truths import TRUTHS

MCLUST = """suppressMessages(library(mclust)); x <- scan("stdin", quiet = TRUE)
cat(sum(system.time(densityMclust(x, plot = FALSE, verbose = FALSE))[1:2]))"""


def seconds(job, *arguments):
    start = time.process_time()
    job(*arguments)
    return time.process_time() - start


def mclust(x):
    text = "\n".join(map(str, x.tolist()))
    run = subprocess.run(["Rscript", "-e", MCLUST], input=text, capture_output=True, text=True)
    return float(run.stdout) if run.returncode == 0 else np.nan


def main():
    sb.fit(TRUTHS["claw"].sample(10_000, 0), rng=0).pdf(0)  # compiles
    print(f"{'':24} {'ours':>7} {'mclust':>7} {'ours':>7} {'KDE':>7}")
    table = []
    for name, truth in TRUTHS.items():
        small, large = truth.sample(10_000, 0), truth.sample(1_000_000, 0)
        grid = np.linspace(*np.quantile(large, [0.001, 0.999]), 512)
        table.append(
            [
                seconds(lambda x: sb.fit(x, rng=0), small),
                mclust(small),
                seconds(lambda x, at: sb.fit(x, rng=0).pdf(at).band(), large, grid),
                seconds(lambda x, at: stats.gaussian_kde(x)(at), large, grid),
            ]
        )
        print(f"{name:24}", *(f"{value:7.2f}" for value in table[-1]), flush=True)
    ours, theirs = np.array(table).T[::2], np.array(table).T[1::2]
    print("lead, geometric mean:", np.exp(np.nanmean(np.log(theirs / ours), axis=1)).round(1))
    print("cases at the target: ", (theirs / ours >= [[1], [3]]).sum(axis=1), "of", len(table))


if __name__ == "__main__":
    main()
