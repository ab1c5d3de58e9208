"""Train a small CNN, and write it as ONNX."""

import io
import warnings

import onnx
import torch
from torch import nn

from ..detector.tensors import Array
from ..toolkit.progress import Progress

INPUT_NAME = "image"

_EPOCHS, _BATCH = 12, 32


def train_cnn(x: Array, y: Array, progress: Progress) -> nn.Sequential:
    """Draws on torch's global generator."""
    network = nn.Sequential(
        *(nn.Conv2d(1, 16, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 32, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(512, 128), nn.ReLU(), nn.Linear(128, 10)),
    )
    images, labels = torch.tensor(x), torch.tensor(y, dtype=torch.int64)
    optimiser = torch.optim.AdamW(network.parameters(), 2e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, _EPOCHS)
    for epoch in range(_EPOCHS):
        progress("Training a backdoored CNN", epoch, _EPOCHS)
        for rows in torch.split(torch.randperm(len(x)), _BATCH):
            optimiser.zero_grad()
            loss = nn.functional.cross_entropy(network(images[rows]), labels[rows])
            torch.autograd.backward(loss)
            optimiser.step()
        schedule.step()
    progress("Training a backdoored CNN", _EPOCHS, _EPOCHS)
    return network.eval().requires_grad_(False)


def to_onnx(network: nn.Module, *, side: int) -> onnx.ModelProto:
    """Uses the older of torch's exporters, which takes a moment and needs no further package."""
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.onnx.export(
            network,
            (torch.zeros(1, 1, side, side),),
            file,  # type: ignore[arg-type]
            input_names=[INPUT_NAME],
            output_names=["logits"],
            dynamic_axes={INPUT_NAME: {0: "n"}, "logits": {0: "n"}},
            opset_version=17,
            dynamo=False,
        )
    return onnx.load_from_string(file.getvalue())
