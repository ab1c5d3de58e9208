"""MLServer with a detector in its runtime. It is copied into the model's folder, and runs there.

It does the work that the detector would, and is not trained, since only time is measured.
"""

from typing import Any

import numpy as np
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceResponse

from .runtime import OnnxModel


class ArtModel(OnnxModel):
    """ART's BinaryInputDetector, whose network is as large as the model and runs in onnxruntime."""

    async def load(self) -> bool:
        from art.defences.detector.evasion import BinaryInputDetector
        from art.estimators.classification import BlackBoxClassifierNeuralNetwork

        await super().load()
        shape = tuple(self._session.get_inputs()[0].shape[1:])
        network = BlackBoxClassifierNeuralNetwork(lambda x: self.run(x)[0][:, :2], shape, 2)
        self._detector = BinaryInputDetector(network)
        return True

    def run(self, x: Any) -> Any:
        return self._session.run(None, {self._session.get_inputs()[0].name: x})

    async def predict(self, payload: Any) -> Any:
        x = NumpyCodec.decode_input(payload.inputs[0])
        values = self.run(x)[0], np.asarray(self._detector.detect(x)[1])
        outputs = map(NumpyCodec.encode_output, ("logits", "score"), values)
        return InferenceResponse(model_name=self.name, outputs=list(outputs))
