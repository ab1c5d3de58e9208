"""The attacks that Foolbox has."""

import os
import warnings
from typing import Any

import torch
from torch import Tensor

from .base import Method, Model

# Foolbox imports GitPython, which otherwise raises on a machine without git.
os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")
with warnings.catch_warnings():
    warnings.simplefilter("ignore", DeprecationWarning)
    import foolbox


def fgsm(*, budget: float) -> Method:
    return _unsaturated(_method(foolbox.attacks.LinfFastGradientAttack(), epsilon=budget))


def pgd(*, budget: float, steps: int = 10) -> Method:
    """L-infinity PGD from a random start."""
    attack = foolbox.attacks.LinfProjectedGradientDescentAttack(
        rel_stepsize=2.5 / steps, steps=steps
    )
    return _unsaturated(_method(attack, epsilon=budget))


def deepfool(*, overshoot: float = 0.02, steps: int = 15, candidates: int = 3) -> Method:
    return _method(
        foolbox.attacks.L2DeepFoolAttack(steps=steps, candidates=candidates, overshoot=overshoot)
    )


def carlini_wagner(*, stepsize: float, steps: int = 25, searches: int = 3) -> Method:
    """C&W L2 with a confidence of 0."""
    attack = foolbox.attacks.L2CarliniWagnerAttack(
        binary_search_steps=searches,
        steps=steps,
        stepsize=stepsize,
        initial_const=0.1,
        abort_early=False,
    )
    search = _method(attack)

    def method(model: Model, x: Tensor, classes: Tensor) -> Tensor:
        found = search(model, x, classes)
        # Foolbox answers a failure with a blank row, which would pass for a success.
        failed = ~found.flatten(1).any(dim=1)
        found[failed] = x[failed]
        return found

    return method


def _unsaturated(attack: Method) -> Method:
    """Give a sign-gradient attack the slope of cross-entropy, however sure the model is.

    Cross-entropy rises with the rivals' lead over the true class, so the two slopes have the
    same signs. But its own rounds to zero on large logits, and the model would look robust.
    """

    def method(model: Model, x: Tensor, classes: Tensor) -> Tensor:
        def tied(unit: Tensor, /, rows: Tensor | None = None) -> Tensor:
            """Two logits of 0, the second of which has the lead's gradient."""
            logits, own = model(unit, rows), classes[:, None]
            rivals = logits.scatter(1, own, -torch.inf).logsumexp(dim=1, keepdim=True)
            lead = rivals - logits.gather(1, own)
            return torch.cat([torch.zeros_like(lead), lead - lead.detach()], dim=1)

        return attack(tied, x, torch.zeros_like(classes))

    return method


class _Module(torch.nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.forward = model


def _method(attack: Any, **settings: float) -> Method:
    def method(model: Model, x: Tensor, classes: Tensor) -> Tensor:
        wrapped = foolbox.models.PyTorchModel(_Module(model).eval(), bounds=(0, 1), device="cpu")
        result: Tensor = attack.run(wrapped, x, classes, **settings)
        return result

    return method
