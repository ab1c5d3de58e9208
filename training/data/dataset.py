"""Turn what a user gives as DATA into rows that a model takes."""

import hashlib
import os
from pathlib import Path

import numpy as np

from ...detector.errors import InputError
from ...detector.tensors import Array, TensorSpec
from .arrays import read_arrays

Data = str | os.PathLike[str] | Array | tuple[Array, Array | None]
"""A file, an array of rows, or rows with their labels."""


def load_rows(data: Data, spec: TensorSpec, *, labels: bool = False) -> tuple[Array, Array | None]:
    """Validated rows, and their labels if those are wanted and there."""
    if isinstance(data, str | os.PathLike):
        x, y = read_arrays(Path(data), labels=labels)
    elif isinstance(data, np.ndarray):
        x, y = data, None
    elif isinstance(data, tuple) and len(data) == 2:
        x, y = data
    else:
        raise InputError(
            f"data must be a path, a NumPy array or a tuple (x, y), not {type(data).__name__}"
        )
    # Another float width or byte order keeps the scale. Integers might need one, so they don't.
    if isinstance(x, np.ndarray) and x.dtype.kind == np.dtype(spec.dtype).kind == "f":
        with np.errstate(over="ignore"):
            x = x.astype(spec.dtype, copy=False)
    spec.validate(x)
    return x, None if y is None else np.asarray(y)


def check_labels(y: Array, rows: int, classes: int) -> Array:
    remedy = "give one class index for each row, or leave y out"
    if y.shape != (rows,):
        raise InputError(f"y has shape {list(y.shape)}, but x has {rows} rows; {remedy}")
    if y.dtype.kind not in "biuf":
        raise InputError(f"y has dtype {y.dtype}, which is not a number; {remedy}")
    wrong = np.flatnonzero(~np.isin(y, np.arange(classes)))
    if len(wrong):
        raise InputError(
            f"y is {y[wrong[0]]} in row {wrong[0]}, but the model's classes are 0 to "
            f"{classes - 1}; {remedy}"
        )
    return y.astype(np.int64)


def digests(x: Array) -> Array:
    """A 64-bit hash of each row."""
    hashes = (hashlib.blake2b(row.tobytes(), digest_size=8).digest() for row in x)
    return np.frombuffer(b"".join(hashes), "<u8")


def distinct_rows(row_digests: Array) -> Array:
    """The index of each row's first occurrence, ascending."""
    return np.sort(np.unique(row_digests, return_index=True)[1])
