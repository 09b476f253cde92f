"""ExponentialFamily beside the same model in NumPyro: effective draws per CPU second.

The measure is the smallest bulk effective size of the density at the nine deciles. Warm-up counts
and compiling doesn't. Ours is timed through `sb.fit`, with the reduction and the diagnostics.
NumPyro gets the sufficient statistics, the same grid, non-centred coefficients and a single
warm-up, with its default diagonal mass matrix and with a dense one.

    python benchmarks/series_numpyro.py --sizes 1000 100000
"""

import argparse
import time

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.infer import NUTS
from truths import TRUTHS

import stickbreak as sb
from stickbreak import diagnostics
from stickbreak.distributions import bases
from stickbreak.tables import text_table

jax.config.update("jax_enable_x64", True)
PRIORS = {
    "learnt": sb.ExponentialFamily(),
    "given": sb.ExponentialFamily(scales=3 * np.arange(1.0, 33) ** -1.5),
}


def ours(x, prior, deciles, draws):
    start = time.process_time()
    post = sb.fit(x, prior, draws=draws, rng=0)
    seconds = time.process_time() - start
    return post, post.pdf(deciles).ess.min() / seconds


def numpyro(x, post, deciles, dense, draws):
    """Its rate, and the largest gap between its mean density and ours, in posterior sds."""
    prior, nodes = post.prior, post.draws.inner.nodes
    design = bases.design("cosine", nodes, prior.terms)
    totals = bases.design("cosine", prior.base.cdf(x), prior.terms).sum(axis=0)
    trapezoid = np.convolve(np.diff(nodes), [0.5, 0.5])
    j = np.arange(1.0, prior.terms + 1)

    def coefficients(z):
        if prior.scales is not None:
            return np.array(prior.scales) * z
        amplitude, smoothness = 2 * jnp.exp(2 * z[0]), 0.5 + 4 * jax.scipy.special.ndtr(z[1])
        return amplitude * j ** (-smoothness - 0.5) * z[2:]

    def potential(z):
        theta = coefficients(z)
        return z @ z / 2 - totals @ theta + len(x) * jax.nn.logsumexp(design @ theta, b=trapezoid)

    kernel = NUTS(potential_fn=potential, dense_mass=dense)
    origin = jnp.zeros(prior.terms + len(post.parameters))
    state = kernel.init(jax.random.key(0), draws // 2, origin, (), {})

    def run(state):
        def step(state, _):
            return kernel.sample(state, (), {}), coefficients(state.z)

        return jax.lax.scan(step, state, length=draws // 2 + draws)[1][-draws:]

    compiled = jax.jit(run).lower(state).compile()
    start = time.process_time()
    theta = np.asarray(compiled(state))
    seconds = time.process_time() - start
    density, own = prior.densities(theta, panels=256).pdf(deciles), post.pdf(deciles)
    gap = np.max(np.abs(density.mean(axis=0) - own.mean) / own.sd)
    return diagnostics.ess(density, 1).min() / seconds, gap


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 100_000])
    parser.add_argument("--truth", choices=TRUTHS, default="bimodal")
    parser.add_argument("--draws", type=int, default=1000)
    options = parser.parse_args()
    rows = [
        ["scales", "n", "terms", "stickbreak", "default", "ratio", "dense", "ratio", "gap in sds"]
    ]
    for name, prior in PRIORS.items():
        sb.fit(TRUTHS[options.truth].sample(100, 0), prior, rng=0)
        for n in options.sizes:
            x = TRUTHS[options.truth].sample(n, 0)
            deciles = np.quantile(x, np.linspace(0.1, 0.9, 9))
            post, rate = ours(x, prior, deciles, options.draws)
            plain, _ = numpyro(x, post, deciles, False, options.draws)
            dense, gap = numpyro(x, post, deciles, True, options.draws)
            figures = [n, post.prior.terms, rate, plain, rate / plain, dense, rate / dense]
            rows.append([name, *(f"{value:,.0f}" for value in figures), f"{gap:.2f}"])
    print(text_table(rows))


if __name__ == "__main__":
    main()
