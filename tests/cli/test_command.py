"""The command gives the library's answers, and fails as a command should."""

import json
import os
import re
import signal
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stickbreak as sb
from stickbreak.cli.output import print_json
from stickbreak.cli.priors import parse_prior
from stickbreak.data import histogram
from tests import ROOT

EXAMPLES = ROOT / "examples"
WAITING = [EXAMPLES / "faithful.csv", "--column", "waiting"]
PENGUINS = [EXAMPLES / "penguins.csv", "--column", "body_mass_g", "--missing", "omit"]
QUICK = ["--prior", "dirichlet-process", "--draws", 200]
INF = np.inf


def record(estimate, level=0.95):
    low, high = estimate.interval(level)
    numbers = {"estimate": estimate.median, "low": low, "high": high, "mean": estimate.mean}
    return numbers | {"beyond_data": False, "text": estimate.texts(level)[0]}


def test_fit_gives_the_librarys_answers(result):
    questions = ["--quantile", 0.9, "--above", 80, "--at-most", 60, "--level", 0.8, "--latent"]
    model = ["--prior", "polya-tree(depth=6)", "--support", 0, "inf", "--resolution", 2]
    printed = result("fit", *WAITING, *questions, *model, "--draws", 100, "--seed", 3)
    waiting = pd.read_csv(WAITING[0])["waiting"]
    options = {"support": (0, None), "resolution": 2, "draws": 100, "rng": 3}
    post = sb.fit(waiting, sb.PolyaTree(depth=6), **options).latent
    assert printed["answers"] == {
        "quantile 0.9": record(post.quantile(0.9), 0.8),
        "chance above 80": record(post.sf(80), 0.8),
        "chance of at most 60": record(post.cdf(60), 0.8),
    }
    assert printed["data"] == {"rows_read": 272, "left_out": {}, "notes": []}


def test_a_drawn_seed_reproduces_the_run(run):
    _, output, _ = run("fit", *WAITING, *QUICK)
    seed = re.search(r"Seed: (\d+)", output)[1]
    assert "272 rows read, 0 left out." in output
    assert run("fit", *WAITING, *QUICK, "--seed", seed)[1] == output
    assert run("fit", *WAITING, *QUICK)[1] != output


BAD = [
    ("x\n1\n2\n", ["--quantile", 99], "--quantile is 99"),
    ("x\n1\n2\n", ["--prior", "kde"], "no prior 'kde'"),
    ("x\n1\n2\n", ["--prior", "dp-mixture(discount=2)"], "discount"),
    ("x\n1\n2\n", ["--prior", "polya-tree(base=print(1))"], "not a distribution"),
    ("x\n1\n2\n", ["--prior", "polya-tree(base=gamma())"], "make gamma.*'a'"),
    ("x\n1\n2\n", ["--encoding", "hex"], "unknown"),
    ("x\n1\n2\n", ["--support", 1.5, 3], "outside the support"),
    ("x\n1\n2\n", ["--save", "./a.csv"], "over the input"),
    ("x\n1\n2\n", ["--report", "b.png", "--plot", "b.png"], "same file name"),
    ("x\n1\n2\n", ["--plot", "no/b.png"], "no folder"),
    ("x,w\n1.1,1\n2.3,1\n4.7,1e6\n", ["--weights", "w", "--prior", "tail-free"], "--prior Dirich"),
    ("x,y\n1,2\n", [], "--column"),
    ("x\n1\n<0.5\n", [], "row 3.*--inequalities"),
    ("x,d\n1,1\n\n2,2\n", ["--event", "d"], "row 4.*--event-value"),
    ("x,n\n1,0\n2,0\n", ["--counts", "n"], "counts are all zero"),
    ("x,w\n1,1\n\n2,-1\n", ["--weights", "w"], "row 4.*not negative"),
    ("x\n1\n2\n", ["--above", "nan"], "--above is 'nan'; give a number"),
    ("x\n2024-03-01\n2024-05-02\n", ["--above", 2024], "--above is '2024'; give a date"),
    ("a,b\n1,2\n4,3\n", ["--lower", "a", "--upper", "b"], "row 3.*above"),
    ("g,x\na,1\na,2\n", ["--by", "g", "--reference", "b"], "not among the groups"),
]


@pytest.mark.parametrize(("text", "options", "message"), BAD)
def test_bad_input_gets_one_message_and_writes_nothing(run, text, options, message):
    Path("a.csv").write_text(text)
    status, output, messages = run("fit", "a.csv", *options)
    assert (status, output) == (1, "")
    assert re.fullmatch(f"Error: .*{message}.*\n", messages)
    assert os.listdir() == ["a.csv"]
    assert Path("a.csv").read_text() == text


def test_the_chance_of_one_value(result):
    printed = result("fit", *WAITING, *QUICK, "--equal", 78, "--seed", 0)
    post = sb.fit(pd.read_csv(WAITING[0])["waiting"], sb.DirichletProcess(), draws=200, rng=0)
    assert printed["answers"] == {"chance of exactly 78": record(post.pmf(78))}


