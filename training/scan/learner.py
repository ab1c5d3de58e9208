"""Train a small network on the set itself."""

import io
import warnings
from math import ceil

import numpy as np
import torch
from torch import nn

from ...detector.runtime.devices import Target
from ...detector.tensors import Array
from ..autodiff.device import HOST, device_for, reporting_a_full_gpu
from ..data.dataset import Dataset
from ..progress import Progress
from .networks import picture_network, sound_network

_STAGE = "Training a small network on the set"
_BATCH, _RATE = 64, 4e-3
_ROWS_TO_SHOW, _LEAST_EPOCHS, _MOST_EPOCHS = 60_000, 2, 20


def learn(data: Dataset, classes: Array, seed: int, progress: Progress, target: Target) -> bytes:
    """An ONNX model. `classes` has each row's class index, or a negative number to leave it out."""
    rng = np.random.default_rng(seed)
    example = torch.tensor(next(data.scan(limit=1))[1].x)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        count = int(classes.max()) + 1
        if example.ndim == 2:
            network = sound_network(count)
        else:  # Channels last is about twice as fast on a CPU.
            network = picture_network(tuple(example.shape[1:]), count)
            network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    with reporting_a_full_gpu(target):
        _train(network, device_for(target), data, classes, rng, progress)
    return _as_onnx(network.to(HOST).eval(), example)


def _train(
    network: nn.Module,
    device: torch.device,
    data: Dataset,
    classes: Array,
    rng: np.random.Generator,
    progress: Progress,
) -> None:
    labelled = np.flatnonzero(classes >= 0)
    epochs = min(max(round(_ROWS_TO_SHOW / len(labelled)), _LEAST_EPOCHS), _MOST_EPOCHS)
    steps, done = epochs * ceil(len(labelled) / _BATCH), 0
    optimiser = torch.optim.AdamW(network.to(device).parameters(), fused=True)
    for _ in range(epochs):
        for rows, batch in data.scan(rng.permutation(labelled), limit=_BATCH):
            done += 1
            if len(rows) > 1:  # One row has no batch statistics.
                share = min(done / steps, 1)
                optimiser.param_groups[0]["lr"] = _RATE * min(share / 0.15, (1 - share) / 0.85)
                optimiser.zero_grad()
                logits = network(torch.tensor(batch.x).to(device))
                wanted = torch.tensor(classes[rows]).long().to(device)
                torch.autograd.backward(nn.functional.cross_entropy(logits, wanted))
                optimiser.step()
            progress(_STAGE, min(done, steps), steps)


def _as_onnx(network: nn.Module, example: torch.Tensor) -> bytes:
    """By the older of torch's exporters, since the newer needs onnxscript besides."""
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network,
            (example,),
            file,  # type: ignore[arg-type]
            input_names=["rows"],
            output_names=["logits"],
            dynamic_axes={"rows": {0: "n"}},
            opset_version=17,
            dynamo=False,
        )
    return file.getvalue()
