"""Public calls have docstrings, and no `Any` in their signatures."""

import inspect
import re

import pytest

import stickbreak as sb
from stickbreak import comparison, groups, two_sample
from stickbreak.data.units import TimeUnit
from stickbreak.plots.posterior import overlay
from stickbreak.posterior import clusters, loo, peaks, summary

PUBLIC = [
    sb.fit,
    sb.fit_groups,
    sb.compare,
    sb.two_sample_test,
    sb.testing.check_prior,
    overlay,
    sb.Observations,
    sb.Posterior,
    sb.Estimate,
    sb.sklearn.DensityEstimator,
    sb.sklearn.Clusterer,
    TimeUnit,
    clusters.Clusters,
    comparison.Comparison,
    groups.Contrast,
    groups.Groups,
    loo.LooScore,
    peaks.Region,
    summary.Summary,
    two_sample.TwoSampleTest,
]


def calls(public):
    """A function, or a class's own public methods and properties."""
    if not inspect.isclass(public):
        return [public]
    members = [member for name, member in vars(public).items() if not name.startswith("_")]
    inner = [
        getattr(member, "fget", None) or getattr(member, "func", None) or inspect.unwrap(member)
        for member in members
    ]
    return [function for function in inner if inspect.isfunction(function)]


@pytest.mark.parametrize("public", PUBLIC, ids=lambda public: public.__name__)
def test_public_calls_are_typed_and_documented(public):
    assert public.__doc__
    assert calls(public)
    for function in calls(public):
        signature = inspect.signature(function)
        assert signature.return_annotation is not signature.empty, function.__name__
        assert not re.search(r"\bAny\b", str(signature)), function.__name__
        assert function.__doc__, function.__name__
