"""Serve the flowers model's bundle to Triton clients that differ."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
import tritonclient.grpc as triton
from torch.nn import functional

from benchmarks.photographs.clients import CLIENTS, MEAN, STD
from benchmarks.photographs.flowers import classes_of
from benchmarks.photographs.subjects import PhotoSubject
from benchmarks.tables import Table
from nccr.detector.tensors import Array
from nccr.serving.client import child_sidecar

_ATTACKED_ROWS, _EPSILON, _STEPS = 50, 2 / 255, (1, 5)


def resizing_table(subject: PhotoSubject, network: torch.nn.Module) -> Table:
    """`network` is the subject's model in torch."""
    table: Table = [
        ["The client", "Accuracy", "Clean pictures flagged", "FGSM caught", "PGD caught"]
    ]
    with (
        child_sidecar(subject.bundle()) as ready,
        triton.InferenceServerClient(ready["grpc"]) as client,
    ):
        for name, row_of in CLIENTS.items():
            measure = partial(_measure, partial(_ask, client), network, row_of, subject.judged)
            table.append([name, *subject.store.json(name, measure)])
    return table


def _ask(client: triton.InferenceServerClient, row: Array) -> tuple[int, bool]:
    """The model's class, and whether the row was flagged."""
    tensor = triton.InferInput("image", [1, *row.shape], "FP32").set_data_from_numpy(row[None])
    answer = client.infer("model", [tensor])
    flagged = answer.get_response().parameters["nccr_flagged"].bool_param
    return int(answer.as_numpy("logits").argmax()), flagged


def _measure(
    ask: Callable[[Array], tuple[int, bool]],
    network: torch.nn.Module,
    row_of: Callable[[Path], Array],
    paths: list[Path],
) -> list[str]:
    labels = np.array(classes_of(paths))
    predicted, flagged = np.transpose([ask(row_of(path)) for path in paths])

    def caught(steps: int) -> str:
        hits = []
        for index in np.flatnonzero(predicted == labels)[:_ATTACKED_ROWS].tolist():
            answer, hit = ask(_pgd(network, row_of(paths[index]), labels[index], steps))
            hits += [hit] * int(answer != labels[index])
        return f"{sum(hits)} of {len(hits)}"

    return [
        f"{np.mean(predicted == labels):.1%}",
        f"{flagged.sum()} of {len(paths)} ({flagged.mean():.1%})",
        *map(caught, _STEPS),
    ]


def _pgd(network: torch.nn.Module, row: Array, label: int, steps: int) -> Array:
    """One step is FGSM."""
    mean, std = (torch.tensor(values)[:, None, None] for values in (MEAN, STD))
    moved = start = torch.tensor(row) * std + mean
    for _ in range(steps):
        moved = moved.detach().requires_grad_()
        loss = functional.cross_entropy(
            network(((moved - mean) / std)[None])[0], torch.tensor(label)
        )
        step = _EPSILON / min(steps, 2) * torch.autograd.grad(loss, moved)[0].sign()
        moved = (moved + step).clamp(start - _EPSILON, start + _EPSILON).clamp(0, 1)
    return np.asarray(((moved.detach() * 255).round() / 255 - mean) / std)
