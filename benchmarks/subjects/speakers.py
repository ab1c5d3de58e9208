"""Two speaker recognisers. Each takes a waveform in -1..1 at 8 kHz, of any length."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

SAMPLE_RATE = 8000

_WINDOW, _HOP = 200, 80


class LogMel(nn.Module):
    """A log-mel spectrogram, with frames of 25 ms every 10 ms.

    The Fourier transform is written as a convolution, so that it can be exported to ONNX.
    """

    def __init__(self, bands: int) -> None:
        super().__init__()
        bins = _WINDOW // 2 + 1
        angles = 2 * torch.pi * torch.outer(torch.arange(bins), torch.arange(_WINDOW)) / _WINDOW
        waves = torch.cat([angles.cos(), angles.sin()]) * torch.hann_window(_WINDOW)
        self.waves = nn.Buffer(waves[:, None])
        hertz = np.linspace(0, SAMPLE_RATE / 2, bins)
        edges = 700 * np.expm1(np.linspace(0, np.log1p(SAMPLE_RATE / 2 / 700), bands + 2))
        triangles = [np.interp(hertz, edges[i : i + 3], [0, 1, 0]) for i in range(bands)]
        self.bands = nn.Buffer(torch.tensor(np.tile(triangles, 2), dtype=torch.float32)[..., None])

    def forward(self, waveform: Tensor) -> Tensor:
        parts = functional.conv1d(waveform[:, None], self.waves, stride=_HOP)
        return (functional.conv1d(parts * parts, self.bands) + 1e-6).log()


class XVector(nn.Module):
    """A narrow x-vector network (Snyder et al., 2018): five TDNN layers, then statistics."""

    def __init__(self, speakers: int) -> None:
        super().__init__()
        self.frames = nn.Sequential(
            *(LogMel(32), nn.BatchNorm1d(32), *_layer(32, 96, 5), *_layer(96, 96, 3, dilation=2)),
            *(*_layer(96, 96, 3, dilation=3), *_layer(96, 96, 1), *_layer(96, 192, 1)),
        )
        self.segment = nn.Sequential(
            *(nn.Linear(384, 128), nn.BatchNorm1d(128), nn.ReLU()),
            *(nn.Linear(128, 128), nn.BatchNorm1d(128), nn.ReLU(), nn.Linear(128, speakers)),
        )

    def forward(self, waveform: Tensor) -> Tensor:
        frames = self.frames(waveform)
        mean = frames.mean(dim=2, keepdim=True)
        deviation = ((frames - mean).square().mean(dim=2) + 1e-5).sqrt()
        logits: Tensor = self.segment(torch.cat([mean[:, :, 0], deviation], dim=1))
        return logits


class AudioNet(nn.Module):
    """A one-dimensional CNN with max pooling, after Jati et al. (2021)."""

    def __init__(self, speakers: int) -> None:
        super().__init__()
        self.frames = nn.Sequential(
            *(LogMel(32), nn.BatchNorm1d(32), *_layer(32, 64, 3), nn.MaxPool1d(2)),
            *(*_layer(64, 128, 3), *_layer(128, 128, 3), *_layer(128, 128, 3), nn.MaxPool1d(2)),
            *(*_layer(128, 128, 3), *_layer(128, 64, 3)),
        )
        self.head = nn.Linear(64, speakers)

    def forward(self, waveform: Tensor) -> Tensor:
        logits: Tensor = self.head(self.frames(waveform).amax(dim=2))
        return logits


def vary(clips: Tensor) -> Tensor:
    """Rotate the clips in time, change their loudness, and add faint noise to half of them."""
    rows = len(clips)
    noise = 10 ** (torch.rand(rows, 1) * 2 - 4) * (torch.rand(rows, 1) < 0.5)
    turned = clips.roll(int(torch.randint(-1600, 1600, ())), dims=1)
    return turned * (0.5 + torch.rand(rows, 1) / 2) + noise * torch.randn_like(clips)


def _layer(inputs: int, outputs: int, width: int, dilation: int = 1) -> list[nn.Module]:
    convolution = nn.Conv1d(inputs, outputs, width, dilation=dilation)
    return [convolution, nn.BatchNorm1d(outputs), nn.ReLU()]
