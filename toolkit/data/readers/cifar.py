"""Read a batch of the binary version of CIFAR-10 or CIFAR-100."""

from pathlib import Path

import numpy as np

from ....detector.errors import InputError
from .sources import ArraySource, ReadRequest
from .stored_array import StoredArray

_PIXEL_BYTES = 3 * 32 * 32


def read_cifar(path: Path, request: ReadRequest) -> ArraySource:
    """A record is one label byte, or a coarse and a fine one for CIFAR-100, and then the pixels."""
    request.refuse_selection()
    size, byte = path.stat().st_size, np.dtype("u1")
    label_bytes = next((n for n in (1, 2) if size and not size % (n + _PIXEL_BYTES)), None)
    if label_bytes is None:
        raise InputError(
            f"{path} is not a CIFAR batch, or is cut short: its {size:,} bytes are no whole "
            "number of records"
        )
    record = label_bytes + _PIXEL_BYTES
    count = size // record
    x = StoredArray(path, label_bytes, byte, (count, 3, 32, 32), strides=(record, 32 * 32, 32, 1))
    labels = StoredArray(path, label_bytes - 1, byte, (count,), strides=(record,))
    # Reading every label at once would bring the whole file into memory.
    return ArraySource(x, np.concatenate([labels[i : i + 1024] for i in range(0, count, 1024)]))
