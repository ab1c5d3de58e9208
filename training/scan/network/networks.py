"""The small networks that a scan trains where it is given no model.

They are built to learn a trigger quickly, and not to be accurate: nothing is augmented, and a
picture keeps its layout up to the dense layer.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

_WIDTHS, _HIDDEN, _LAST_SIDE = (16, 32, 64), 128, 4
_WINDOW, _HOP, _BANDS = 200, 100, 40


def picture_network(shape: tuple[int, ...], classes: int) -> nn.Module:
    """For rows of [channels, height, width], on any scale."""
    channels, height, width = shape
    layers: list[nn.Module] = [nn.BatchNorm2d(channels, affine=False)]
    stage = 0
    while stage < len(_WIDTHS) or max(height, width) > _LAST_SIDE:
        wider = _WIDTHS[min(stage, len(_WIDTHS) - 1)]
        # Pooling first leaves a quarter of the values to normalise.
        layers += [nn.Conv2d(channels, wider, 3, padding=1), nn.MaxPool2d(2, ceil_mode=True)]
        layers += [nn.BatchNorm2d(wider), nn.ReLU()]
        channels, height, width, stage = wider, -(-height // 2), -(-width // 2), stage + 1
    return nn.Sequential(*layers, nn.Flatten(), *_head(channels * height * width, classes))


def sound_network(classes: int) -> nn.Module:
    """For rows of [samples]."""
    layers: list[nn.Module] = [_LogBands(), nn.BatchNorm1d(_BANDS)]
    for channels, wider in ((_BANDS, 64), (64, 96), (96, 128)):
        layers += [nn.Conv1d(channels, wider, 3, padding=1), nn.MaxPool1d(2, ceil_mode=True)]
        layers += [nn.BatchNorm1d(wider), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool1d(1), nn.Flatten(), *_head(128, classes))


def _head(width: int, classes: int) -> list[nn.Module]:
    return [nn.Linear(width, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, classes)]


class _LogBands(nn.Module):
    """A spectrogram. The Fourier transform is a convolution, so that it exports."""

    def __init__(self) -> None:
        super().__init__()
        bins = np.arange(_WINDOW // 2 + 1)
        angles = 2 * np.pi * np.outer(bins, np.arange(_WINDOW)) / _WINDOW
        waves = np.vstack([np.cos(angles), np.sin(angles)]) * np.hanning(_WINDOW)
        # Narrower at the bottom, where voices differ most.
        edges = np.geomspace(20, 20 + len(bins), _BANDS + 2) - 20
        bands = [np.interp(bins, edges[i : i + 3], [0, 1, 0]) for i in range(_BANDS)]
        self.waves = nn.Buffer(torch.tensor(waves[:, None], dtype=torch.float32))
        self.bands = nn.Buffer(torch.tensor(np.tile(bands, 2)[..., None], dtype=torch.float32))

    def forward(self, waveform: Tensor) -> Tensor:
        parts = functional.conv1d(waveform[:, None], self.waves, stride=_HOP, padding=_HOP)
        return (functional.conv1d(parts * parts, self.bands) + 1e-6).log()
