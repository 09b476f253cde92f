"""Effective draws per CPU second of one Dirichlet process mixture, beside its peers.

The measure is the smallest bulk effective size of the density at the data's nine deciles, with
warm-up included. R needs bayesm (Debian's r-cran-bayesm); BNPmix is run too if R has it.
scikit-learn makes no draws, so its column is the CPU seconds that it takes to converge.

    python -m benchmarks.mixture_speed --sweeps 5000
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.mixture import BayesianGaussianMixture

import stickbreak as sb
from benchmarks.truths import TRUTHS
from stickbreak.inference import diagnostics
from stickbreak.numerics.text import text_table

HERE = Path(__file__).parent
PRIOR = sb.DPMixture(1, base=sb.NormalInverseGamma(mean=0, kappa=0.1, shape=2, rate=0.2))


def ours(x, deciles, draws):
    start = time.process_time()
    density = sb.fit(x, PRIOR, resolution=0, draws=draws, rng=0).pdf(deciles)
    seconds = time.process_time() - start
    return density.ess.min() / seconds


def peer(method, x, deciles, sweeps):
    with tempfile.TemporaryDirectory() as folder:
        data, points, output = (Path(folder) / name for name in ("data", "points", "output"))
        np.savetxt(data, x)
        np.savetxt(points, deciles)
        command = ["Rscript", HERE / "mixture_peers.R", method, str(sweeps), data, points, output]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        table = np.loadtxt(output)
    return diagnostics.ess(table[1:], 1).min() / table[0, 0]


def scikit_learn(x):
    model = BayesianGaussianMixture(
        n_components=20, weight_concentration_prior=1, max_iter=5000, random_state=0
    )
    start = time.process_time()
    model.fit(x[:, None])
    return time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sweeps", type=int, default=5000, help="of each peer; also our draws")
    parser.add_argument("--sizes", type=int, nargs="*", default=[1000, 10_000])
    options = parser.parse_args()
    has_bnpmix = not subprocess.run(
        ["Rscript", "-e", "library(BNPmix)"], capture_output=True
    ).returncode
    methods = ["ICS", "SLI"] * has_bnpmix
    samples = [("galaxies", np.loadtxt(HERE.parent / "examples/galaxies.csv", skiprows=1))]
    samples += [
        (name, TRUTHS[name].sample(n, 0)) for n in options.sizes for name in ("claw", "bimodal")
    ]
    ours(np.arange(9.0), [0.0], 100)  # compile, or load the compiled code
    rows = [
        ["data", "n", "stickbreak", *methods, *["lead"] * has_bnpmix, "bayesm", "scikit-learn, s"]
    ]
    for name, values in samples:
        x = (values - values.mean()) / values.std(ddof=1)
        deciles = np.quantile(x, np.arange(1, 10) / 10)
        speed = ours(x, deciles, options.sweeps)
        theirs = [peer(method, x, deciles, options.sweeps) for method in methods]
        lead = [f"{speed / max(theirs):.0f}×"] if theirs else []
        bayesm = f"{peer('bayesm', x, deciles, options.sweeps):.0f}" if len(x) <= 1000 else ""
        rates = [f"{rate:,.0f}" for rate in (speed, *theirs)]
        rows.append([name, f"{len(x):,}", *rates, *lead, bayesm, f"{scikit_learn(x):.2f}"])
    print(text_table(rows))


if __name__ == "__main__":
    main()
