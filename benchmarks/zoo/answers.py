"""Compare what a client gets from the sidecar with the untouched file in plain onnxruntime."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import onnxruntime
import tritonclient.grpc as triton
from tritonclient.utils import np_to_triton_dtype

from nccr.detector.tensors import Array


def largest_difference(
    model: Path, address: str, name: str, requests: Iterable[Mapping[str, Array]]
) -> float:
    """Over every output of every request. A label that differs counts as infinite."""
    bare = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    outputs = [output.name for output in bare.get_outputs()]
    differences = []
    with triton.InferenceServerClient(address) as client:
        for feed in requests:
            tensors = [
                triton.InferInput(key, x.shape, np_to_triton_dtype(x.dtype)).set_data_from_numpy(x)
                for key, x in feed.items()
            ]
            answer = client.infer(name, tensors)
            for output, wanted in zip(outputs, bare.run(outputs, feed), strict=True):
                differences.append(_difference(answer.as_numpy(output), wanted))
    return float(np.max(differences))


def _difference(got: Array, wanted: Array | list[dict[object, float]]) -> float:
    if isinstance(wanted, list):  # A ZipMap.
        wanted = np.array([list(row.values()) for row in wanted], np.float32)
    if got.shape != wanted.shape or got.dtype != wanted.dtype:
        return np.inf
    if wanted.dtype.kind == "f":
        return float(np.abs(got.astype(float) - wanted).max())
    return 0.0 if np.array_equal(got.astype(str), wanted.astype(str)) else np.inf
