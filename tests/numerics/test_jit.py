"""The compile cache is only a speed-up."""

import errno
import logging

import numba
import pytest

from stickbreak.numerics import jit

pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")


def one():
    return 1


@pytest.fixture
def run(tmp_path, monkeypatch, caplog):
    """Call a kernel as a new process would, and give what it logs."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    caplog.set_level(logging.INFO, "stickbreak")

    def run():
        caplog.clear()
        jit._say_once.cache_clear()
        assert jit.kernel(one)() == 1
        return caplog.text

    return run


def test_only_the_first_run_says_that_it_compiles(run):
    assert run().count("Compiling") == 1
    assert run() == ""


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"], ids=["index", "code"])
@pytest.mark.parametrize("kept_bytes", [0, 40])
def test_a_damaged_cache_is_replaced(run, tmp_path, pattern, kept_bytes):
    run()
    (file,) = tmp_path.rglob(pattern)
    file.write_bytes(file.read_bytes()[:kept_bytes])
    assert "Compiling" in run()
    assert run() == ""


@pytest.mark.parametrize("failing", ["os.replace", "os.makedirs"], ids=["full disk", "no folder"])
def test_a_cache_that_cannot_be_written_is_done_without(run, monkeypatch, failing):
    def fail(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(failing, fail)
    assert "NUMBA_CACHE_DIR" in run()
