"""Read DATA from NumPy files. Nothing is ever unpickled."""

import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError

import numpy as np

from ...detector.errors import InputError
from ...detector.tensors import Array

MAX_ARRAY_BYTES = 8 * 2**30

_NPY_MAGIC, _ZIP_MAGIC = b"\x93NUMPY", b"PK"


def read_arrays(path: Path, *, labels: bool) -> tuple[Array, Array | None]:
    """`x`, and `y` if it is wanted and there."""
    try:
        if path.is_file() or not path.exists():
            with path.open("rb") as file:
                start = file.read(len(_NPY_MAGIC))
            if start == _NPY_MAGIC:
                _require_size(path.stat().st_size, path)
                return np.load(path, allow_pickle=False), None
            if start.startswith(_ZIP_MAGIC):
                return _read_npz(path, labels=labels)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read the data {path}: {error.strerror or error}") from error
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        MemoryError,
        RuntimeError,
        TokenError,
        ValueError,
    ) as error:
        if "allow_pickle" in str(error):
            raise InputError(
                f"{path} holds pickled Python objects, which nccr never loads; "
                "save plain numeric arrays"
            ) from error
        raise InputError(f"{path} is damaged or cut short ({error}); save it again") from error
    raise InputError(
        f"{path} is not a .npy or .npz file on disk; save the rows with numpy.savez(path, x=rows)"
    )


def _read_npz(path: Path, *, labels: bool) -> tuple[Array, Array | None]:
    with zipfile.ZipFile(path) as archive:

        def read(name: str) -> Array:
            with archive.open(name) as file:
                return np.lib.format.read_array(file, allow_pickle=False)

        members = {entry.filename: entry.file_size for entry in archive.infolist()}
        if "x.npy" not in members:
            names = ", ".join(name.removesuffix(".npy") for name in list(members)[:8])
            raise InputError(
                f"{path} has no array named x (it has: {names}); "
                "save the rows with numpy.savez(path, x=rows)"
            )
        _require_size(members["x.npy"] + members.get("y.npy", 0), path)
        return read("x.npy"), read("y.npy") if labels and "y.npy" in members else None


def _require_size(size: int, path: Path) -> None:
    if size > MAX_ARRAY_BYTES:
        raise InputError(
            f"{path} holds {size / 2**30:.1f} GiB, and the limit is "
            f"{MAX_ARRAY_BYTES / 2**30:g} GiB; split it, or take a sample"
        )
