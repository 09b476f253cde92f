"""Draw the default beside `gaussian_kde` on nine known densities.

usage: python -m benchmarks.gallery
"""

import numpy as np
from scipy import stats

import stickbreak as sb
from benchmarks import truths, unseen
from stickbreak.plots import style

SIZE = 1000
SHOWN = [
    *("gaussian", "claw", "smooth-comb", "exponential", "arcsine", "two-blocks"),
    *("cut-normal", "skew-laplace", "peak-on-slope"),
]


def panel(ax, truth):
    sample = truth.sample(SIZE, 0)
    post, kde = sb.fit(sample, rng=0), stats.gaussian_kde(sample)
    low, high = np.quantile(sample, [0.002, 0.998])
    grid = np.linspace(low - 0.08 * (high - low), high + 0.08 * (high - low), 500)
    density = post.pdf(grid)
    ax.fill_between(grid, *density.interval(), color=style.COLORS[0], alpha=0.25, linewidth=0)
    ax.plot(grid, truth.pdf(grid), color=style.INK, linewidth=0.8, linestyle="--", label="truth")
    ax.plot(grid, kde(grid), color=style.COLORS[1], linewidth=1.2, label="gaussian_kde")
    ax.plot(grid, density.mean, color=style.COLORS[0], linewidth=1.4, label="stickbreak")
    lead = truth.hellinger2(kde) / truth.hellinger2(post.predictive.pdf)
    ax.set(yticks=[], ylim=(0, 1.5 * np.quantile(truth.pdf(grid), 0.98)))
    ax.set_title(f"{truth.name}: KDE's error is {lead:.1f}× ours", fontsize=9, loc="left")
    ax.spines[["top", "right", "left"]].set_visible(False)


def main():
    figure = style.figure(10, 7)
    for ax, name in zip(figure.subplots(3, 3).flat, SHOWN, strict=True):
        panel(ax, (truths.TRUTHS | unseen.TRUTHS)[name])
    figure.axes[0].legend(frameon=False, fontsize=8, loc="upper left")
    figure.savefig("docs/images/gallery.png", dpi=100)


if __name__ == "__main__":
    main()
