"""Train a small CNN, and write it as ONNX."""

from typing import Any

import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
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


def to_onnx(network: nn.Sequential, *, side: int) -> onnx.ModelProto:
    """Written layer by layer, because torch's exporter needs onnxscript besides."""
    nodes, weights = [], []
    tensor = INPUT_NAME
    for number, layer in enumerate(network):
        name = "logits" if number == len(network) - 1 else f"layer_{number}"
        own = [
            numpy_helper.from_array(p.numpy(), f"{name}.{k}") for k, p in layer.named_parameters()
        ]
        op, attributes = _OPS[type(layer)]
        nodes.append(helper.make_node(op, [tensor, *(w.name for w in own)], [name], **attributes))
        weights += own
        tensor = name
    graph = helper.make_graph(
        nodes,
        "digits",
        [helper.make_tensor_value_info(INPUT_NAME, TensorProto.FLOAT, ["n", 1, side, side])],
        [helper.make_tensor_value_info(tensor, TensorProto.FLOAT, ["n", 10])],
        weights,
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


_OPS: dict[type[nn.Module], tuple[str, dict[str, Any]]] = {
    nn.Conv2d: ("Conv", {}),
    nn.ReLU: ("Relu", {}),
    nn.MaxPool2d: ("MaxPool", {"kernel_shape": [2, 2], "strides": [2, 2]}),
    nn.Flatten: ("Flatten", {}),
    nn.Linear: ("Gemm", {"transB": 1}),
}
