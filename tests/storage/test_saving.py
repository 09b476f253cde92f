import dataclasses
import inspect
import json
import pickle
import pkgutil
import zipfile
from importlib import import_module

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy import stats

import stickbreak as sb
from stickbreak.distributions.base import Distributions
from stickbreak.distributions.mixture import Mixture
from stickbreak.distributions.warps import Warp
from stickbreak.storage import saving, schema
from stickbreak.storage.saving import load, save
from tests.storage.fixtures import make

FIXTURES = sorted(make.HERE.glob("v*/*.stickbreak"))
SMALL = make.HERE / "v1" / "mixture.stickbreak"
NORMAL = stats.Normal(mu=1, sigma=2)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("saving") / "post.stickbreak"


def round_trip(value, path):
    save(value, path)
    return load(path)


def rewritten(path, edit):
    """A copy of a fixture, after `edit` has changed its JSON in place."""
    with zipfile.ZipFile(SMALL) as old, zipfile.ZipFile(path, "w") as new:
        document = json.loads(old.read("stickbreak.json"))
        edit(document)
        new.writestr("stickbreak.json", json.dumps(document))
        for name in old.namelist()[1:]:
            new.writestr(name, old.read(name))
    return path


def record(document, name):
    return next(each for each in document["objects"] if each.get("class") == name)


@pytest.mark.parametrize("kind", make.KINDS)
def test_saving_and_pickling_keep_every_answer(kind, path):
    post = make.fitted(kind)
    for copy in round_trip(post, path), pickle.loads(pickle.dumps(post)):
        assert make.answers(copy) == make.answers(post)
        assert copy._repr_html_() == post._repr_html_()


def test_a_loaded_posterior_is_the_same_fit(path):
    post = make.fitted("mixture")
    copy = round_trip(post, path)
    assert not (copy.quantile(0.5) - post.quantile(0.5)).draws.any()
    assert (copy.clusters().labels == post.clusters().labels).all()


@pytest.mark.parametrize("file", FIXTURES, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_files_of_every_version_give_the_answers_that_they_gave(file):
    recorded = json.loads((file.parent / "answers.json").read_text())[file.stem]
    answers = make.answers(load(file))
    for name, values in recorded.items():
        assert answers[name] == pytest.approx(values, rel=1e-7, abs=1e-12), name


def test_stored_classes_have_the_fields_of_the_current_version():
    recorded = json.loads((make.HERE / f"v{schema.version()}" / "fields.json").read_text())
    assert make.stored_fields() == recorded, "see 'Changing a stored class' in docs/format.md"


def test_every_prior_batch_warp_and_kernel_can_be_stored():
    parts = (sb.Prior, Distributions, Warp, sb.kernels.Kernel)
    for package in ("stickbreak.priors", "stickbreak.distributions"):
        for found in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
            for _, cls in inspect.getmembers(import_module(found.name), inspect.isclass):
                if issubclass(cls, parts) and not inspect.isabstract(cls) and cls is not Mixture:
                    assert schema.stored_name(cls), f"list {cls} in io/schema.py"


def test_an_old_file_passes_through_each_later_upgrade(path, monkeypatch):
    def as_it_once_was(document):
        fields = record(document, "Observations")["fields"]
        fields["tally"] = fields.pop("counts")

    def upgrade(document):
        fields = record(document, "Observations")["fields"]
        fields["counts"] = fields.pop("tally")

    monkeypatch.setattr(schema, "UPGRADES", [upgrade, *schema.UPGRADES])
    old = load(rewritten(path, as_it_once_was))
    assert old.data.size == 40
    assert round_trip(old, path).data.size == 40  # a new file is not upgraded again


leaves = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(st.characters())
    | arrays.arrays(st.sampled_from([bool, "i8", "f4", "f8"]), arrays.array_shapes(min_side=0))
)
values = st.recursive(
    leaves,
    lambda inner: (
        st.lists(inner)
        | st.tuples(inner, inner)
        | st.dictionaries(st.floats(allow_nan=False) | st.sampled_from(["array", "dict"]), inner)
    ),
    max_leaves=6,
)


