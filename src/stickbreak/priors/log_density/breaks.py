"""Where a fitted log density most wants a kink or a jump."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from stickbreak.priors.log_density.design import Design
from stickbreak.priors.log_density.shapes import Shape
from stickbreak.priors.log_density.smoothing import Approximation

WORTH_TRYING = {False: 2.5, True: 5.0}  # the score statistic of a kink, and of a jump


def proposals(design: Design, fit: Approximation) -> Iterator[Shape]:
    """The shape with the best new kink, the best new jump, or jumps around an empty stretch."""
    shape, sample, likelihood = design.shape, design.sample, design.likelihood
    for gap in sample.gaps[:3].tolist():
        yield replace(shape, breaks=shape.breaks | {(gap, True), (gap + 1, True)})
    if not len(sample.places):
        return
    places, points = design.on_axis(sample.places), design.on_axis(sample.points)
    nodes = design.axis(design.nodes)[0]
    widths = np.repeat(np.diff(design.axis(design.cuts)[0]), 2) / 2
    shares = likelihood.evaluate(fit.mode)[1]
    residuals, weights = likelihood.residuals(shares), sample.size * shares
    known = (likelihood.features - shares @ likelihood.features) @ fit.axes
    beyond_nodes, beyond_points = nodes[:, None] - places, points[:, None] - places
    for jump in (False, True):
        if jump:
            at_nodes = np.clip(0.5 + np.nan_to_num(beyond_nodes / widths[:, None]), 0, 1)
            at_points = beyond_points > 0
        else:
            at_nodes, at_points = abs(beyond_nodes), abs(beyond_points)
        score = sample.point_counts @ at_points + residuals @ at_nodes
        at_nodes = at_nodes - shares @ at_nodes
        # What the model's own terms can already express doesn't count.
        overlap = (known.T * weights) @ at_nodes
        variance = weights @ at_nodes**2
        fresh = variance - (1 / fit.precisions[fit.amplitude]) @ overlap**2
        score -= (fit.means[fit.amplitude] - np.linalg.solve(fit.axes, fit.mode)) @ overlap
        statistic = np.nan_to_num(score**2 / np.maximum(fresh, 1e-6 * variance), posinf=0)
        if statistic[place := int(statistic.argmax())] > WORTH_TRYING[jump]:
            broken = replace(shape, breaks=shape.breaks | {(place, jump)})
            yield broken
            if not jump and not shape.breaks:
                yield replace(broken, axis="linear", shift=0, curved=False)
