"""Held-out log score on real tables, beside BayesianGaussianMixture and R's mclust.

The score is the mean log density of a row under five-fold cross-validation; higher is better. The
peers get standardised columns, which suits them. scikit-learn is shown with 20 components and
with the best of 1 to 5 in hindsight. ± is the standard error of the difference from ours. Needs
Rscript with mclust (Debian: r-cran-mclust).

    python -m benchmarks.joint_scores --tables penguins iris wine
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.mixture import BayesianGaussianMixture
from sklearn.model_selection import KFold

import stickbreak as sb

EXAMPLES = Path(__file__).parents[1] / "examples"
TABLES = {
    "penguins": lambda: pd.read_csv(EXAMPLES / "penguins.csv").select_dtypes("number").dropna(),
    "iris": lambda: datasets.load_iris().data,
    "wine": lambda: datasets.load_wine().data,
    "faithful": lambda: pd.read_csv(EXAMPLES / "faithful.csv"),
    "cancer": lambda: datasets.load_breast_cancer().data[:, :10],
}
MCLUST = """suppressMessages(library(mclust))
fit <- densityMclust(read.table("train"), plot = FALSE, verbose = FALSE)
cat(predict(fit, read.table("test"), logarithm = TRUE))"""


def ours(train, test):
    return sb.fit(train, rng=0).predictive.logpdf(test)


def variational(components):
    model = BayesianGaussianMixture(n_components=components, max_iter=5000, random_state=0)
    return lambda train, test: model.fit(train).score_samples(test)


def mclust(train, test):
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "train"), train)
        np.savetxt(Path(folder, "test"), test)
        return np.array(
            subprocess.check_output(["Rscript", "-e", MCLUST], cwd=folder).split(), float
        )


def held_out(method, rows, seed):
    scores = np.empty(len(rows))
    for train, test in KFold(5, shuffle=True, random_state=seed).split(rows):
        mean, sd = rows[train].mean(axis=0), rows[train].std(axis=0)
        standard = (rows - mean) / sd
        scores[test] = method(standard[train], standard[test]) - np.log(sd).sum()
    return scores


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", default=list(TABLES), choices=TABLES)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print("| Table | Rows × columns | Ours | scikit-learn, 20 | scikit-learn, best | mclust |")
    print("|---" * 6 + "|")
    for name in options.tables:
        rows = np.asarray(TABLES[name](), float)
        own, wide, r = (held_out(m, rows, options.seed) for m in (ours, variational(20), mclust))
        best = max((held_out(variational(k), rows, options.seed) for k in range(1, 6)), key=np.mean)
        errors = [(s.mean(), np.std(s - own) / np.sqrt(len(s))) for s in (wide, best, r)]
        peers = " | ".join(f"{score:.3f} ± {error:.3f}" for score, error in errors)
        print(
            f"| {name} | {len(rows)} × {rows.shape[1]} | {own.mean():.3f} | {peers} |", flush=True
        )


if __name__ == "__main__":
    main()
