"""The seeded splits are part of the file format, so they must stay as docs/format.md has them."""

import re

import numpy as np
import pytest

from stickbreak.distributions.lazy_tree import LazyTree
from tests import ROOT

# (a, b, seed, middle) and the split, as release 0.1.0 made it.
KNOWN = [
    ((1, 1, 0, 2), 0.5297145054178648),
    ((2, 3, 7, 5), 0.2985721348139417),
    ((0.25, 0.5, 9223372036854775807, 3), 0.6021686858593409),
    ((0.5, 40, 123456789, 562949953421312), 0.0003747790939686683),
    ((1000000.0, 3000000.0, 1, 1000), 0.2500269478265722),
    ((3, 0.125, 42, 17), 0.9999995181078858),
    ((2, 6, -1, 9), 0.25),
]


@pytest.fixture(scope="module")
def documented():
    page = (ROOT / "docs" / "format.md").read_text()
    source = next(
        code for code in re.findall("```python\n(.*?)```", page, re.S) if "split(" in code
    )
    exec(source, names := {})
    return names["split"]


@pytest.mark.parametrize(("arguments", "expected"), KNOWN)
def test_known_answers(arguments, expected, documented):
    a, b, seed, middle = arguments
    starts, masses = np.array([0, middle - 1, middle + 1]), np.array([[0.0, 1.0]])
    occupied = np.array([middle - 1, middle])
    tree = LazyTree(starts, masses, np.array([a, b], float), np.array([seed]), occupied)
    assert tree.leaves(np.array([[middle - 1]])).mass.item() == pytest.approx(expected, rel=1e-13)
    assert documented(*arguments) == pytest.approx(expected, rel=1e-13)


@pytest.mark.parametrize("strengths", [(), (0.3, 1.0, 9.0, 16.0)])
def test_blocks_are_halved_as_documented(strengths, documented):
    rng = np.random.default_rng(0)
    starts, masses = np.array([0, 1, 12, 19]), rng.dirichlet(np.ones(3), 20)
    shapes, seeds = rng.choice([0.2, 1, 3], 19), np.append(rng.integers(2**63, size=19), -1)

    def halved(mass, low, high, level, seed):
        if high - low == 1:
            return [mass]
        middle, strength = (low + high) // 2, strengths[level] if strengths else 0
        # Differences of running sums, since a shape of exactly 1 takes a path of its own.
        running = np.append(0, np.cumsum(shapes))
        a, b = strength + np.diff(running[[low, middle, high]])
        share = documented(a, b, seed, middle)
        left = halved(mass * share, low, middle, level + 1, seed)
        return left + halved(mass * (1 - share), middle, high, level + 1, seed)

    found = (
        LazyTree(starts, masses, shapes, seeds, None, strengths).leaves(np.arange(19)[None]).mass
    )
    for draw, seed in enumerate(seeds.tolist()):
        blocks = zip(masses[draw], starts[:-1].tolist(), starts[1:].tolist(), strict=True)
        expected = np.concatenate([halved(*block, 0, seed) for block in blocks])
        np.testing.assert_allclose(found[draw], expected, rtol=1e-9, atol=1e-15)
