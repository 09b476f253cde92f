"""Five touching clusters: our labels and CPU time beside scikit-learn's BayesianGaussianMixture.

Our time is for the whole posterior and its labels, with compiled code cached. scikit-learn has 20
components and runs to convergence, or until it has used --patience times our time, in which case
its time is a lower bound. ARI is the adjusted Rand index with the true labels.

    python -m benchmarks.joint_clusters --rows 10000 100000 --columns 2 10 30 --shapes round tilted
"""

import argparse
import itertools
import time
import warnings

import numpy as np
from scipy import stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import BayesianGaussianMixture

import stickbreak as sb


def touching(n, d, shape, rng):
    """Rows, true labels, and the labels that the true parameters give.

    "round" clusters are equal unit normals. "tilted" ones differ in weight and covariance. The
    closest centres are 4 apart.
    """
    centres = rng.normal(size=(5, d))
    if d == 2:
        angles = 2 * np.pi * np.arange(5) / 5
        centres = np.column_stack([np.cos(angles), np.sin(angles)]) + 0.1 * centres
    centres *= 4 / min(np.linalg.norm(a - b) for a, b in itertools.combinations(centres, 2))
    weights, roots = np.full(5, 0.2), np.tile(np.eye(d), (5, 1, 1))
    if shape == "tilted":
        weights = np.array([0.35, 0.25, 0.2, 0.15, 0.05])
        roots = stats.ortho_group.rvs(d, 5, rng) * np.exp(rng.uniform(-0.4, 0.4, (5, 1, d)))
    labels = rng.choice(5, n, p=weights)
    rows, scores = rng.normal(size=(n, d)), []
    for k in range(5):
        rows[labels == k] = centres[k] + rows[labels == k] @ roots[k].T
    for weight, centre, root in zip(weights, centres, roots, strict=True):
        scores.append(
            np.log(weight) + stats.multivariate_normal(centre, root @ root.T).logpdf(rows)
        )
    return rows, labels, np.argmax(scores, axis=0)


def variational(rows, seconds, seed):
    """Labels, CPU time, and whether it converged. Warm starts break up one long run."""
    model = BayesianGaussianMixture(
        n_components=20, max_iter=25, warm_start=True, random_state=seed
    )
    start = time.process_time()
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        while True:
            labels = model.fit_predict(rows)
            used = time.process_time() - start
            if model.converged_ or used > seconds:
                return labels, used, model.converged_


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000])
    parser.add_argument("--columns", type=int, nargs="+", default=[2, 10, 30])
    parser.add_argument("--shapes", nargs="+", default=["round"], choices=["round", "tilted"])
    parser.add_argument("--patience", type=float, default=np.inf)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    sb.fit(np.random.default_rng(0).normal(size=(100, 2)), rng=0).clusters().labels  # noqa: B018

    print(
        "| Shape | Rows | Columns | Best ARI | Ours | Theirs | Our s | Their s | Ratio | Sampler |"
    )
    print("|---" * 10 + "|")
    for n, d, shape in itertools.product(options.rows, options.columns, options.shapes):
        rows, truth, oracle = touching(n, d, shape, np.random.default_rng([options.seed, d]))
        start = time.process_time()
        post = sb.fit(rows, rng=options.seed)
        labels, ours = post.clusters().labels, time.process_time() - start
        peer, theirs, converged = variational(rows, options.patience * ours, options.seed)
        scores = [f"{adjusted_rand_score(truth, found):.3f}" for found in (oracle, labels, peer)]
        above, below = ("", "") if converged else ("> ", "< ")
        times = [f"{ours:.1f}", f"{above}{theirs:.1f}", f"{below}{ours / theirs:.2f}"]
        cells = [shape, f"{n:,}", str(d), *scores, *times, str(post.diagnostics)]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
