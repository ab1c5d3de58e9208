"""Describe a served model in the protocol's terms."""

from collections.abc import Sequence

from ....detector.tensors import TensorSpec
from ...limits import MAX_REQUEST_ROWS
from .datatypes import DATATYPES
from .messages import VERSION, Message, message_class

_PLATFORM = "onnxruntime_onnx"


def model_metadata(
    name: str, inputs: Sequence[TensorSpec], outputs: Sequence[TensorSpec]
) -> Message:
    def tensor(spec: TensorSpec) -> dict[str, object]:
        return {"name": spec.name, "datatype": DATATYPES[spec.dtype], "shape": spec.shape}

    return message_class("ModelMetadataResponse")(
        name=name,
        versions=[VERSION],
        platform=_PLATFORM,
        inputs=map(tensor, inputs),
        outputs=map(tensor, outputs),
    )


def model_config(name: str, inputs: Sequence[TensorSpec], outputs: Sequence[TensorSpec]) -> Message:
    # A batch size above 0 tells a Triton client that every tensor has its rows first.
    rows_first = all(spec.axis == 0 for spec in (*inputs, *outputs))

    def tensor(spec: TensorSpec) -> dict[str, object]:
        data_type = "TYPE_" + DATATYPES[spec.dtype].replace("BYTES", "STRING")
        dims = spec.row_shape if rows_first else spec.shape
        return {"name": spec.name, "data_type": data_type, "dims": dims}

    config = message_class("ModelConfig")(
        name=name,
        platform=_PLATFORM,
        backend="onnxruntime",
        max_batch_size=MAX_REQUEST_ROWS if rows_first else 0,
        input=map(tensor, inputs),
        output=map(tensor, outputs),
        dynamic_batching={},
    )
    return message_class("ModelConfigResponse")(config=config)
