"""The attacks that come from Foolbox: FGSM, PGD, DeepFool, C&W L2 and HopSkipJump."""

import os
import warnings
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .base import Method, Network
from .boundary import Fooled, estimate_normal, find_start
from .descent import soft_margin
from .queries import logits_of_variants, random_targets

# Foolbox imports GitPython, which otherwise raises on a machine without git.
os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")
with warnings.catch_warnings():
    warnings.simplefilter("ignore", DeprecationWarning)
    import foolbox

_BOUNDARY_PRECISION = 2**-12
"""How closely HopSkipJump bisects, as a share of the distance. It also sizes the probes."""


def fgsm(*, epsilon: float) -> Method:
    return _unsaturated(_from_foolbox(foolbox.attacks.LinfFastGradientAttack(), epsilon=epsilon))


def pgd(*, epsilon: float, steps: int = 10, targeted: bool = False) -> Method:
    """L-infinity PGD from a random start. If `targeted`, it aims at a random other class."""
    attack = foolbox.attacks.LinfProjectedGradientDescentAttack(
        rel_stepsize=2.5 / steps, steps=steps
    )
    return _unsaturated(_from_foolbox(attack, epsilon=epsilon), targeted=targeted)


def pgd_l2(*, epsilon: float, steps: int = 10, targeted: bool = False) -> Method:
    """As `pgd`, within an L2 radius. Rounding to 8 bits afterwards may add a little to it."""
    attack = foolbox.attacks.L2ProjectedGradientDescentAttack(rel_stepsize=2.5 / steps, steps=steps)
    return _unsaturated(_from_foolbox(attack, epsilon=epsilon), targeted=targeted)


def deepfool(*, overshoot: float = 0.02, steps: int = 15, candidates: int = 3) -> Method:
    return _from_foolbox(
        foolbox.attacks.L2DeepFoolAttack(steps=steps, candidates=candidates, overshoot=overshoot)
    )


def carlini_wagner(
    *, stepsize: float, steps: int = 25, searches: int = 3, confidence: float = 0
) -> Method:
    """C&W L2. A row whose margin never reaches `confidence` comes back unchanged."""
    attack = foolbox.attacks.L2CarliniWagnerAttack(
        binary_search_steps=searches,
        steps=steps,
        stepsize=stepsize,
        confidence=confidence,
        # A wider margin is further away, and a few searches cannot raise the constant far.
        initial_const=0.1 * (1 + confidence),
        abort_early=False,
    )
    search = _from_foolbox(attack)

    def method(model: Network, x: Tensor, classes: Tensor) -> Tensor:
        found = search(model, x, classes)
        # Foolbox answers a failure with a blank row, which would pass for a success.
        failed = ~found.flatten(1).any(dim=1)
        found[failed] = x[failed]
        return found

    return method


def hop_skip_jump(*, eight_bit: bool, steps: int = 20, probes: int = 35) -> Method:
    """HopSkipJump in L2, from labels alone. A row with no start comes back unchanged.

    `eight_bit` says whether the model rounds its input. Step t costs `probes` * sqrt(t) queries
    and about 15 more, so the defaults come to 2,500 a row.
    """

    def walk(fooled: Fooled, row: Tensor, others: Tensor) -> Tensor:
        if fooled(row[None]):
            return row
        start = find_start(fooled, row, others)
        # Foolbox will test the start alone, and in a batch the arithmetic may have differed.
        if start is None or not fooled(start[None]):
            return row

        def votes(unit: Tensor, /, rows: Tensor | None = None) -> Tensor:
            return torch.nn.functional.one_hot(fooled(unit).long(), 2).float()

        attack = _HopSkipJump(fooled, eight_bit, steps=steps, probes=probes, values=row.numel())
        run = _from_foolbox(attack, starting_points=start[None])
        found = run(votes, row[None], torch.zeros(1, dtype=torch.long))
        # On the boundary itself, another runtime's arithmetic could undo the success.
        beyond = (row + 1.01 * (found - row)).clamp(0, 1)
        return (beyond if fooled(beyond) else found)[0]

    def method(model: Network, x: Tensor, classes: Tensor) -> Tensor:
        def fooled(row: int, variants: Tensor) -> Tensor:
            return logits_of_variants(model, variants, row).argmax(dim=1) != classes[row]

        # One row at a time, since Foolbox queries every row until the slowest is done.
        return torch.stack(
            [walk(partial(fooled, i), x[i], x[classes != classes[i]]) for i in range(len(x))]
        )

    return method


class _HopSkipJump(foolbox.attacks.HopSkipJumpAttack):
    """HopSkipJump on one row, with probes that go in one batch and survive rounding."""

    def __init__(
        self, fooled: Fooled, eight_bit: bool, *, steps: int, probes: int, values: int
    ) -> None:
        gamma = _BOUNDARY_PRECISION * values**1.5
        super().__init__(steps=steps, initial_gradient_eval_steps=probes, gamma=gamma)
        self._normal = partial(estimate_normal, fooled, eight_bit=eight_bit)

    def select_delta(self, originals: Any, distances: Any, step: int) -> Any:
        # Foolbox's first radius is a constant that suits only pictures.
        return super().select_delta(originals, distances, max(step, 1))

    def approximate_gradients(
        self, is_adversarial: Any, x_advs: Any, steps: int, delta: Any
    ) -> Any:
        normal = self._normal(x_advs.raw[0], radius=delta.item(), probes=steps)
        return type(x_advs)(normal[None])


def _unsaturated(attack: Method, *, targeted: bool = False) -> Method:
    """Give an attack with normalised steps a usable gradient, however sure the model is.

    The gradient of cross-entropy rounds to zero on large logits, and the model would look robust.
    The margin of the other classes' log-sum-exp over the true class has a gradient in the same
    direction, which does not. If `targeted`, it is a random other class's margin over the rest.
    """

    def method(model: Network, x: Tensor, classes: Tensor) -> Tensor:
        own = random_targets(model, x, classes) if targeted else classes

        def tied(unit: Tensor, /, rows: Tensor | None = None) -> Tensor:
            """Two logits of 0, the second of which has the margin's gradient."""
            margin = soft_margin(model(unit, rows), own)[:, None] * (-1 if targeted else 1)
            return torch.cat([torch.zeros_like(margin), margin - margin.detach()], dim=1)

        return attack(tied, x, torch.zeros_like(classes))

    return method


class _TorchModule(torch.nn.Module):
    """A model as a torch module, which is all that Foolbox accepts."""

    def __init__(self, model: Network) -> None:
        super().__init__()
        self.forward = model


def _from_foolbox(attack: Any, **settings: float | Tensor) -> Method:
    def method(model: Network, x: Tensor, classes: Tensor) -> Tensor:
        wrapped = foolbox.models.PyTorchModel(
            _TorchModule(model).eval(), bounds=(0, 1), device="cpu"
        )
        result: Tensor = attack.run(wrapped, x, classes, **settings)
        return result

    return method
