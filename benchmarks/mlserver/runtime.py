"""Serves an ONNX file in MLServer. It is copied into the model's folder, and runs there."""

from typing import Any

import onnxruntime
from mlserver import MLModel
from mlserver.codecs import NumpyCodec, StringCodec
from mlserver.types import InferenceResponse


class OnnxModel(MLModel):  # type: ignore[misc]
    async def load(self) -> bool:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(self.settings.parameters.uri, options)
        return True

    async def predict(self, payload: Any) -> Any:
        feed = {tensor.name: NumpyCodec.decode_input(tensor) for tensor in payload.inputs}
        names = [output.name for output in payload.outputs or self._session.get_outputs()]
        outputs = map(_encoded, names, self._session.run(names, feed))
        return InferenceResponse(model_name=self.name, outputs=list(outputs))


def _encoded(name: str, value: Any) -> Any:
    if value.dtype == object:
        return StringCodec.encode_output(name, value.tolist())
    return NumpyCodec.encode_output(name, value)
