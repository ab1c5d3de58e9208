"""The flowers model: timm's ResNet-18 with a linear head for TensorFlow's flower photographs."""

from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn

from benchmarks.photographs.clients import SIDE, as_in_training

_WEIGHTS = "timm/resnet18.a1_in1k"
_MODEL_ROWS, _BUNDLE_ROWS = 1200, 1500


def deal(photos: Path) -> tuple[list[Path], list[Path], list[Path]]:
    """The photographs that train the model, those that fit its bundle, and those that judge it."""
    paths = sorted(photos.glob("*/*.jpg"))
    paths = [paths[index] for index in np.random.default_rng(0).permutation(len(paths))]
    end = _MODEL_ROWS + _BUNDLE_ROWS
    return paths[:_MODEL_ROWS], paths[_MODEL_ROWS:end], paths[end:]


def classes_of(paths: list[Path]) -> list[int]:
    names = sorted({path.parent.name for path in paths})
    return [names.index(path.parent.name) for path in paths]


class _Block(nn.Module):
    def __init__(self, narrow: int, wide: int) -> None:
        super().__init__()
        stride = wide // narrow
        self.conv1 = nn.Conv2d(narrow, wide, 3, stride, 1, bias=False)
        self.conv2 = nn.Conv2d(wide, wide, 3, 1, 1, bias=False)
        self.bn1, self.bn2 = nn.BatchNorm2d(wide), nn.BatchNorm2d(wide)
        shortcut = [nn.Conv2d(narrow, wide, 1, stride, bias=False), nn.BatchNorm2d(wide)]
        self.downsample = nn.Sequential(*shortcut if stride > 1 else [])

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.bn2(self.conv2(self.bn1(self.conv1(x)).relu())) + self.downsample(x))


def resnet18() -> nn.Sequential:
    """With its own head, for ImageNet. All but the last layer is the flowers model's backbone."""
    network = nn.Sequential()
    network.add_module("conv1", nn.Conv2d(3, 64, 7, 2, 3, bias=False))
    network.add_module("bn1", nn.BatchNorm2d(64))
    network.add_module("pool", nn.Sequential(nn.ReLU(), nn.MaxPool2d(3, 2, 1)))
    for number, (narrow, wide) in enumerate([(64, 64), (64, 128), (128, 256), (256, 512)], 1):
        stage = nn.Sequential(_Block(narrow, wide), _Block(wide, wide))
        network.add_module(f"layer{number}", stage)
    network.add_module("mean", nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten()))
    network.add_module("fc", nn.Linear(512, 1000))
    network.load_state_dict(load_file(hf_hub_download(_WEIGHTS, "model.safetensors")))
    return network.eval().requires_grad_(False)


def flowers_model(paths: list[Path], backbone: nn.Module | None = None) -> nn.Module:
    backbone = backbone or resnet18()[:-1]
    features = torch.cat([backbone(torch.tensor(as_in_training(path))[None]) for path in paths])
    head = linear_head(features, classes_of(paths))
    return nn.Sequential(backbone, head).requires_grad_(False).eval()


def linear_head(features: Tensor, classes: list[int]) -> nn.Linear:
    fitted = LogisticRegression(max_iter=2000).fit(features.numpy(), classes)
    head = nn.Linear(*fitted.coef_.shape[::-1])
    head.load_state_dict(
        {"weight": torch.tensor(fitted.coef_), "bias": torch.tensor(fitted.intercept_)}
    )
    return head


def export(network: nn.Module, path: Path) -> None:
    torch.onnx.export(
        network,
        (torch.zeros(1, 3, SIDE, SIDE),),
        path,
        input_names=["image"],
        output_names=["logits"],
        dynamic_axes={"image": {0: "n"}},
        dynamo=False,
    )
