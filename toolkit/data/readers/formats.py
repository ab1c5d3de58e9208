"""Tell what kind of DATA a user gave, and hand it to its reader."""

import os
import struct
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from tokenize import TokenError
from typing import TypeVar

import numpy as np

from ....detector.errors import InputError
from ....detector.tensors import Array
from ..masks import is_mask
from ..splits import EVERY_ROW, Selection, choose_splits
from .arrays import read_mapping, read_npy, read_npz
from .folders import is_media, list_folder, list_zip, open_file
from .manifest import read_manifest
from .records import GZIP_MAGIC, is_idx, read_cifar, read_idx
from .sources import ArraySource, FileSource

Data = str | os.PathLike[str] | Array | tuple[Array, Array | None] | Mapping[str, Array]
"""A path, an array of rows, rows with their labels, or arrays by name as in an .npz."""

DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    EOFError,
    RuntimeError,
    TokenError,
    ValueError,
)
_MANIFEST_SUFFIXES = (".csv", ".tsv", ".txt")
_Source = TypeVar("_Source", bound=ArraySource | FileSource)


def open_source(
    data: Data, inputs: Sequence[str], selection: Selection = EVERY_ROW, *, labels: bool
) -> ArraySource | FileSource:
    """`inputs` are the model's input names, the guarded one first."""
    return require_rows(list_data(data, inputs, selection, labels=labels), data, inputs)


def list_data(
    data: Data, inputs: Sequence[str], selection: Selection, *, labels: bool
) -> ArraySource | FileSource:
    if isinstance(data, Mapping):
        return read_mapping(data, inputs, selection, labels=labels)
    if not isinstance(data, str | os.PathLike):
        return _unsplit(_in_memory(data), selection)
    path = Path(data)
    try:
        if path.is_dir():
            return list_folder(path, selection)
        return _open_file(path, inputs, selection, labels)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read the data {path}: {error.strerror or error}") from error
    except DAMAGE as error:
        raise InputError(f"{path} is damaged or cut short ({error}); save it again") from error


def require_rows(source: _Source, data: Data, inputs: Sequence[str]) -> _Source:
    if isinstance(source, FileSource) and not source.names:
        others = [*source.skipped, *source.documents]
        found = f" It has {', '.join(others[:4])}." if others else ""
        raise InputError(
            f"{data} holds no images, WAV or FLAC files, or quarantined rows.{found} "
            "For arrays, IDX or CIFAR, give the path of one file"
        )
    if not all(map(is_mask, inputs[1:])) and not (
        isinstance(source, ArraySource) and source.others
    ):
        raise InputError(
            f"the model has several inputs ({', '.join(inputs)}); "
            "give an .npz with one array for each, under the input's name"
        )
    return source


def _in_memory(data: object) -> ArraySource:
    x, y = data if isinstance(data, tuple) and len(data) == 2 else (data, None)
    if not isinstance(x, np.ndarray):
        raise InputError(
            "data must be a path, a NumPy array, a mapping of arrays or a tuple (x, y), "
            f"not {type(x).__name__}"
        )
    return ArraySource(x, None if y is None else np.asarray(y))


def _unsplit(source: _Source, selection: Selection) -> _Source:
    """For a form that has no splits, and its labels in only one place."""
    choose_splits({"": 0}, selection)
    if selection.labels is not None:
        raise InputError("--labels is for a folder, a zip, a list or an .npz; omit it")
    return source


def _open_file(
    path: Path, inputs: Sequence[str], selection: Selection, labels: bool
) -> ArraySource | FileSource:
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a file or folder on disk; save the data first")
    with path.open("rb") as file:
        start = file.read(8)
    suffix = path.suffix.lower()
    if start.startswith(b"\x93NUMPY"):
        return _unsplit(ArraySource(read_npy(path)), selection)
    if start.startswith((b"PK\3\4", b"PK\5\6")):
        return _open_zip(path, inputs, selection, labels)
    if suffix == ".bin":
        return _unsplit(read_cifar(path), selection)
    if is_media(path.name):
        return _unsplit(FileSource([path.name], lambda _: open_file(path)), selection)
    if is_idx(start) or start.startswith(GZIP_MAGIC):
        return _unsplit(read_idx(path, labels=labels), selection)
    if suffix in _MANIFEST_SUFFIXES:
        return read_manifest(path, selection, labels=labels)
    if start[:1] == b"\x80":
        raise _pickled(path)
    raise InputError(
        f"{path} is not data that nccr reads; give an .npz, .npy, IDX or CIFAR .bin file, "
        "a folder or zip of images or sound, or a .csv of paths"
    )


def _open_zip(
    path: Path, inputs: Sequence[str], selection: Selection, labels: bool
) -> ArraySource | FileSource:
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
    if names and all(name.endswith(".npy") for name in names):
        return read_npz(path, inputs, selection, labels=labels)
    if "manifest.sha256" in names:
        raise InputError(f"{path} is a bundle, not data; check the order of the arguments")
    if "[Content_Types].xml" in names or "content.xml" in names:
        raise InputError(f"{path} is a spreadsheet or document; save the list of files as CSV")
    if any(name.endswith("/data.pkl") for name in names):
        raise _pickled(path)
    return list_zip(path, selection)


def _pickled(path: Path) -> InputError:
    return InputError(
        f"{path} holds pickled Python objects, which nccr never loads; save plain arrays with "
        "numpy.savez, or for CIFAR take the binary version"
    )
