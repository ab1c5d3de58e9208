"""The zoo's architectures for pictures. Each takes pixels in 0..1 and gives logits."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn


class Normalisation(nn.Module):
    """A first layer that standardises each channel."""

    def __init__(self, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__()
        self.mean, self.std = (nn.Buffer(torch.tensor(v)[:, None, None]) for v in (mean, std))

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean) / self.std


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            *_convolution(inputs, outputs, stride=stride),
            nn.ReLU(),
            *_convolution(outputs, outputs),
        )
        self.shortcut = nn.Sequential(*_convolution(inputs, outputs, 1, stride=stride))

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.branch(x) + self.shortcut(x))


def vgg(channels: int, side: int, classes: int) -> nn.Module:
    """Six convolutions with max pooling, then two dense layers."""
    network = nn.Sequential()
    for inputs, outputs in pairwise([channels, 16, 32, 64]):
        network.extend([*_convolution(inputs, outputs), nn.ReLU()])
        network.extend([*_convolution(outputs, outputs), nn.ReLU(), nn.MaxPool2d(2)])
    dense = [nn.Linear(64 * (side // 8) ** 2, 64), nn.ReLU(), nn.Linear(64, classes)]
    return network.extend([nn.Flatten(), *dense])


def resnet8(channels: int, classes: int) -> nn.Module:
    """Three residual blocks, then global average pooling."""
    blocks = [_Residual(16, 16, 1), _Residual(16, 32, 2), _Residual(32, 64, 2)]
    return nn.Sequential(*_convolution(channels, 16), nn.ReLU(), *blocks, *_head(64, classes))


def mobilenet(channels: int, classes: int) -> nn.Module:
    """Five depthwise separable convolutions, with SiLU in place of ReLU."""
    network = nn.Sequential(*_convolution(channels, 16), nn.SiLU())
    widths = pairwise([16, 32, 48, 96, 96, 128])
    for (inputs, outputs), stride in zip(widths, [2, 1, 2, 1, 1], strict=True):
        network.extend([*_convolution(inputs, inputs, stride=stride, groups=inputs), nn.SiLU()])
        network.extend([*_convolution(inputs, outputs, 1), nn.SiLU()])
    return network.extend(_head(128, classes))


def _convolution(
    inputs: int, outputs: int, width: int = 3, *, stride: int = 1, groups: int = 1
) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, width, stride, width // 2, groups=groups, bias=False)
    return [convolution, nn.BatchNorm2d(outputs)]


def _head(inputs: int, classes: int) -> list[nn.Module]:
    return [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(inputs, classes)]
