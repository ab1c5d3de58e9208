"""Describe a served model in the protocol's terms."""

from ..detector.tensors import TensorSpec
from .codec import DATATYPES
from .limits import MAX_REQUEST_ROWS
from .model import VERSION, ServedModel
from .protocol import Message, message_class

_PLATFORM = "onnxruntime_onnx"


def model_metadata(model: ServedModel) -> Message:
    def tensor(spec: TensorSpec) -> dict[str, object]:
        return {"name": spec.name, "datatype": DATATYPES[spec.dtype], "shape": spec.shape}

    return message_class("ModelMetadataResponse")(
        name=model.name,
        versions=[VERSION],
        platform=_PLATFORM,
        inputs=map(tensor, model.inputs),
        outputs=map(tensor, model.outputs),
    )


def model_config(model: ServedModel) -> Message:
    # A batch size above 0 tells a Triton client that every tensor has its rows first.
    rows_first = all(spec.axis == 0 for spec in (*model.inputs, *model.outputs))

    def tensor(spec: TensorSpec) -> dict[str, object]:
        data_type = "TYPE_" + DATATYPES[spec.dtype].replace("BYTES", "STRING")
        dims = spec.row_shape if rows_first else spec.shape
        return {"name": spec.name, "data_type": data_type, "dims": dims}

    config = message_class("ModelConfig")(
        name=model.name,
        platform=_PLATFORM,
        backend="onnxruntime",
        max_batch_size=MAX_REQUEST_ROWS if rows_first else 0,
        input=map(tensor, model.inputs),
        output=map(tensor, model.outputs),
        dynamic_batching={},
    )
    return message_class("ModelConfigResponse")(config=config)
