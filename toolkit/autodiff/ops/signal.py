"""Audio front ends. ONNX holds a complex number as a last axis of two."""

from math import log10

import torch
from onnx import TensorProto
from torch import Tensor
from torch.signal.windows import general_cosine

from .dtypes import converted
from .registry import Node, op, op_family

_AXIS_AS_INPUT_OPSET = 20
_HAMMING_ATTRIBUTES_OPSET = 29


def _from_pairs(x: Tensor) -> Tensor:
    return x[..., 0] if x.shape[-1] == 1 else torch.complex(x[..., 0], x[..., 1])


def _to_pairs(x: Tensor) -> Tensor:
    return torch.view_as_real(x.resolve_conj()) if x.is_complex() else x[..., None]


@op("DFT")
def fourier(
    node: Node, x: Tensor, length: Tensor | None = None, axis: Tensor | None = None
) -> Tensor:
    default = -2 if node.opset >= _AXIS_AS_INPUT_OPSET else node.get("axis", 1)
    along = (default if axis is None else int(axis)) % x.ndim
    if node.get("inverse"):
        run = torch.fft.irfft if node.get("onesided") else torch.fft.ifft
    else:
        run = torch.fft.rfft if node.get("onesided") else torch.fft.fft
    return _to_pairs(run(_from_pairs(x), None if length is None else int(length), along))


@op("STFT")
def short_time_fourier(
    node: Node, x: Tensor, step: Tensor, window: Tensor | None = None, length: Tensor | None = None
) -> Tensor:
    if window is None:
        window = torch.ones(x.shape[1] if length is None else int(length))
    # torch's exporters leave out the last axis of a real signal.
    signal = x if x.ndim == 2 else _from_pairs(x)
    run = torch.fft.rfft if node.get("onesided", 1) else torch.fft.fft
    return _to_pairs(run(signal.unfold(1, len(window), int(step)) * window))


@op("HammingWindow")
def hamming_window(node: Node, size: Tensor) -> Tensor:
    alpha = 0.54 if node.opset >= _HAMMING_ATTRIBUTES_OPSET else 25 / 46
    return cosine_window([node.get("alpha", alpha), node.get("beta", 1 - alpha)], node, size)


@op_family({"BlackmanWindow": [0.42, 0.5, 0.08], "HannWindow": [0.5, 0.5]})
def cosine_window(terms: list[float], node: Node, size: Tensor) -> Tensor:
    window = general_cosine(int(size), a=terms, sym=not node.get("periodic", 1), dtype=torch.double)
    return converted(window, node.get("output_datatype", TensorProto.FLOAT))


@op("MelWeightMatrix")
def mel_weights(
    node: Node, bands: Tensor, length: Tensor, rate: Tensor, lowest: Tensor, highest: Tensor
) -> Tensor:
    low, high = (2595 * log10(1 + float(hertz) / 700) for hertz in (lowest, highest))
    count = int(bands) + 2
    mels = low + torch.arange(count, dtype=torch.float64) * (high - low) / count
    edges = (700 * (10 ** (mels / 2595) - 1) * (int(length) + 1) / int(rate)).floor()
    left, centre, right = edges[:-2], edges[1:-1], edges[2:]
    bins = torch.arange(int(length) // 2 + 1)[:, None]
    triangles = torch.minimum((bins - left) / (centre - left), (right - bins) / (right - centre))
    weights = torch.where(bins == centre, 1, triangles.clamp(min=0))
    return converted(weights, node.get("output_datatype", TensorProto.FLOAT))