def test_less_than_is_strict(result):
    x = np.random.default_rng(1).lognormal(-0.4, 0.8, 300).round(1)
    Path("a.csv").write_text("c\n" + "\n".join("ND<0.5" if v < 0.5 else str(v) for v in x))
    words = ["--inequalities", "--at-most", 0.49, "--prior", "polya-tree", "--seed", 0]
    answer = result("fit", "a.csv", *words)["answers"]["chance of at most 0.49"]
    assert answer["estimate"] == pytest.approx(np.mean(x < 0.5), abs=0.03)


def test_questions_about_durations(result):
    waits = pd.to_timedelta(np.arange(30, 150), "s")
    pd.DataFrame({"wait": waits}).to_parquet("a.parquet")
    words = ["fit", "a.parquet", *QUICK, "--unit", "min", "--seed", 0]
    post = sb.fit(waits, sb.DirichletProcess(), unit="min", draws=200, rng=0)
    for point in ("1.5", "90s", "0:01:30"):
        printed = result(*words, "--above", point)
        assert printed["answers"] == {"chance above 1.5 min": record(post.sf(1.5))}
    assert printed["summary"]["median"] == record(post.quantile(0.5)) | {"unit": "minutes"}


def test_questions_about_dates(run, result):
    days = pd.date_range("2024-03-01", periods=61)
    pd.DataFrame({"g": ["a", "b"] * 30 + ["a"], "day": days}).to_csv("a.csv", index=False)
    words = ["a.csv", *QUICK, "--support", "2024-01-01", "inf", "--seed", 0]
    printed = result("fit", *words, "--at-most", "2024-03-31", "--save", "a.sb")
    (chance,) = printed["answers"].values()
    assert chance["low"] < 0.5 < chance["high"]
    assert result("query", "a.sb", "--at-most", "2024-03-31")["answers"] == printed["answers"]
    dates = printed["summary"]["median"]["dates"]
    assert "2024-03-01" < dates["low"] < "2024-03-31" < dates["high"] < "2024-05-01"
    assert re.search(r"\nb +30 +2024-0[34]-\d\d .* -?[\d.]+ d ", run("fit", *words, "--by", "g")[1])


def test_a_repeated_option_is_not_dropped(run):
    status, _, messages = run("fit", *WAITING, "--column=eruptions")
    assert status == 2
    assert "--column is given more than once" in messages


def test_by_twice_groups_by_both(result):
    rows = (f"{k % 2},{'q' if k % 3 else 'p'},{k}\n" for k in range(24))
    Path("a.csv").write_text("a,b,x\n" + "".join(rows))
    groups = result("fit", "a.csv", "--by", "a", "--by", "b", *QUICK)["groups"]
    sizes = {label: group["size"] for label, group in groups.items()}
    assert sizes == {"0, p": 4, "0, q": 8, "1, p": 4, "1, q": 8}


def test_numpys_warnings_are_not_shown_and_others_stay_text(run, monkeypatch):
    def fit(*_, **__):
        np.exp(np.array([1000.0]))
        warnings.warn("a label \x1b[2J", stacklevel=1)
        raise ValueError("stop")

    monkeypatch.setattr(sb, "fit", fit, raising=False)
    with warnings.catch_warnings(action="always"):
        assert run("fit", *WAITING)[2] == "Warning: a label \\x1b[2J\nError: stop\n"


def test_prior_arguments():
    prior = parse_prior("Dirichlet_Process(2.5, base=norm(-1, scale=3))")
    assert (prior.concentration, prior.base.mean(), prior.base.std()) == (2.5, -1, 3)


def test_json_is_valid_with_infinite_values(capsys):
    print_json({"ends": np.array([-INF, 1, INF]), "mean": np.float64("nan")})
    expected = {"ends": ["-Infinity", 1, "Infinity"], "mean": None}
    assert json.loads(capsys.readouterr().out, parse_constant=pytest.fail) == expected


@pytest.mark.parametrize("data", [WAITING, [*PENGUINS, "--by", "species"]], ids=["one", "groups"])
def test_outputs_are_written_and_a_saved_fit_answers_the_same(result, data):
    outputs = ["--save", "a.sb", "--plot", "a.png", "--report", "a.html"]
    fitted = result("fit", *data, *QUICK, "--quantile", 0.3, *outputs)
    queried = result("query", "a.sb", "--quantile", 0.3, "--plot", "b.svg")
    assert queried == {key: fitted[key] for key in queried}
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")
    assert f"--seed {fitted['seed']}" in Path("a.html").read_text(encoding="utf-8")
    assert sorted(os.listdir()) == ["a.html", "a.png", "a.sb", "b.svg"]


