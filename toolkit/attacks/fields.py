"""Attacks on a table's rows, as someone who fills in a form or shapes a payment would make them.

`copied_fields` and `blend` are held out, like the attacks of `unseen.py`: never train or tune on
them.
"""

from math import ceil

import torch
from torch import Tensor

from .base import Method, Network
from .descent import fool
from .queries import margin_loss
from .smooth import to_usual_margin

_TRIALS_AT_ONCE = 4096


def towards(target: int, attack: Method) -> Method:
    """An attack that counts only `target` as a wrong class. It sees a model of two classes."""

    def method(model: Network, x: Tensor, classes: Tensor) -> Tensor:
        def pair(unit: Tensor, /, rows: Tensor | None = None) -> Tensor:
            logits = model(unit, rows)
            others = logits.index_fill(1, torch.tensor([target]), -torch.inf).amax(dim=1)
            return torch.stack([others, logits[:, target]], dim=1)

        return attack(pair, x, torch.zeros_like(classes))

    return method


def until_fooled(*, step: float, epsilon: float) -> Method:
    """PGD that stops at the first step that fools the model, as an attacker's own loop does.

    A bisection would end so near the boundary that its narrow margin would give it away.
    """

    def method(model: Network, x: Tensor, classes: Tensor) -> Tensor:
        moved, rows = x.clone(), torch.arange(len(x))
        for _ in range(ceil(1.5 * epsilon / step)):
            unit = moved[rows].requires_grad_()
            lead = margin_loss(model(unit, rows), classes[rows])
            (gradient,) = torch.autograd.grad(lead.sum(), unit)
            if not len(rows := rows[lead <= 0]):
                break
            further = moved[rows] + step * gradient[lead <= 0].nan_to_num(0, 0, 0).sign()
            moved[rows] = further.clamp(x[rows] - epsilon, x[rows] + epsilon)
        return moved

    return method


def edits(*, fields: int, epsilon: float, steps: int = 10, whim: float = 0) -> Method:
    """PGD on the few fields that help most, each tried alone at `epsilon` up and down.

    With `whim`, each field's help is multiplied by the exponential of so much Gaussian noise.
    """

    def method(model: Network, x: Tensor, classes: Tensor) -> Tensor:
        up, down = (_gains(model, x, classes, x + step) for step in (epsilon, -epsilon))
        gains = torch.maximum(up, down) * (whim * torch.randn_like(x)).exp()
        chosen = torch.zeros_like(x).scatter(1, gains.topk(min(fields, x.shape[1])).indices, 1)
        start = epsilon / 2 * (up - down).sign()
        return fool(
            model, classes, lambda step: x + chosen * step, start, bound=epsilon, steps=steps
        )

    return method


def copied_fields(honest: Tensor, *, fields: int) -> Method:
    """Copy fields from one of the `honest` rows, the most helpful first, until the model is fooled.

    It needs no gradients, and every value that it writes is a real one.
    """

    def method(model: Network, x: Tensor, classes: Tensor) -> Tensor:
        donors, moved = honest[torch.randint(len(honest), (len(x),))], x.clone()
        for _ in range(fields):
            with torch.no_grad():
                (rows,) = torch.where(margin_loss(model(moved), classes) <= 0)
            best = _gains(model, moved, classes, donors).argmax(dim=1)[rows]
            moved[rows, best] = donors[rows, best]
        return moved

    return method


def blend(honest: Tensor) -> Method:
    """Move up to half way to one of the `honest` rows, until the model is as sure as it was."""

    def half_way(model: Network, x: Tensor, classes: Tensor) -> Tensor:
        return (x + honest[torch.randint(len(honest), (len(x),))]) / 2

    return to_usual_margin(half_way)


@torch.no_grad()
def _gains(model: Network, x: Tensor, classes: Tensor, values: Tensor) -> Tensor:
    """[rows, columns]: how much nearer a wrong class comes if that field alone takes its value."""
    found, fields = [], torch.arange(x.shape[1])
    for places in torch.split(torch.arange(x.numel()), _TRIALS_AT_ONCE):
        rows, columns = places // len(fields), places % len(fields)
        trials = torch.where(columns[:, None] == fields, values[rows], x[rows])
        found.append(margin_loss(model(trials, rows), classes[rows]))
    return torch.cat(found).view_as(x) - margin_loss(model(x), classes)[:, None]
