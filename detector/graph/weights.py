"""Keep a large model's weights in one buffer beside its graph.

A protocol buffer holds at most 2 GiB. And weights inside the graph are copied by every rewrite.
"""

from pathlib import Path

import numpy as np
import onnx
from onnx import external_data_helper, numpy_helper

from ..errors import InputError
from ..tensors import Array

LOCATION = "weights.bin"
"""The file name by which the graph's external tensors refer to the buffer."""
MAX_WEIGHT_BYTES = 16 * 2**30
SEPARATE_FROM_BYTES = 32 * 2**20

_INLINE_BYTES = 1024
"""Small tensors stay in the graph, since onnxruntime reads shapes before it has the buffer."""
_ALIGNMENT = 64


def external_files(model: onnx.ModelProto) -> list[str]:
    """The names of the files that hold its initializers, sorted."""
    outside = filter(external_data_helper.uses_external_data, model.graph.initializer)
    entries = (entry for tensor in outside for entry in tensor.external_data)
    return sorted({entry.value for entry in entries if entry.key == "location"})


def gather_weights(model: onnx.ModelProto, path: Path) -> memoryview | None:
    """Read external weights in. Returns the buffer, or None if the graph now holds them all."""
    tensors = list(model.graph.initializer)
    try:
        sizes = [_size(tensor, path) for tensor in tensors]
        if sum(sizes) > MAX_WEIGHT_BYTES:
            raise InputError(
                f"{path} has {sum(sizes) / 2**30:.1f} GiB of weights; "
                f"the limit is {MAX_WEIGHT_BYTES / 2**30:g} GiB"
            )
        separate = sum(sizes) >= SEPARATE_FROM_BYTES
        buffer = np.zeros(sum(size + _ALIGNMENT for size in sizes) if separate else 0, np.uint8)
        places, end = [], 0
        for tensor, size in zip(tensors, sizes, strict=True):
            if separate and size > _INLINE_BYTES:
                _take(tensor, path, buffer[end : end + size])
                places.append((tensor, end, size))
                end += size + -size % _ALIGNMENT
            elif external_data_helper.uses_external_data(tensor):
                tensor.raw_data = _take(tensor, path, np.empty(size, np.uint8)).tobytes()
        # What is left lies in attributes and in branches.
        external_data_helper.load_external_data_for_model(model, str(path.parent))
    except InputError:
        raise
    except (OSError, ValueError, onnx.checker.ValidationError) as error:
        raise InputError(
            f"cannot read the external weights of {path}; keep them, whole, beside the model "
            f"({error})"
        ) from error
    for tensor, offset, size in places:
        tensor.data_location = onnx.TensorProto.EXTERNAL
        for key, value in (("location", LOCATION), ("offset", offset), ("length", size)):
            tensor.external_data.add(key=key, value=str(value))
    return buffer[:end].data if places else None


def bytes_in_buffer(tensor: onnx.TensorProto, weights: memoryview | None) -> memoryview | None:
    """None for a tensor that the graph holds itself."""
    if weights is None or not external_data_helper.uses_external_data(tensor):
        return None
    place = external_data_helper.ExternalDataInfo(tensor)
    return weights[place.offset :][: place.length]


def to_array(tensor: onnx.TensorProto, weights: memoryview | None) -> Array:
    """A tensor's values. Those in the buffer are a view of it, which must not be written to."""
    if (raw := bytes_in_buffer(tensor, weights)) is None:
        return numpy_helper.to_array(tensor)
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)
    if len(raw) == dtype.itemsize * np.prod(tensor.dims):
        return np.frombuffer(raw, dtype).reshape(tuple(tensor.dims))
    packed = onnx.TensorProto(dims=tensor.dims, data_type=tensor.data_type, raw_data=bytes(raw))
    return numpy_helper.to_array(packed)


def _size(tensor: onnx.TensorProto, model: Path) -> int:
    if not external_data_helper.uses_external_data(tensor):
        return len(tensor.raw_data)
    file, offset, length = _place(tensor, model)
    rest = file.stat().st_size - offset
    if offset < 0 or not 0 <= (length or 0) <= rest:
        raise ValueError(f"{file.name} is cut short")
    return length or rest


def _take(tensor: onnx.TensorProto, model: Path, target: Array) -> Array:
    """Move a tensor's bytes into `target`."""
    if external_data_helper.uses_external_data(tensor):
        file, offset, _ = _place(tensor, model)
        with file.open("rb") as stream:
            stream.seek(offset)
            stream.readinto(target.data)
    else:
        target[:] = np.frombuffer(tensor.raw_data, np.uint8)
    for field in ("raw_data", "external_data", "data_location"):
        tensor.ClearField(field)
    return target


def _place(tensor: onnx.TensorProto, model: Path) -> tuple[Path, int, int | None]:
    """An external tensor's file, offset and length."""
    place = {entry.key: entry.value for entry in tensor.external_data}
    location = place.get("location", "")
    file = (model.parent / location).resolve()
    # A model must not pull other files of the machine into a bundle.
    # In a download cache, the model and its weights are both links into one other folder.
    if not any(map(file.is_relative_to, (model.parent.resolve(), model.resolve().parent))):
        raise ValueError(f"{location} lies outside the model's folder")
    if not file.is_file():
        raise ValueError(f"there is no file {location}")
    return file, int(place.get("offset", 0)), int(place["length"]) if "length" in place else None
