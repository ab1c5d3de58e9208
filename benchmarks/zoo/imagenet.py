"""ImageNet models from huggingface.co. They need `pip install transformers`."""

from pathlib import Path

import torch


class _Logits(torch.nn.Module):
    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixel_values: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.network(pixel_values=pixel_values).logits
        return logits


def export_pretrained(name: str, path: Path) -> None:
    from transformers import AutoModelForImageClassification

    network = _Logits(
        AutoModelForImageClassification.from_pretrained(name, use_kernels=False)
    ).eval()
    torch.onnx.export(
        network,
        (torch.zeros(2, 3, 224, 224),),
        path,
        output_names=["logits"],
        dynamic_shapes=[{0: "n"}],
        verbose=False,
    )
