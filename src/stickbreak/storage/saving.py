"""Posteriors in files: a zip of versioned JSON and NumPy arrays, never pickle."""

import json
import zipfile
from collections.abc import Iterable
from typing import Any

from numpy.lib import format as npy

from stickbreak import __version__
from stickbreak.numerics.arrays import Array
from stickbreak.storage import schema
from stickbreak.storage.atomic import Location, atomic
from stickbreak.storage.encoding import Encoder, decode

MAX_BYTES = 8 * 2**30  # all members together, unpacked
MAX_JSON_BYTES = 256 * 2**20  # parsed JSON takes many times its own size
_DOCUMENT = "stickbreak.json"


def save(posterior: object, path: Location, *, inputs: Iterable[Location] = ()) -> None:
    """Write a posterior, or groups of them, for `load`; never over one of `inputs`.

    Raises a TypeError, before anything is written, if some part is the user's own code.
    """
    encoder = Encoder()
    root = encoder.encode(posterior, "posterior")
    document = {
        "version": schema.version(),
        "written_by": __version__,
        "arrays": len(encoder.arrays),
        "objects": encoder.objects,
        "root": root,
    }
    text = json.dumps(document, allow_nan=False)
    with atomic(path, inputs) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        # A bare ZipInfo has a fixed date, so equal posteriors give equal bytes.
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), text, zipfile.ZIP_DEFLATED)
        _check_size(archive, path, pending=sum(array.nbytes + 128 for array in encoder.arrays))
        for index, array in enumerate(encoder.arrays):
            with archive.open(zipfile.ZipInfo(f"{index}.npy"), "w", force_zip64=True) as member:
                npy.write_array(member, array, allow_pickle=False)


def load(path: Location) -> Any:
    """Read what `save` wrote, in this release or an earlier one. It gives identical answers.

    Raises a ValueError if the file is damaged, from a newer release, or too large.
    """
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                _check_size(archive, path)
                document = _upgraded(json.loads(_read_document(archive)), path)
                arrays = [_read_array(archive, f"{i}.npy") for i in range(document["arrays"])]
            return decode(document, arrays)
        except _Refusal:
            raise
        except Exception as error:  # zipfile, zlib, json, NumPy and our classes each have their own
            raise ValueError(
                f"{path} is damaged, or isn't a saved posterior ({error}). "
                "Copy it again, or fit again and save."
            ) from error


class _Refusal(ValueError):
    """A sound file that this release won't read."""


def _check_size(archive: zipfile.ZipFile, path: Location, pending: int = 0) -> None:
    """zipfile never returns more than a member's declared size, so those sizes can be trusted."""
    total = pending + sum(member.file_size for member in archive.infolist())
    described = archive.getinfo(_DOCUMENT).file_size
    for size, limit, part in (total, MAX_BYTES, "data"), (described, MAX_JSON_BYTES, "JSON"):
        if size > limit:
            raise _Refusal(
                f"{path} unpacks to {size / 2**20:,.0f} MiB of {part}, above the limit of "
                f"{limit / 2**20:,.0f} MiB. Fit with fewer draws, or save fewer groups a file."
            )


def _upgraded(document: dict[str, Any], path: Location) -> dict[str, Any]:
    version = document["version"]
    if version < 1:
        raise ValueError(f"its version is {version}")
    if version > schema.version():
        raise _Refusal(
            f"{path} has format version {version}, from stickbreak {document.get('written_by')}, "
            f"and this release reads up to version {schema.version()}. Upgrade stickbreak."
        )
    for upgrade in schema.UPGRADES[version - 1 :]:
        upgrade(document)
    return document


def _read_array(archive: zipfile.ZipFile, name: str) -> Array:
    with archive.open(name) as member:
        array: Array = npy.read_array(member, allow_pickle=False)
        if member.read(1):  # the checksum is tested only at a member's end
            raise ValueError(f"{name} is longer than its header says")
    return array


def _read_document(archive: zipfile.ZipFile) -> bytes:
    with archive.open(_DOCUMENT) as member:
        # Without a size, zipfile would inflate up to a gigabyte before it cuts to the declared one.
        return member.read(archive.getinfo(_DOCUMENT).file_size)
