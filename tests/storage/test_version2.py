"""Parts of version 2 that its fixtures lack, in the JSON that release 0.1.0 wrote for them."""

import json
import zipfile

import numpy as np
import pytest
from scipy import stats

import stickbreak as sb
from tests.storage.fixtures import make

NORMAL = stats.Normal(mu=1, sigma=2)


def recipe(kind, name, parts=(), **keywords):
    return {"scipy": [kind, name, list(parts), {"dict": list(keywords.items())}]}


@pytest.mark.parametrize(
    ("name", "keywords", "expected"),
    [
        ("truncate", {"lb": 0, "ub": {"float": "inf"}}, stats.truncate(NORMAL, lb=0)),
        ("affine", {"loc": 1.0, "scale": -2.0}, 1 - 2 * NORMAL),
        ("abs", {}, stats.abs(NORMAL)),
        ("exp", {}, stats.exp(NORMAL)),
    ],
)
def test_derived_scipy_distributions(name, keywords, expected, tmp_path):
    source, path = make.HERE / "v2" / "process.stickbreak", tmp_path / "post"
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(path, "w") as new:
        document = json.loads(old.read("stickbreak.json"))
        objects = document["objects"]
        # Objects refer only to earlier ones, so the new prior and its holders go at the end.
        fit = next(each for each in objects if each.get("class") == "Fit")
        posterior, end = objects[-1], len(objects)
        prior = {"concentration": 2, "base": {"object": end + 1}}
        objects += [
            recipe("class", "Normal", mu=1, sigma=2),
            recipe("derived", name, [{"object": end}], **keywords),
            {"class": "DirichletProcess", "fields": prior},
            {"class": "Fit", "fields": fit["fields"] | {"prior": {"object": end + 2}}},
            {"class": "Posterior", "fields": posterior["fields"] | {"fit": {"object": end + 3}}},
        ]
        new.writestr("stickbreak.json", json.dumps(document | {"root": {"object": end + 4}}))
        for member in old.namelist()[1:]:
            new.writestr(member, old.read(member))
    x = np.linspace(0.2, 5, 9)
    assert (sb.load(path).prior.base.cdf(x) == expected.cdf(x)).all()


def test_an_old_posterior_can_still_be_updated_clustered_scored_and_plotted():
    process, mixture = (
        sb.load(make.HERE / "v2" / f"{kind}.stickbreak") for kind in ("process", "mixture")
    )
    assert process.update([2.5]).data.size == 41
    assert len(mixture.clusters().labels) == len(mixture.loo().pointwise) == 40
    assert mixture.plot().lines


def test_heaps_beside_a_point_mass_give_the_answers_that_they_gave():
    post = sb.load(make.HERE / "heaps-v2.stickbreak")
    assert post.cdf([0, 2, 3.3]).mean == pytest.approx([0.23479041, 0.28627634, 0.30997812])
    assert post.pdf(3).mean == pytest.approx(0.028343698030700935)
    assert post.expect().mean == pytest.approx(11.375291080432625)
