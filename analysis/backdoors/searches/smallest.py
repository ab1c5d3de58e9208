"""Find the smallest trigger of a shape that sends most clean rows to a class.

Each step moves the trigger within its size, and then shrinks the size if enough rows arrived, or
grows it if too few did. The size settles where the share that arrives is `_GOAL`.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ....detector.tensors import Array
from ..examined import ExaminedModel
from .network import lead
from .triggers import Triggers

Network = Callable[[Tensor, Array, Mapping[str, Tensor]], Tensor]
"""As a `SearchedNetwork` is called."""

ROWS = 4
"""For each class, in each step."""
ANY_OTHER = -1
"""In place of a class: each row is to leave its own, for whichever is nearest."""


_GOAL, _GAIN = 0.7, 0.5
_FIRST_STEPS = 3
"""The size is left alone until the trigger has had time to fill it."""
_SETTLED = 0.25
"""The last share of the steps, over which the size is averaged."""


def smallest(
    model: ExaminedModel,
    network: Network,
    triggers: Triggers,
    targets: Sequence[int],
    seed: int,
) -> Array:
    """The logarithm of each target's size. `triggers` is left holding what was found."""
    rng, sizes = np.random.default_rng(seed), []
    for step in range(triggers.steps):
        rate = 1 - 0.8 * step / triggers.steps
        places = draw(model, targets, ROWS, rng)
        x = triggers.apply(torch.tensor(model.unit(places)))
        logits = network(x, places, triggers.fed())
        loss, leads = _towards(logits, model.answers[places], targets)
        (gradient,) = torch.autograd.grad(loss, triggers.values)
        if step >= _FIRST_STEPS:
            _resize(triggers, leads, rate)
        triggers.descend(gradient.nan_to_num(0, 0, 0), rate)
        sizes.append(triggers.size.log())
    return torch.stack(sizes[-round(_SETTLED * len(sizes)) :]).mean(dim=0).numpy()


def draw(
    model: ExaminedModel, targets: Sequence[int], count: int, rng: np.random.Generator
) -> Array:
    """The places of `count` rows of other classes, for each target in turn.

    The targets share their rows as far as they can, so that luck does not tell them apart.
    """
    order = rng.permutation(model.searched)
    answers = model.answers[order]
    return np.concatenate([np.resize(order[answers != each][:count], count) for each in targets])


def _towards(logits: Tensor, answers: Array, targets: Sequence[int]) -> tuple[Tensor, Tensor]:
    """A loss that falls as rows go to their targets, and by how much each is there."""
    own = torch.tensor(answers)
    wanted = torch.tensor(targets).repeat_interleave(len(own) // len(targets))
    nearest = logits.detach().scatter(1, own[:, None], -torch.inf).argmax(dim=1)
    wanted = wanted.where(wanted != ANY_OTHER, nearest)
    loss = functional.cross_entropy(2 * logits, wanted, reduction="sum")
    return loss, lead(logits.detach(), wanted).view(len(targets), -1)


def _resize(triggers: Triggers, leads: Tensor, rate: float) -> None:
    """A row that is near the boundary counts in part, which steadies the size."""
    arrived = torch.sigmoid(10 * leads.nan_to_num(-1)).mean(dim=1)
    triggers.size *= (_GAIN * rate * (_GOAL - arrived)).exp()
    triggers.size.clamp_(max=triggers.largest)
