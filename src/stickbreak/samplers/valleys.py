"""Count the valleys of histograms."""

import numpy as np

from stickbreak.arrays import Array, Integers
from stickbreak.jit import kernel


@kernel
def count_valleys(masses: Array, widths: Array, prominence: float) -> Integers:
    """For each row of `masses`, the cells with more than `prominence` above them on each side.

    A side reaches as far as the density stays above the cell's. An equal one ends only the right
    side, so that a level floor counts once.
    """
    counts, heights = np.zeros(len(masses), np.int64), np.empty(len(widths))
    for row in range(len(masses)):
        for cell in range(len(widths)):
            heights[cell] = masses[row, cell] / widths[cell]
        for cell in range(1, len(widths) - 1):
            floor, left, right, before, after = heights[cell], 0.0, 0.0, cell - 1, cell + 1
            if heights[before] < floor or heights[after] <= floor:
                continue
            while before >= 0 and heights[before] >= floor and left <= prominence:
                left += (heights[before] - floor) * widths[before]
                before -= 1
            while after < len(widths) and heights[after] > floor and right <= prominence:
                right += (heights[after] - floor) * widths[after]
                after += 1
            counts[row] += left > prominence and right > prominence
    return counts
