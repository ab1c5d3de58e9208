"""Train a small network on the set itself."""

import io
import warnings
from collections.abc import Callable
from functools import partial
from math import ceil

import numpy as np
import torch
from torch import nn

from ....detector.runtime.devices import Target
from ....detector.tensors import Array
from ....toolkit.autodiff.device import HOST, device_for, reporting_a_full_gpu
from ....toolkit.data.dataset import Dataset
from ....toolkit.progress import Progress
from .networks import picture_network, sound_network

_STAGE = "Training a small network on the set"
_BATCH, _RATE, _WARM_UP = 64, 4e-3, 0.15
_ROWS_TO_SHOW, _LEAST_EPOCHS, _MOST_EPOCHS = 60_000, 2, 20

Advance = Callable[[int, int], None]
"""Reports progress, as the steps done and the steps in all."""


def learn(data: Dataset, classes: Array, seed: int, progress: Progress, target: Target) -> bytes:
    """An ONNX model. `classes` has each row's class index, or a negative number to leave it out."""
    network = _trained(data, classes, 1, seed, partial(progress, _STAGE), target)
    return _as_onnx(network, _example(data))


def held_out_answers(
    data: Dataset,
    classes: Array,
    held_out: Array,
    effort: float,
    seed: int,
    progress: Progress,
    target: Target,
) -> Array:
    """What a network answers on these rows, after `effort` of the usual training on the rest."""
    rest = classes.copy()
    rest[held_out] = -1
    stage = f"Testing {'a' if effort < 1 else 'a longer-trained'} network on rows held out"
    network = _trained(data, rest, effort, seed, partial(progress, stage), target)
    with torch.no_grad():
        parts = [network(torch.tensor(batch.x)) for batch in data.batches(held_out)]
    return torch.cat(parts).argmax(dim=1).numpy()


def _example(data: Dataset) -> torch.Tensor:
    return torch.tensor(next(data.scan(limit=1))[1].x)


def _trained(
    data: Dataset, classes: Array, effort: float, seed: int, advance: Advance, target: Target
) -> nn.Module:
    rng, example = np.random.default_rng(seed), _example(data)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        count = int(classes.max()) + 1
        if example.ndim == 2:
            network = sound_network(count)
        else:  # Channels last is about twice as fast on a CPU.
            network = picture_network(tuple(example.shape[1:]), count)
            network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    with reporting_a_full_gpu(target):
        _train(network, device_for(target), data, classes, effort, rng, advance)
    return network.to(HOST).eval()


def _train(
    network: nn.Module,
    device: torch.device,
    data: Dataset,
    classes: Array,
    effort: float,
    rng: np.random.Generator,
    advance: Advance,
) -> None:
    labelled = np.flatnonzero(classes >= 0)
    epochs = min(max(round(_ROWS_TO_SHOW / len(labelled)), _LEAST_EPOCHS), _MOST_EPOCHS)
    epochs = ceil(effort * epochs)
    steps, done = epochs * ceil(len(labelled) / _BATCH), 0
    optimiser = torch.optim.AdamW(network.to(device).parameters(), fused=True)
    for _ in range(epochs):
        for rows, batch in data.scan(rng.permutation(labelled), limit=_BATCH):
            done += 1
            if len(rows) > 1:  # One row has no batch statistics.
                share = min(done / steps, 1)
                schedule = min(share / _WARM_UP, (1 - share) / (1 - _WARM_UP))
                optimiser.param_groups[0]["lr"] = _RATE * schedule
                optimiser.zero_grad()
                logits = network(torch.tensor(batch.x).to(device))
                wanted = torch.tensor(classes[rows]).long().to(device)
                torch.autograd.backward(nn.functional.cross_entropy(logits, wanted))
                optimiser.step()
            advance(min(done, steps), steps)


def _as_onnx(network: nn.Module, example: torch.Tensor) -> bytes:
    """Exported by the older of torch's exporters, since the newer needs onnxscript besides."""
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
