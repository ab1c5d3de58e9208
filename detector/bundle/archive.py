"""The container: an uncompressed zip with a versioned manifest, in which everything is hashed."""

import hashlib
import json
import struct
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..files import atomic_write
from ..outputs import OutputKind, require_target

OLDEST_FORMAT, FORMAT_VERSION = 3, 4
# The manifest is the first member, so even a bundle that was cut short begins like this.
BUNDLE = OutputKind.starting("a bundle", rb'PK\x03\x04.{26}manifest\.json\{\s*"format_version"')

_MANIFEST = "manifest.json"
_MANIFEST_HASH = "manifest.sha256"
_ZIP_MAGIC = b"PK"

Manifest = dict[str, Any]


def write_archive(
    path: Path,
    manifest: Manifest,
    members: Mapping[str, bytes | memoryview],
    to_json: Callable[[Any], Any] | None = None,
) -> None:
    """`to_json` converts the manifest's values that JSON cannot hold."""
    hashes = {name: _sha256(content) for name, content in members.items()}
    whole = {"format_version": FORMAT_VERSION, **manifest, "sha256": hashes}
    text = json.dumps(whole, indent=2, allow_nan=False, default=to_json).encode()
    everything = {_MANIFEST: text, _MANIFEST_HASH: _sha256(text).encode(), **members}
    require_target(path, BUNDLE)
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in everything.items():
            archive.writestr(zipfile.ZipInfo(name), content)


def is_archive(path: Path) -> bool:
    """Whether the file begins as a bundle does. An ONNX model never does."""
    try:
        with path.open("rb") as file:
            return file.read(len(_ZIP_MAGIC)) == _ZIP_MAGIC
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def read_archive(path: Path) -> tuple[Manifest, dict[str, bytes]]:
    if not is_archive(path):
        raise _not_a_bundle(path)
    try:
        with zipfile.ZipFile(path) as archive:
            return _read_checked(archive, path)
    except InputError:
        raise
    except (
        zipfile.BadZipFile,
        struct.error,
        EOFError,
        KeyError,
        OSError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        raise damaged(path, str(error)) from error


def damaged(path: Path, detail: str) -> InputError:
    return InputError(
        f"the bundle {path} is truncated or altered ({detail}); copy it again, or run nccr fit"
    )


def _not_a_bundle(path: Path) -> InputError:
    return InputError(
        f"{path} is not an nccr bundle; check the order of the arguments, "
        "or make one with nccr fit MODEL DATA -o BUNDLE"
    )


def _read_checked(archive: zipfile.ZipFile, path: Path) -> tuple[Manifest, dict[str, bytes]]:
    def read(name: str) -> bytes:
        # With nothing compressed, a bundle cannot take more memory than its size on disk.
        if archive.getinfo(name).compress_type != zipfile.ZIP_STORED:
            raise damaged(path, f"{name} has been compressed")
        return archive.read(name)

    if {_MANIFEST, _MANIFEST_HASH}.isdisjoint(archive.namelist()):
        raise _not_a_bundle(path)
    text = read(_MANIFEST)
    manifest: Manifest = json.loads(text)
    # The version comes first, because a later format may hash differently.
    if manifest["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"the bundle {path} has format {manifest['format_version']}, which is newer than "
            f"this nccr reads ({FORMAT_VERSION}); upgrade nccr"
        )
    if manifest["format_version"] < OLDEST_FORMAT:
        raise InputError(
            f"the bundle {path} has format {manifest['format_version']}, which no release of "
            "nccr wrote; run nccr fit again"
        )
    if read(_MANIFEST_HASH) != _sha256(text).encode():
        raise damaged(path, f"{_MANIFEST} does not match its hash")
    if sorted(archive.namelist()) != sorted([_MANIFEST, _MANIFEST_HASH, *manifest["sha256"]]):
        raise damaged(path, "its files are not those that the manifest lists")
    members = {name: read(name) for name in manifest["sha256"]}
    for name, content in members.items():
        if _sha256(content) != manifest["sha256"][name]:
            raise damaged(path, f"{name} does not match its hash")
    return manifest, members


def _sha256(content: bytes | memoryview) -> str:
    return hashlib.sha256(content).hexdigest()
