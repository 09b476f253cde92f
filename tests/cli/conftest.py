import json
import signal
import sys
import warnings

import pytest

from stickbreak.cli import main


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Run the command in this process, in an empty folder: its status, output and messages."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(warnings, "showwarning", warnings.showwarning)  # restored afterwards
    monkeypatch.setattr("logging.Logger.manager.loggerDict", {})

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["stickbreak", *map(str, words)])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def result(run):
    def result(*words):
        status, output, messages = run(*words, "--json")
        assert status == 0, messages
        return json.loads(output, parse_constant=pytest.fail)

    return result
