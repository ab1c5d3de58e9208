"""Query attacks whose every query goes through the sidecar."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import grpc
import numpy as np
import torch
from torch import Tensor

from benchmarks.operations.traffic import INFER, MODEL, OPTIONS, logits, request
from nccr.detector.tensors import Array
from nccr.serving.grpc.protocol.messages import Message, ModelInferResponse
from nccr.toolkit.attacks.base import Method, Model, seeded

Ask = Callable[[Array], Message]


@contextmanager
def asking(address: str, model: str = MODEL) -> Iterator[Ask]:
    with grpc.insecure_channel(address, OPTIONS) as channel:
        infer: Any = channel.unary_unary(INFER)
        yield lambda x: ModelInferResponse.FromString(infer(request(x, model=model), timeout=60))


def foolbox_hop_skip_jump(model: Model, x: Tensor, classes: Tensor) -> Tensor:
    """As it comes, with its own search for a start and no rounding."""
    os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")
    import foolbox

    class Module(torch.nn.Module):
        def forward(self, rows: Tensor) -> Tensor:
            return model(rows)

    wrapped = foolbox.PyTorchModel(Module().eval(), bounds=(0, 1))
    found: Tensor = foolbox.attacks.HopSkipJumpAttack().run(wrapped, x, classes)
    return found


@dataclass
class Trial:
    queries: int = 0
    noticed_at: int | None = None


class _Enough(Exception):
    pass


def attack(ask: Ask, method: Method, row: Array, label: int, *, limit: int, seed: int) -> Trial:
    """Runs until the attack ends or has made `limit` queries."""
    trial = Trial()

    def query(one: Array) -> Array:
        if trial.queries == limit:
            raise _Enough
        response = ask(one[None])
        trial.queries += 1
        if response.parameters["nccr_probing"].bool_param and not trial.noticed_at:
            trial.noticed_at = trial.queries
        return logits(response)

    def model(unit: Tensor, /, rows: Tensor | None = None) -> Tensor:
        return torch.tensor(np.concatenate([query(one) for one in unit.detach().numpy()]))

    with suppress(_Enough), seeded(np.random.default_rng(seed)):
        method(model, torch.tensor(row[None]), torch.tensor([label]))
    return trial


def with_noise(method: Method, deviation: float) -> Method:
    """An attacker who knows of the watch, and adds fresh noise to each query."""

    def noisy(model: Model, x: Tensor, classes: Tensor) -> Tensor:
        def blurred(unit: Tensor, /, rows: Tensor | None = None) -> Tensor:
            return model((unit + deviation * torch.randn_like(unit)).clamp(0, 1))

        return method(blurred, x, classes)

    return noisy
