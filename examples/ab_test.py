"""An A/B test of revenue per visitor: a million rows a side, 90% zeros, and a lognormal tail.

The data are simulated. B converts 2% more visitors, and its large orders are a little larger.

    python examples/ab_test.py [--rows 1000000] [--plot ab.png]
"""

import argparse

import numpy as np

import stickbreak as sb

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--rows", type=int, default=1_000_000, help="visitors on each side")
parser.add_argument("--plot", help="write the shift function to this picture")
arguments = parser.parse_args()

rng = np.random.default_rng(0)


def revenue(conversion, spread):
    buys = rng.random(arguments.rows) < conversion
    return buys * rng.lognormal(3, spread, arguments.rows)


samples = {"A": revenue(0.100, 1.00), "B": revenue(0.102, 1.02)}
groups = sb.fit_groups(samples, prior=sb.DirichletProcess(), support=(0, None), rng=0)

questions = {
    "revenue per visitor": "mean",
    "share who buy": lambda post: post.sf(0),
    "revenue per buyer": lambda post: post.expect() / post.sf(0),
    "99th percentile": 0.99,
}
for name, functional in questions.items():
    contrast = groups.contrast("A", "B", functional)
    lift = contrast.ratio - 1
    low, high = lift.interval()
    print(
        f"{name:20} B lifts it by {lift.median:+.1%} (95% interval {low:+.1%} to {high:+.1%}); "
        f"chance that B is higher {contrast.prob_larger:.3f}"
    )
print()
print(sb.two_sample_test(samples["A"], samples["B"]))

if arguments.plot:
    ax = groups.plot_shift("A", "B", np.linspace(0.89, 0.995, 60))
    ax.figure.savefig(arguments.plot)
