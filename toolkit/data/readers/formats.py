"""Tell which form of DATA a user gave, and hand it to its reader."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from ....detector.errors import InputError
from ....detector.tensors import Array
from ..masks import is_mask
from ..splits import EVERY_ROW, Selection
from .cifar import read_cifar
from .file_list import read_file_list
from .folders import MEDIA_SUFFIXES, read_folder, read_media_file
from .idx import GZIP_MAGIC, IDX_MAGIC, read_idx
from .named_arrays import pick_arrays
from .numpy_files import read_npy
from .sources import DAMAGE, ArraySource, FileSource, ReadRequest
from .zips import read_zip, refuse_pickle

Data = str | os.PathLike[str] | Array | tuple[Array, Array | None] | Mapping[str, Array]
"""A path, an array of rows, rows with their labels, or arrays by name as in an .npz."""
Reader = Callable[[Path, ReadRequest], ArraySource | FileSource]


def _starts_with(*magic: bytes) -> Callable[[Path], bool]:
    def test(path: Path) -> bool:
        with path.open("rb") as file:
            return file.read(max(map(len, magic))).startswith(magic)

    return test


def _named(*suffixes: str) -> Callable[[Path], bool]:
    return lambda path: path.name.lower().endswith(suffixes)


READERS: list[tuple[Callable[[Path], bool], Reader]] = [
    (Path.is_dir, read_folder),
    (_starts_with(b"\x93NUMPY"), read_npy),
    (_starts_with(b"PK\3\4", b"PK\5\6"), read_zip),
    (_named(".bin"), read_cifar),
    (_named(*MEDIA_SUFFIXES), read_media_file),
    (_starts_with(*IDX_MAGIC, GZIP_MAGIC), read_idx),
    (_named(".csv", ".tsv", ".txt"), read_file_list),
    (_starts_with(b"\x80"), refuse_pickle),
]
"""Which paths each reader takes. The first line whose test passes is used."""


def open_source(
    data: Data, inputs: Sequence[str], selection: Selection = EVERY_ROW, *, labels: bool
) -> ArraySource | FileSource:
    """List the rows of `data`. `inputs` are the model's input names, the guarded one first."""
    return require_rows(list_data(data, inputs, selection, labels=labels), data, inputs)


def list_data(
    data: Data, inputs: Sequence[str], selection: Selection, *, labels: bool
) -> ArraySource | FileSource:
    """As `open_source`, but the result may have no rows."""
    request = ReadRequest(inputs, selection, labels)
    if isinstance(data, str | os.PathLike):
        return _read_path(Path(data), request)
    if isinstance(data, Mapping):
        return pick_arrays(list(data), lambda key: np.asarray(data[key]), "the data", request)
    x, y = data if isinstance(data, tuple) and len(data) == 2 else (data, None)
    if not isinstance(x, np.ndarray):
        raise InputError(
            "data must be a path, a NumPy array, a mapping of arrays or a tuple (x, y), "
            f"not {type(x).__name__}"
        )
    request.refuse_selection()
    return ArraySource(x, None if y is None else np.asarray(y))


def require_rows(
    source: ArraySource | FileSource, data: Data, inputs: Sequence[str]
) -> ArraySource | FileSource:
    """Refuse a source that is empty, or that lacks one of the model's inputs."""
    if isinstance(source, FileSource) and not source.names:
        others = [*source.skipped, *source.documents]
        found = f" It has {', '.join(others[:4])}." if others else ""
        raise InputError(
            f"{data} holds no images, WAV or FLAC files, or quarantined rows.{found} "
            "For arrays, IDX or CIFAR, give the path of one file"
        )
    has_others = isinstance(source, ArraySource) and source.others
    if not has_others and not all(map(is_mask, inputs[1:])):
        raise InputError(
            f"the model has several inputs ({', '.join(inputs)}); "
            "give an .npz with one array for each, under the input's name"
        )
    return source


def _read_path(path: Path, request: ReadRequest) -> ArraySource | FileSource:
    """Readers let the errors of a missing or damaged file pass, and they are explained here."""
    try:
        if path.exists() and not (path.is_file() or path.is_dir()):
            raise InputError(f"{path} is not a file or folder on disk; save the data first")
        for takes, read in READERS:
            if takes(path):
                return read(path, request)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read the data {path}: {error.strerror or error}") from error
    except DAMAGE as error:
        raise InputError(f"{path} is damaged or cut short ({error}); save it again") from error
    raise InputError(
        f"{path} is not data that nccr reads; give an .npz, .npy, IDX or CIFAR .bin file, "
        "a folder or zip of images or sound, or a .csv of paths"
    )
