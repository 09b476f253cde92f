"""Output files that appear whole or not at all, and never in place of an input."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

Location: TypeAlias = str | os.PathLike[str]


def check_output(path: Location, inputs: Iterable[Location] = ()) -> Path:
    """The file that `path` names, links followed, or a ValueError if it shouldn't be written.

    A command calls this before its long work, so that a mistyped path costs nothing.
    """
    target = Path(os.path.realpath(path))
    if target.exists():
        if not target.is_file():
            raise ValueError(f"Can't write {path}: it is a folder or a device. Give a file name.")
        for source in inputs:
            if os.path.exists(source) and target.samefile(source):
                raise ValueError(f"Won't write {path} over the input {source}. Give another name.")
        if not os.access(target, os.W_OK):
            raise ValueError(f"Can't write {path}: it is read-only. Give another name.")
    if not target.parent.is_dir():
        raise ValueError(f"Can't write {path}: there is no folder {target.parent}. Make it first.")
    if not os.access(target.parent, os.W_OK):
        raise ValueError(f"Can't write {path}: its folder is read-only. Choose another folder.")
    return target


@contextlib.contextmanager
def atomic(path: Location, inputs: Iterable[Location] = ()) -> Iterator[Path]:
    """A scratch path to write to, which becomes `path` if the block ends without an error.

    The scratch file has the same suffix, for writers that take the format from it.
    """
    target = check_output(path, inputs)
    scratch = target.with_name(f".{secrets.token_hex(8)}{Path(path).suffix}")
    try:
        scratch.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, scratch)  # before writing, so private contents stay private
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    except OSError as error:  # it would name the scratch file, or none
        raise OSError(error.errno, f"Can't write {path}: {error.strerror or error}.") from error
    finally:
        scratch.unlink(missing_ok=True)
