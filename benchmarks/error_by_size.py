"""The default's squared Hellinger error as n grows to ten million.

usage: python -m benchmarks.error_by_size
"""

import stickbreak as sb
from benchmarks import truths, unseen

SIZES = [10**power for power in range(3, 8)]
SHOWN = ["claw", "lognormal", "gumbel", "cut-normal", "trapezoid", "peak-on-slope"]


def main():
    print(f"{'':16}", *(f"{size:>10,}" for size in SIZES))
    for name in SHOWN:
        truth = (truths.TRUTHS | unseen.TRUTHS)[name]
        fits = (sb.fit(truth.sample(size, 0), rng=0) for size in SIZES)
        errors = [truth.hellinger2(post.predictive.pdf) for post in fits]
        print(f"{name:16}", *(f"{error:10.1e}" for error in errors), flush=True)


if __name__ == "__main__":
    main()
