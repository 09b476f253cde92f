"""Rough groups for a chain to start from."""

import numpy as np

from stickbreak.numerics.arrays import Array, Integers


def k_means(
    rows: Array, groups: int, diagonal: bool, rng: np.random.Generator
) -> tuple[Integers, Array]:
    """Labels, and the covariance within them, from k-means in a metric that it learns.

    This is classification EM with one covariance for all clusters, so that correlated columns, or
    columns of pure noise, do not hide the direction in which the groups differ.
    """
    n, d = rows.shape
    products = rows.T @ rows
    ridge = np.diag(1e-6 + 1e-12 * np.diag(products))
    # A few columns that show groups would be drowned by many that don't, so they get more say.
    units = _unexplained(rows) ** 2 if diagonal else np.ones(d)
    centres, within = units * _spread_out(rows / units, groups, rng), np.diag(units**2)
    for step in range(30):
        directions = np.linalg.solve(within, centres.T)
        labels = np.argmax(rows @ directions - np.sum(centres.T * directions, axis=0) / 2, axis=1)
        sizes = np.bincount(labels)
        members = labels == np.flatnonzero(sizes)[:, None]
        sums = members @ rows
        centres = sums / sizes[sizes > 0, None]
        if step >= 5:
            scatter = products - sums.T @ centres
            within = (scatter + d * np.diag(np.abs(np.diag(scatter))) / n + ridge) / n
            within = np.diag(np.diag(within)) if diagonal else within
    return np.argmax(members, axis=0), within


def _spread_out(rows: Array, groups: int, rng: np.random.Generator) -> Array:
    """k-means++ seeds: each is a row, chosen by its squared distance from the earlier ones."""
    centres = [rows[rng.integers(len(rows))]]
    distances = np.full(len(rows), np.inf)
    for _ in range(groups - 1):
        distances = np.minimum(distances, np.sum((rows - centres[-1]) ** 2, axis=1))
        if not distances.any():
            break
        centres.append(rows[rng.choice(len(rows), p=distances / distances.sum())])
    return np.array(centres)


def _unexplained(rows: Array) -> Array:
    """The share of each column's variance that its best cut in two leaves: 0.36 for a normal."""
    n = len(rows)
    centred = np.sort(rows - rows.mean(axis=0), axis=0)
    left = np.arange(1, n)[:, None]
    between = np.max(centred.cumsum(axis=0)[:-1] ** 2 / left / (n - left), axis=0, initial=0)
    return np.asarray(np.maximum(1 - between / (centred.var(axis=0) + 1e-300), 0.05))
