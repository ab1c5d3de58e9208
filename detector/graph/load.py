"""Read a model file, and put its graph in the form that every other pass expects.

The graph then needs no other file, calls no function of its own, and has only ops that
onnxruntime knows. Its outputs are tensors. Its inputs are only what a client must send, and the
guarded one comes first. Where the model has an input for each column, those are joined into one.
"""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from onnx import inliner

from ..errors import InputError
from .columns import join_columns
from .foreign_ops import refuse_foreign_ops
from .inputs import put_guarded_input_first
from .labels import class_names, unzip_maps
from .weights import external_files, gather_weights

MAX_FILE_BYTES = 2**31 - 1
"""The size limit of a protocol buffer. A larger model has its weights in external data."""
MIN_OPSET = 7


@dataclass(frozen=True)
class Model:
    """An ONNX model as `load_model` leaves it."""

    proto: onnx.ModelProto
    weights: memoryview | None = None
    """A large model's weights, which are kept outside the graph. See `weights.py`."""
    class_names: tuple[str, ...] = ()
    """What the model itself calls its classes, if it says."""
    sha256: str | None = None
    """Of its file, followed by its files of external weights in the order of their names."""


def load_model(path: Path, *, guarded: str | None = None) -> Model:
    """`guarded` names the input that takes the noise, if there are several."""
    model, digest = _parse(path)
    if opset_of(model) < MIN_OPSET:
        raise InputError(
            f"{path} uses opset {opset_of(model)}; export it again at opset {MIN_OPSET} or later"
        )
    beside = external_files(model)
    weights = gather_weights(model, path)
    for name in beside:
        with (path.parent / name).open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    # Before IR 4 every weight had to be listed as an input.
    model.ir_version = max(model.ir_version, 4)
    # The inliner copies the model, which frees the memory of weights that were moved out.
    model = inliner.inline_local_functions(model)
    refuse_foreign_ops(model.graph)
    if guarded is None:
        join_columns(model.graph)
    put_guarded_input_first(model.graph, guarded)
    names = class_names(model.graph)
    unzip_maps(model.graph)
    return Model(model, weights, names, digest.hexdigest())


def opset_of(model: onnx.ModelProto) -> int:
    versions = [entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")]
    return max(versions, default=MIN_OPSET)


def _parse(path: Path) -> tuple[onnx.ModelProto, "hashlib._Hash"]:
    not_onnx = InputError(
        f"{path} is not an ONNX model, or is cut short; check the order of the arguments, "
        "or export the model again"
    )
    try:
        if (size := path.stat().st_size) > MAX_FILE_BYTES:
            raise InputError(
                f"{path} holds {size / 2**30:.1f} GiB, and the limit for an ONNX file is 2 GiB; "
                "export the model with its weights in external data, and give the .onnx file"
            )
        model = onnx.ModelProto.FromString(content := path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read the model {path}: {error.strerror}") from error
    except DecodeError as error:
        raise not_onnx from error
    if not model.graph.node or not model.graph.output:
        raise not_onnx
    return model, hashlib.sha256(content)
