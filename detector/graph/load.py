"""Pass: read a model file.

Leaves true: the weights are inline, and the graph's inputs are only what a client must send.
"""

from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from onnx import external_data_helper

from ..errors import InputError

# Protocol buffers end at 2 GiB, and the probe needs a little room on top of the model.
MAX_MODEL_BYTES = 2000 * 2**20
MIN_OPSET = 7


def load_model(path: Path) -> onnx.ModelProto:
    model = _parse(path)
    _inline_weights(model, path)
    if opset_of(model) < MIN_OPSET:
        raise InputError(
            f"{path} uses opset {opset_of(model)}; export it again at opset {MIN_OPSET} or later"
        )
    weights = {tensor.name for tensor in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in weights]
    del model.graph.input[:]
    model.graph.input.extend(inputs)
    # Before IR 4 every weight had to be listed as an input.
    model.ir_version = max(model.ir_version, 4)
    return model


def opset_of(model: onnx.ModelProto) -> int:
    versions = [entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")]
    return max(versions, default=MIN_OPSET)


def _parse(path: Path) -> onnx.ModelProto:
    not_onnx = InputError(
        f"{path} is not an ONNX model, or is cut short; check the order of the arguments, "
        "or export the model again"
    )
    try:
        _require_size(path.stat().st_size, path)
        model = onnx.ModelProto.FromString(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read the model {path}: {error.strerror}") from error
    except DecodeError as error:
        raise not_onnx from error
    if not model.graph.node or not model.graph.output:
        raise not_onnx
    return model


def _inline_weights(model: onnx.ModelProto, path: Path) -> None:
    try:
        external_data_helper.load_external_data_for_model(model, str(path.parent))
    except (OSError, ValueError, onnx.checker.ValidationError) as error:
        raise InputError(
            f"cannot read the external weights of {path}; keep them as plain files beside "
            f"the model ({error})"
        ) from error
    _require_size(sum(len(tensor.raw_data) for tensor in model.graph.initializer), path)


def _require_size(size: int, path: Path) -> None:
    if size > MAX_MODEL_BYTES:
        raise InputError(
            f"{path} holds {size // 2**20} MiB; the limit is {MAX_MODEL_BYTES // 2**20} MiB"
        )
