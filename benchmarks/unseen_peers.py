"""The default beside live peers, on densities that played no part in choosing its constants.

usage: python -m benchmarks.unseen_peers [N] [REPLICATES]

The peers from R are Debian's r-cran-mclust and r-cran-logspline. A failed fit is left out.
"""

import subprocess
import sys

import numpy as np
from scipy import stats

import stickbreak as sb
from benchmarks.unseen import TRUTHS

R_PEERS = {
    "r_density_sj": 'approx(density(x, bw = "SJ", n = 8192), xout = at, yleft = 0, yright = 0)$y',
    "mclust": "predict(mclust::densityMclust(x, plot = FALSE, verbose = FALSE), at)",
    "logspline": "logspline::dlogspline(at, logspline::logspline(x))",
}
R_PROGRAM = """suppressMessages(library(mclust)); v <- scan("stdin", quiet = TRUE)
x <- v[1:{n}]; at <- v[-(1:{n})]; invisible(capture.output(y <- {{ {peer} }})); cat(y)"""


def in_r(peer, sample):
    def pdf(at):
        program = R_PROGRAM.format(n=len(sample), peer=R_PEERS[peer])
        text = "\n".join(map(str, np.append(sample, at).tolist()))
        run = subprocess.run(["Rscript", "-e", program], input=text, capture_output=True, text=True)
        return np.array(run.stdout.split(), float) if run.returncode == 0 else np.nan * at

    return pdf


def errors(truth, n, replicate):
    sample = truth.sample(n, replicate)
    pdfs = [sb.fit(sample, rng=replicate).predictive.pdf, stats.gaussian_kde(sample)]
    return [truth.hellinger2(pdf) for pdf in (*pdfs, *(in_r(peer, sample) for peer in R_PEERS))]


def main(n=1000, replicates=3):
    names = ["scipy_kde", *R_PEERS, "oracle"]
    print(f"{'lead over':18}", *(f"{name:>12}" for name in names))
    leads = []
    for name, truth in TRUTHS.items():
        ours, *theirs = np.mean([errors(truth, n, k) for k in range(replicates)], axis=0)
        theirs = np.where(np.array(theirs) <= 2, theirs, np.nan)  # beyond 2, the fit is no density
        leads.append(np.append(theirs, np.nanmin(theirs)) / ours)
        print(f"{name:18}", *(f"{lead:12.2f}" for lead in leads[-1]), flush=True)
    overall = np.exp(np.nanmean(np.log(leads), axis=0))
    print(f"{'geometric mean':18}", *(f"{lead:12.2f}" for lead in overall))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
