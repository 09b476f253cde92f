import errno
import os

import pytest

from stickbreak.storage.atomic import atomic, check_output


def test_a_file_changes_only_when_it_is_complete(tmp_path):
    path = tmp_path / "out.png"
    path.write_text("old")
    with atomic(path) as scratch:
        scratch.write_text("new")
        assert scratch.suffix == ".png"
        assert path.read_text() == "old"
    assert path.read_text() == "new"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, error):
    path = tmp_path / "out.csv"
    path.write_text("old")

    def write_half():
        with atomic(path) as scratch:
            scratch.write_text("ne")
            raise error

    with pytest.raises(error):
        write_half()
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_failed_write_names_its_file(tmp_path):
    message = r"Can't write .*out\.csv: No space left"
    with pytest.raises(OSError, match=message) as failure, atomic(tmp_path / "out.csv"):
        raise OSError(errno.ENOSPC, "No space left on device")
    assert failure.value.errno == errno.ENOSPC


@pytest.mark.parametrize("link", [os.symlink, os.link, None])
def test_an_input_is_never_replaced_under_any_name(tmp_path, link):
    source, other = tmp_path / "data.csv", tmp_path / "other.csv"
    source.write_text("1")
    if link:
        link(source, other)
    else:
        other = tmp_path / ".." / tmp_path.name / "data.csv"
    with pytest.raises(ValueError, match="over the input"), atomic(other, ["-", source]):
        pass
    assert source.read_text() == "1"


def test_a_link_and_a_private_mode_survive(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(mode=0o600)
    link.symlink_to(target)
    with atomic(link) as scratch:
        scratch.write_text("new")
    assert link.is_symlink()
    assert target.read_text() == "new"
    assert target.stat().st_mode & 0o777 == 0o600


def test_impossible_places_are_named(tmp_path):
    with pytest.raises(ValueError, match="is a folder"):
        check_output(tmp_path)
    with pytest.raises(ValueError, match=r"no folder .*missing"):
        check_output(tmp_path / "missing" / "out.html")
