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
from nccr.toolkit.attacks.base import Method, Network, seeded

Ask = Callable[[Array], Message]


@contextmanager
def asking(address: str, model: str = MODEL) -> Iterator[Ask]:
    with grpc.insecure_channel(address, OPTIONS) as channel:
        infer: Any = channel.unary_unary(INFER)
        yield lambda x: ModelInferResponse.FromString(infer(request(x, model=model), timeout=60))


def foolbox_hop_skip_jump(model: Network, x: Tensor, classes: Tensor) -> Tensor:
    """Foolbox's attack unchanged, with its own search for a start and no rounding."""
    os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")
    import foolbox

    class Module(torch.nn.Module):
        def forward(self, rows: Tensor) -> Tensor:
            return model(rows)

    wrapped = foolbox.PyTorchModel(Module().eval(), bounds=(0, 1))
    found: Tensor = foolbox.attacks.HopSkipJumpAttack().run(wrapped, x, classes)
    return found


@dataclass
class QueryAttackResult:
    """How many queries an attack made, and the first that the sidecar called probing."""

    queries: int = 0
    noticed_at: int | None = None


class _QueryLimitReached(Exception):
    """Ends an attack that has made all the queries that it may."""


def attack(
    ask: Ask, method: Method, row: Array, label: int, *, limit: int, seed: int
) -> QueryAttackResult:
    """Runs until the attack ends or has made `limit` queries."""
    trial = QueryAttackResult()

    def query(one: Array) -> Array:
        if trial.queries == limit:
            raise _QueryLimitReached
        response = ask(one[None])
        trial.queries += 1
        if response.parameters["nccr_probing"].bool_param and not trial.noticed_at:
            trial.noticed_at = trial.queries
        return logits(response)

    def model(unit: Tensor, /, rows: Tensor | None = None) -> Tensor:
        return torch.tensor(np.concatenate([query(one) for one in unit.detach().numpy()]))

    with suppress(_QueryLimitReached), seeded(np.random.default_rng(seed)):
        method(model, torch.tensor(row[None]), torch.tensor([label]))
    return trial


def with_noise(method: Method, deviation: float) -> Method:
    """An attacker who adds fresh noise to each query, so that they are no near-duplicates."""

    def noisy(model: Network, x: Tensor, classes: Tensor) -> Tensor:
        def noisy_model(unit: Tensor, /, rows: Tensor | None = None) -> Tensor:
            return model((unit + deviation * torch.randn_like(unit)).clamp(0, 1))

        return method(noisy_model, x, classes)

    return noisy
