"""Densities and distribution functions of many normal mixtures."""

from stickbreak.numerics.arrays import Array
from stickbreak.numerics.elementary import exp, normal_tail
from stickbreak.numerics.jit import kernel

UNDERFLOW = -700.0
ROOT_2PI = 2.5066282746310002


@kernel
def add_normals(
    weights: Array, means: Array, sds: Array, x: Array, side: float, out: Array
) -> None:
    """Add the mixtures' pdf (`side` 0), cdf (1) or sf (−1) at x, (1 or draws, points), to `out`."""
    for draw in range(len(weights)):
        points, total = x[draw if len(x) > 1 else 0], out[draw]
        for k in range(weights.shape[1]):
            weight, mean = weights[draw, k], means[draw, k]
            if weight == 0:
                continue
            precision = 1 / sds[draw, k]
            if side == 0:
                for i in range(len(points)):
                    z = (points[i] - mean) * precision
                    height = exp(-z * z / 2, UNDERFLOW) * (weight * precision / ROOT_2PI)
                    total[i] += height if -z * z / 2 > UNDERFLOW else 0.0
            else:
                for i in range(len(points)):
                    z = (points[i] - mean) * precision * side
                    tail = normal_tail(z, UNDERFLOW) if -z * z / 2 > UNDERFLOW else 0.0
                    total[i] += weight * (tail if z < 0 else 1 - tail)
