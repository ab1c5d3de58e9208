"""Describe a served model in the protocol's terms."""

from ..detector.tensors import TensorSpec
from .codec import DATATYPES
from .limits import MAX_REQUEST_ROWS
from .model import VERSION, ServedModel
from .protocol import Message, message_class

_PLATFORM = "onnxruntime_onnx"


def model_metadata(model: ServedModel) -> Message:
    def tensor(spec: TensorSpec) -> dict[str, object]:
        shape = [-1, *spec.row_shape]
        return {"name": spec.name, "datatype": DATATYPES[spec.dtype], "shape": shape}

    return message_class("ModelMetadataResponse")(
        name=model.name,
        versions=[VERSION],
        platform=_PLATFORM,
        inputs=[tensor(model.input)],
        outputs=map(tensor, model.outputs),
    )


def model_config(model: ServedModel) -> Message:
    def tensor(spec: TensorSpec) -> dict[str, object]:
        data_type = "TYPE_" + DATATYPES[spec.dtype].replace("BYTES", "STRING")
        return {"name": spec.name, "data_type": data_type, "dims": spec.row_shape}

    config = message_class("ModelConfig")(
        name=model.name,
        platform=_PLATFORM,
        backend="onnxruntime",
        max_batch_size=MAX_REQUEST_ROWS,
        input=[tensor(model.input)],
        output=map(tensor, model.outputs),
        dynamic_batching={},
    )
    return message_class("ModelConfigResponse")(config=config)
