"""How a sidecar without an upstream describes itself. The keys are the protocol's field names."""

from dataclasses import replace

from ... import __version__
from ...detector.tensors import TensorSpec, as_sent
from ..errors import UnsupportedError
from ..limits import MAX_REQUEST_ROWS
from .model import GuardedModel
from .plane import VERSION, DataPlane
from .tensors import DATATYPES

Fields = dict[str, object]

_PLATFORM = "onnxruntime_onnx"
_FORMATS: dict[int | None, str] = {1: "FORMAT_NCHW", 3: "FORMAT_NHWC"}
_WHY_UNSUPPORTED = {
    "repository": "bundles are named when it starts, and reloaded when their files change",
    "sharedmemory": "it must see each input's values; send them in the request",
    "trace": "it keeps no traces; ask the model server itself",
    "log": "its log has no settings; ask the model server itself",
}


def server_metadata() -> Fields:
    extensions = ["binary_tensor_data", "classification", "model_configuration", "statistics"]
    return {"name": "nccr", "version": __version__, "extensions": extensions}


def repository_index(plane: DataPlane) -> list[Fields]:
    return [{"name": name, "version": VERSION, "state": "READY"} for name in plane.models]


async def model_statistics(plane: DataPlane, name: str, version: str) -> Fields:
    """An empty name asks for every model."""
    found = []
    for model in [plane.find(each, version) for each in ([name] if name else plane.models)]:
        totals = await plane.coordinator.statistics(model.name, model.statistics)
        found.append({"name": model.name, "version": VERSION, **totals.describe()})
    return {"model_stats": found}


def model_metadata(model: GuardedModel) -> Fields:
    """The verdict's outputs are not listed, since clients expect the model's own alone."""

    def tensor(spec: TensorSpec) -> Fields:
        return {"name": spec.name, "datatype": DATATYPES[spec.dtype], "shape": spec.shape}

    return {
        "name": model.name,
        "versions": [VERSION],
        "platform": _PLATFORM,
        "inputs": [tensor(spec) for spec in _inputs(model)],
        "outputs": [tensor(spec) for spec in model.spec.outputs],
    }


def model_config(model: GuardedModel) -> Fields:
    # A batch size above 0 tells a Triton client that every tensor has its rows first.
    rows_first = all(spec.axis == 0 for spec in (*model.spec.inputs, *model.spec.outputs))

    def tensor(spec: TensorSpec) -> Fields:
        data_type = "TYPE_" + DATATYPES[spec.dtype].replace("BYTES", "STRING")
        dims = spec.row_shape if rows_first else spec.shape
        return {"name": spec.name, "data_type": data_type, "dims": dims}

    inputs = [tensor(spec) | {"format": "FORMAT_NONE"} for spec in _inputs(model)]
    if picture := model.bundle.picture:
        inputs[0]["format"] = _FORMATS.get(picture.axis, "FORMAT_NONE")
    return {
        "name": model.name,
        "platform": _PLATFORM,
        "backend": "onnxruntime",
        "max_batch_size": MAX_REQUEST_ROWS if rows_first else 0,
        "input": inputs,
        "output": [tensor(spec) for spec in model.spec.outputs],
        "dynamic_batching": {},
    }


def unsupported(call: str) -> UnsupportedError:
    """The error for a gRPC method or an HTTP path that only a model server has."""
    reasons = (reason for part, reason in _WHY_UNSUPPORTED.items() if part in call.lower())
    return UnsupportedError(
        f"the sidecar does not answer {call}: {next(reasons, 'it knows no such call')}"
    )


def _inputs(model: GuardedModel) -> list[TensorSpec]:
    """Clients resize to the sizes that they read here, so a picture's are never left open."""
    guarded, *others = as_sent(model.spec.inputs)
    picture = model.bundle.picture
    return [replace(guarded, row_shape=picture.row_shape) if picture else guarded, *others]
