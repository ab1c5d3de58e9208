"""Query attacks whose every query goes through the sidecar."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from math import inf
from typing import Any

import grpc
import numpy as np
import torch
from torch import Tensor

from benchmarks.operations.traffic import MODEL, OPTIONS, Payload, Reply
from nccr.detector.tensors import Array
from nccr.serving.grpc.protocol.messages import INFER, ModelInferResponse
from nccr.toolkit.attacks.base import Method, Network, seeded
from nccr.toolkit.attacks.queries import margin_loss

_SIMBA_STEP = 0.2

Ask = Callable[[Array], Reply]


@contextmanager
def asking(address: str, model: str = MODEL, name: str = "image") -> Iterator[Ask]:
    with grpc.insecure_channel(address, OPTIONS) as channel:
        infer: Any = channel.unary_unary(INFER)

        def ask(x: Array) -> Reply:
            answer = infer(Payload(x, model, name=name).message, timeout=60)
            return Reply.of_message(ModelInferResponse.FromString(answer))

        yield ask


def foolbox_hop_skip_jump(model: Network, x: Tensor, classes: Tensor) -> Tensor:
    """Foolbox's attack unchanged, with its own search for a start and no rounding."""
    return _foolbox("HopSkipJumpAttack", model, x, classes)


def foolbox_boundary(model: Network, x: Tensor, classes: Tensor) -> Tensor:
    return _foolbox("BoundaryAttack", model, x, classes)


def _foolbox(name: str, model: Network, x: Tensor, classes: Tensor) -> Tensor:
    os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")
    import foolbox

    class Module(torch.nn.Module):
        def forward(self, rows: Tensor) -> Tensor:
            return model(rows)

    wrapped = foolbox.PyTorchModel(Module().eval(), bounds=(0, 1))
    found: Tensor = getattr(foolbox.attacks, name)().run(wrapped, x, classes)
    return found


def nes(epsilon: float, *, pairs: int = 10, deviation: float = 0.002) -> Method:
    """PGD on gradients that are estimated from pairs of noisy queries (Ilyas et al., 2018)."""

    def method(model: Network, x: Tensor, classes: Tensor) -> Tensor:
        point = x
        while margin_loss(model(point), classes) <= 0:
            gradient = torch.zeros_like(x)
            for noise in torch.randn(pairs, *x.shape):
                up, down = (model(point + sign * deviation * noise) for sign in (1, -1))
                gradient += (margin_loss(up, classes) - margin_loss(down, classes)) * noise
            step = point + epsilon / 4 * gradient.sign() - x
            point = (x + step.clamp(-epsilon, epsilon)).clamp(0, 1)
        return point

    return method


def simba(model: Network, x: Tensor, classes: Tensor) -> Tensor:
    """Move one value at a time, and keep what makes the class less likely (Guo et al., 2019)."""

    def likelihood(rows: Tensor) -> tuple[float, bool]:
        logits = model(rows)[0].double()
        return float(logits.softmax(0)[classes[0]]), bool(logits.argmax() != classes[0])

    best, fooled = likelihood(x)
    for place in torch.randperm(x.numel()):
        for step in (_SIMBA_STEP, -_SIMBA_STEP):
            if fooled:
                return x
            tried = x.flatten().index_add(0, place[None], torch.tensor([step]))
            tried = tried.clamp(0, 1).reshape(x.shape)
            found, fooled = likelihood(tried)
            if found < best or fooled:
                x, best = tried, found
                break
    return x


@dataclass
class QueryAttackResult:
    """How many queries an attack made, and the first that the sidecar called probing."""

    queries: int = 0
    noticed_at: int | None = None


class _QueryLimitReached(Exception):
    """Ends an attack that has made all the queries that it may."""


def attack(
    ask: Ask, method: Method, row: Array, label: int, *, limit: int, seed: int, enough: float = inf
) -> QueryAttackResult:
    """Runs until the attack ends, has made `limit` queries, or is noticed and has made `enough`."""
    trial = QueryAttackResult()

    def query(one: Array) -> Array:
        if trial.queries == limit or (trial.noticed_at and trial.queries >= enough):
            raise _QueryLimitReached
        response = ask(one[None])
        trial.queries += 1
        if response.probing and not trial.noticed_at:
            trial.noticed_at = trial.queries
        return response.logits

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
