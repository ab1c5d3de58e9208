"""How a sidecar without an upstream describes itself. The keys are the protocol's field names."""

from ... import __version__
from ...detector.tensors import TensorSpec
from ..limits import MAX_REQUEST_ROWS
from .model import GuardedModel
from .plane import VERSION, DataPlane
from .tensors import DATATYPES

Fields = dict[str, object]

_PLATFORM = "onnxruntime_onnx"


def server_metadata() -> Fields:
    extensions = ["classification", "model_configuration", "statistics"]
    return {"name": "nccr", "version": __version__, "extensions": extensions}


def repository_index(plane: DataPlane) -> list[Fields]:
    return [{"name": name, "version": VERSION, "state": "READY"} for name in plane.models]


def model_statistics(plane: DataPlane, name: str, version: str) -> list[Fields]:
    """An empty name asks for every model."""
    models = [plane.find(each, version) for each in ([name] if name else plane.models)]
    return [{"name": m.name, "version": VERSION, **m.statistics.describe()} for m in models]


def model_metadata(model: GuardedModel) -> Fields:
    def tensor(spec: TensorSpec) -> Fields:
        return {"name": spec.name, "datatype": DATATYPES[spec.dtype], "shape": spec.shape}

    return {
        "name": model.name,
        "versions": [VERSION],
        "platform": _PLATFORM,
        "inputs": [tensor(spec) for spec in model.spec.inputs],
        "outputs": [tensor(spec) for spec in model.outputs.values()],
    }


def model_config(model: GuardedModel) -> Fields:
    # A batch size above 0 tells a Triton client that every tensor has its rows first.
    rows_first = all(spec.axis == 0 for spec in (*model.spec.inputs, *model.outputs.values()))

    def tensor(spec: TensorSpec) -> Fields:
        data_type = "TYPE_" + DATATYPES[spec.dtype].replace("BYTES", "STRING")
        dims = spec.row_shape if rows_first else spec.shape
        return {"name": spec.name, "data_type": data_type, "dims": dims}

    return {
        "name": model.name,
        "platform": _PLATFORM,
        "backend": "onnxruntime",
        "max_batch_size": MAX_REQUEST_ROWS if rows_first else 0,
        "input": [tensor(spec) for spec in model.spec.inputs],
        "output": [tensor(spec) for spec in model.outputs.values()],
        "dynamic_batching": {},
    }
