"""LeNet-5, and a ResNet-20 that can be trained on from its ONNX file."""

from pathlib import Path

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn
from torch.nn import functional


def lenet5() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(1, 6, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()),
        *(nn.Linear(400, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, 10)),
    )


class ResNet(nn.Module):
    """A CIFAR ResNet with padded shortcuts, whose ONNX file has its normalisation folded in.

    Batch normalisation is put back, set to change nothing on `sample`, so that it trains well.
    """

    def __init__(self, path: Path, sample: Tensor, classes: int) -> None:
        super().__init__()
        graph = onnx.load(path).graph
        values = {tensor.name: tensor for tensor in graph.initializer}
        values |= {n.output[0]: n.attribute[0].t for n in graph.node if n.op_type == "Constant"}

        def weights(op: str) -> list[list[Tensor]]:
            names = (node.input[1:] for node in graph.node if node.op_type == op)
            return [[torch.tensor(numpy_helper.to_array(values[n])) for n in row] for row in names]

        self.mean, self.std = nn.Buffer(weights("Sub")[0][0]), nn.Buffer(weights("Div")[0][0])
        self.layers = nn.ModuleList(_layer(*pair) for pair in weights("Conv"))
        ((weight, bias),) = weights("Gemm")
        self.head = nn.Linear(weight.shape[1], classes)
        if classes == len(bias):
            self.head.load_state_dict({"weight": weight, "bias": bias})
        self._settle(sample)

    def forward(self, image: Tensor) -> Tensor:
        x = functional.relu(self.layers[0]((image - self.mean) / self.std))
        for first, second in zip(self.layers[1::2], self.layers[2::2], strict=True):
            residual = second(functional.relu(first(x)))
            if added := residual.shape[1] - x.shape[1]:
                x = functional.pad(x[:, :, ::2, ::2], (0, 0, 0, 0, added // 2, added // 2))
            x = functional.relu(x + residual)
        logits: Tensor = self.head(x.mean(dim=(2, 3)))
        return logits

    @torch.no_grad()
    def _settle(self, sample: Tensor) -> None:
        def match(norm: nn.Module, inputs: tuple[Tensor]) -> None:
            variance, mean = torch.var_mean(inputs[0], dim=(0, 2, 3))
            own = {"running_mean": mean, "running_var": variance}
            norm.load_state_dict(own | {"bias": mean, "weight": (variance + 1e-5).sqrt()}, False)

        norms = (module for module in self.modules() if isinstance(module, nn.BatchNorm2d))
        hooks = [norm.register_forward_pre_hook(match) for norm in norms]
        self.eval()(sample)
        for hook in hooks:
            hook.remove()


def _layer(weight: Tensor, bias: Tensor) -> nn.Module:
    outputs, inputs = weight.shape[:2]
    convolution = nn.Conv2d(inputs, outputs, 3, 2 if outputs == 2 * inputs else 1, 1)
    convolution.load_state_dict({"weight": weight, "bias": bias})
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))
