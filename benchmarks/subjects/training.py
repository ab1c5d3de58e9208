"""Train a network, and write it as ONNX."""

import warnings
from collections.abc import Callable
from math import ceil
from pathlib import Path

import torch
from torch import Tensor, nn

from benchmarks.zoo.exports import export
from nccr.detector.tensors import Array

_BATCH = 48


def train(
    network: nn.Module,
    x: Array,
    y: Array,
    *,
    epochs: int,
    rate: float,
    vary: Callable[[Tensor], Tensor] | None = None,
) -> nn.Module:
    """It trains on a GPU if there is one, and ends on the CPU."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    rows, labels = torch.tensor(x), torch.tensor(y, dtype=torch.int64)
    network.to(device)
    if rows.ndim == 4:  # About twice as fast on a CPU.
        network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    steps = ceil(len(rows) / _BATCH)
    optimiser = torch.optim.AdamW(network.train().parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, epochs * steps, pct_start=0.15)
    for _ in range(epochs):
        for chosen in torch.randperm(len(rows)).tensor_split(steps):
            optimiser.zero_grad()
            batch = vary(rows[chosen]) if vary else rows[chosen]
            logits = network(batch.to(device))
            torch.autograd.backward(nn.functional.cross_entropy(logits, labels[chosen].to(device)))
            optimiser.step()
            schedule.step()
    return network.cpu().eval()


def write(network: nn.Module, x: Array, path: Path) -> None:
    """Export the network atomically, so that an interrupted run leaves no broken model."""
    partial = path.with_suffix(".partial")
    name, free = ("waveform", {0: "n", 1: "samples"}) if x.ndim == 2 else ("image", None)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        export(network, [x], partial, [name], opset=17, free=free)
    partial.replace(path)
