"""Audio front ends. ONNX holds a complex number as a last axis of two."""

from functools import partial
from math import log10, pi

import torch
from onnx import TensorProto
from torch import Tensor

from .dtypes import converted
from .registry import OPS, Node, op

_AXIS_AS_INPUT_FROM = 20
_HAMMING_SETTINGS_FROM = 29


def _numbers(x: Tensor) -> Tensor:
    return x[..., 0] if x.shape[-1] == 1 else torch.complex(x[..., 0], x[..., 1])


def _pairs(x: Tensor) -> Tensor:
    return torch.view_as_real(x.resolve_conj()) if x.is_complex() else x[..., None]


@op("DFT")
def fourier(
    node: Node, x: Tensor, length: Tensor | None = None, axis: Tensor | None = None
) -> Tensor:
    default = -2 if node.opset >= _AXIS_AS_INPUT_FROM else node.get("axis", 1)
    along = (default if axis is None else int(axis)) % x.ndim
    if node.get("inverse"):
        run = torch.fft.irfft if node.get("onesided") else torch.fft.ifft
    else:
        run = torch.fft.rfft if node.get("onesided") else torch.fft.fft
    return _pairs(run(_numbers(x), None if length is None else int(length), along))


@op("STFT")
def short_time_fourier(
    node: Node, x: Tensor, step: Tensor, window: Tensor | None = None, length: Tensor | None = None
) -> Tensor:
    if window is None:
        window = torch.ones(x.shape[1] if length is None else int(length))
    # torch's exporters leave out the last axis of a real signal.
    signal = x if x.ndim == 2 else _numbers(x)
    run = torch.fft.rfft if node.get("onesided", 1) else torch.fft.fft
    return _pairs(run(signal.unfold(1, len(window), int(step)) * window))


def _window(terms: tuple[float, ...], node: Node, size: Tensor) -> Tensor:
    period = int(size) - (not node.get("periodic", 1))
    angles = torch.arange(int(size), dtype=torch.float64) * 2 * pi / period
    waves = [(-1) ** k * term * torch.cos(k * angles) for k, term in enumerate(terms)]
    return converted(torch.stack(waves).sum(0), node.get("output_datatype", TensorProto.FLOAT))


OPS["BlackmanWindow"] = partial(_window, (0.42, 0.5, 0.08))
OPS["HannWindow"] = partial(_window, (0.5, 0.5))


@op("HammingWindow")
def hamming_window(node: Node, size: Tensor) -> Tensor:
    alpha = 0.54 if node.opset >= _HAMMING_SETTINGS_FROM else 25 / 46
    return _window((node.get("alpha", alpha), node.get("beta", 1 - alpha)), node, size)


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
    gradients = torch.minimum((bins - left) / (centre - left), (right - bins) / (right - centre))
    weights = torch.where(bins == centre, 1, gradients.clamp(min=0))
    return converted(weights, node.get("output_datatype", TensorProto.FLOAT))