def test_groups_are_contrasted_with_the_reference(result):
    printed = result(
        "fit", *PENGUINS, *QUICK, "--by", "species", "--reference", "Gentoo", "--seed", 0
    )
    means = pd.read_csv(PENGUINS[0]).groupby("species")["body_mass_g"].mean()
    contrast = printed["contrasts"]["Adelie"]
    difference = contrast["difference"]["mean"]
    assert difference["low"] < means["Adelie"] - means["Gentoo"] < difference["high"] < 0
    assert contrast["chance_larger"]["mean"] == 0
    assert contrast["superiority"]["high"] < 0.1


def test_a_failed_group_is_reported_and_labels_stay_text(run):
    Path("a.csv").write_text("g,x\n" + "".join(f"\x1b[2Jb,{x**0.5}\n" for x in range(30)) + "a,9\n")
    model = ["--prior", "polya-tree", "--draws", 50, "--support", -1, 8]
    status, output, _ = run("fit", "a.csv", "--by", "g", *model)
    assert status == 0
    assert "a was not fitted" in output
    assert "\x1b" not in output
    assert r"\x1b[2Jb" in output


def test_answers_beyond_the_data_say_so(run, result):
    Path("a.csv").write_text(
        "g,t,e\n" + "".join(f"{t % 2},{min(t, 20)},{int(t < 20)}\n" for t in range(1, 81))
    )
    prior = "dirichlet-process(base=lomax(0.1))"
    words = ["fit", "a.csv", "--column", "t", "--event", "e", "--prior", prior, "--seed", 0]
    printed = result(*words, "--above", 10, "--side", "upper")
    median, chance = printed["summary"]["median"], printed["answers"]["chance above 10"]
    assert (median["beyond_data"], median["text"]) == (True, "not reached (above 20)")
    assert (chance["beyond_data"], chance["low"]) == (False, 0)
    output = run(*words, "--by", "g")[1]
    assert "not reached (above 20)" in output
    assert "nan" not in output
    assert "e+" not in output


def test_a_plots_kind_can_be_chosen(run):
    words = ["fit", *WAITING, "--prior", "polya-tree", "--draws", 50, "--plot-kind"]
    assert run(*words, "return-level", "--plot", "tail.svg")[0] == 0
    assert "return period" in Path("tail.svg").read_text()
    assert "--plot-kind is 'pie'" in run(*words, "pie", "--plot", "tail.svg")[2]
    assert "needs --plot" in run(*words, "cdf")[2]


def test_compare_gives_the_librarys_scores(result):
    names = {"polya-tree(depth=1)": sb.PolyaTree(depth=1), "polya-tree": sb.PolyaTree()}
    priors = [word for name in names for word in ("--prior", name)]
    printed = result("compare", *WAITING, *priors, "--draws", 100, "--seed", 1)
    expected = sb.compare(pd.read_csv(WAITING[0])["waiting"], names, draws=100, rng=1).to_dict()
    assert {key: printed[key] for key in expected} == json.loads(json.dumps(expected))


def test_a_reduced_file_gives_the_answers_of_the_whole(result, monkeypatch):
    rng = np.random.default_rng(0)
    spend = rng.lognormal(3, 1, 300_000) * (rng.random(300_000) < 0.7)
    pd.DataFrame({"spend": spend}).to_parquet("a.parquet")
    words = ["fit", "a.parquet", "--prior", "polya-tree", "--support", 0, "inf", "--seed", 0]
    whole = result(*words, "--draws", 400)["summary"]
    monkeypatch.setattr(histogram, "EXACT_ROWS", 1000)
    reduced = result(*words, "--draws", 400)["summary"]
    for key in ("point mass at 0", "median", "95%"):
        # Two medians of 400 draws differ by 0.09 posterior sd, or 0.023 of the interval's width.
        width = whole[key]["high"] - whole[key]["low"]
        assert reduced[key]["estimate"] == pytest.approx(whole[key]["estimate"], abs=0.1 * width)


def test_help_imports_nothing_heavy():
    def heavy_imports(*words):
        command = [sys.executable, "-X", "importtime", *words, "--help"]
        ended = subprocess.run(command, capture_output=True, text=True, check=True)
        assert "--column" in ended.stdout
        return re.findall(r"\| +(numpy|duckdb|rich)$", ended.stderr, re.MULTILINE)

    # Older versions of Typer import Rich for any help.
    bare = "import typer; app = typer.Typer(rich_markup_mode=None)\n"
    bare += "app.command()(lambda column=1: None); app()"
    assert heavy_imports("-m", "stickbreak", "fit") == heavy_imports("-c", bare)


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_ctrl_c_is_clean(tmp_path):
    command = [sys.executable, "-m", "stickbreak", "fit", "-"]
    pipes = dict.fromkeys(["stdin", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(tmp_path)}, **pipes) as process:
        while not list(tmp_path.glob("*/*")) and process.poll() is None:  # until it is reading
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
        assert process.stderr.read() == b"Interrupted.\n"
    assert not list(tmp_path.iterdir())
