"""`stickbreak study`."""

import csv
import json

import pytest
from typer.testing import CliRunner

from stickbreak.cli.app import app

TREE = "polya-tree(depth=5, strength=holder_strength(1))"
SMALL = ["--sizes", "50,400", "--replicates", "2"]


def study(*words):
    return CliRunner().invoke(app, ["study", *map(str, words)], catch_exceptions=False).stdout


def test_a_file_gives_what_options_give_and_resumes(tmp_path):
    options = ["--prior", TREE, "--truth", "smooth_truth(1)", *SMALL, "--draws", 50]
    first = json.loads(study(*options, "--out", tmp_path / "out", "--json"))
    plan = tmp_path / "plan.toml"
    plan.write_text(
        f'prior = "{TREE}"\ntruth = "smooth_truth(1)"\nsizes = [50, 400]\nreplicates = 2\n'
        'draws = 50\nout = "out"\n'
    )
    # No seed is given: the unfinished study's own is taken up.
    more = json.loads(
        study(plan, "--sizes", "50,400,1e3", "--json", "--report", tmp_path / "r.html")
    )
    assert more["rows"][:2] == first["rows"]
    assert more["theory"]["exponent"] == pytest.approx(1 / 3)
    with (tmp_path / "out/table.csv").open() as file:
        assert [float(row["radius"]) for row in csv.DictReader(file)] == [
            r["radius"] for r in more["rows"]
        ]
    assert (tmp_path / "out/plot.png").read_bytes().startswith(b"\x89PNG")
    assert f"--seed {first['seed']}" in (tmp_path / "r.html").read_text()


def test_the_other_kinds_of_study():
    assert "stalled" in study("--prior", "diaconis-freedman", "--sizes", "300,3000", "--seed", 0)
    merged = study("--prior", TREE, "--against", "polya-tree", "--truth", "beta(2, 3)", *SMALL)
    assert "distance between the two posteriors" in merged


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("prior: auto", "is not TOML"),
        ('priors = "auto"', "not one of prior, truth"),
        ('prior = "auto"\nreplicates = "5"', "give a whole number"),
        ('truth = "norm()"', "Say which prior"),
        ('prior = "auto"\ntruth = "normal"', "not a distribution"),
        ('prior = "auto"\nsizes = "10 20"', "write it as"),
        ('prior = "diaconis-freedman"\ndraws = 5', "no meaning"),
    ],
)
def test_bad_settings_are_named(tmp_path, text, message):
    (tmp_path / "plan.toml").write_text(text)
    with pytest.raises(ValueError, match=message):
        study(tmp_path / "plan.toml")