@given(values)
@settings(derandomize=True, deadline=None, max_examples=60)
def test_plain_values_keep_their_type_and_every_digit(path, value):
    with np.printoptions(floatmode="unique"):
        assert repr(round_trip(value, path)) == repr(value)


@pytest.mark.parametrize(
    "distribution",
    [
        stats.gamma(2, scale=3),
        stats.norm,
        stats.poisson(3),
        stats.rv_discrete(values=([1, 3], [0.3, 0.7])),
        stats.rv_histogram(([1, 2], [0, 1, 4]), density=False),
        stats.Normal(),
        stats.Uniform(a=0, b=4),
        1 - 2 * NORMAL,
        stats.truncate(NORMAL, lb=0),
        stats.log(stats.exp(NORMAL)),
        stats.abs(NORMAL),
        stats.make_distribution(stats.gamma)(a=2) * 3,
        stats.Mixture([NORMAL, NORMAL + 3], weights=[0.3, 0.7]),
    ],
    ids=lambda distribution: type(distribution).__name__,
)
def test_scipy_distributions_of_both_styles(distribution, path):
    x = np.linspace(0.2, 5, 9)
    assert (round_trip(distribution, path).cdf(x) == distribution.cdf(x)).all()


class Impostor(stats.rv_continuous):
    def _cdf(self, x):
        return x


class Logistic(sb.kernels.Normal):
    pass


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        (sb.DPMixture(kernel=Logistic()), r"posterior\.fit\.prior\.kernel: Logistic"),
        (sb.DirichletProcess(1, Impostor(a=0, b=1, name="uniform")()), r"prior\.base.*Impostor"),
        (sb.DirichletProcess(1, NORMAL**3), r"prior\.base"),
        (sb.ExponentialFamily(scales=lambda j: 1 / j**2), r"prior\.scales: <lambda>"),
    ],
)
def test_code_is_refused_by_name_before_anything_is_written(prior, message, tmp_path):
    post = load(SMALL)
    post = dataclasses.replace(post, fit=dataclasses.replace(post.fit, prior=prior))
    with pytest.raises(TypeError, match=message):
        post.save(tmp_path / "post")
    assert not list(tmp_path.iterdir())


def test_damage_anywhere_is_refused_or_harmless(path):
    whole, expected = SMALL.read_bytes(), make.answers(load(SMALL))
    for place in np.linspace(0, len(whole) - 1, 150).astype(int):
        path.write_bytes(whole[:place])
        with pytest.raises(ValueError, match="damaged"):
            load(path)
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        try:
            post = load(path)
        except ValueError:
            continue
        assert make.answers(post) == expected  # the bit was in a date or an unused field


def test_other_files_are_refused(tmp_path):
    np.savez(tmp_path / "other.npz", x=[1])
    (tmp_path / "other.pickle").write_bytes(pickle.dumps(load(SMALL)))
    for file in tmp_path.iterdir():
        with pytest.raises(ValueError, match="isn't a saved posterior"):
            load(file)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda d: d.update(version=99, written_by="7.0"), r"version 99, from stickbreak 7\.0"),
        (lambda d: d.update(version=0), "damaged"),
        (lambda d: record(d, "Fit").update({"class": "pathlib.Path"}), "unknown class"),
        (lambda d: record(d, "Fit")["fields"].update(draws={"object": 99}), "damaged"),
        (
            lambda d: d["objects"].append({"scipy": ["family", "describe", [], {"dict": []}]}),
            "no dis",
        ),
    ],
)
def test_only_known_versions_and_classes_are_loaded(edit, message, path):
    with pytest.raises(ValueError, match=message):
        load(rewritten(path, edit))


def test_the_size_limit_holds_both_ways(tmp_path, monkeypatch):
    post = load(SMALL)
    monkeypatch.setattr(saving, "MAX_BYTES", 1000)
    with pytest.raises(ValueError, match="above the limit"):
        load(SMALL)
    with pytest.raises(ValueError, match="above the limit"):
        post.save(tmp_path / "post")
    assert not list(tmp_path.iterdir())
