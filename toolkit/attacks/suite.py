"""The attacks that `fit` runs, with budgets that suit the model."""

from collections.abc import Callable, Sequence

import numpy as np

from ..data.domain import STEPS, Domain
from .base import Attack, Method
from .jsma import jsma
from .standard import carlini_wagner, deepfool, fgsm, pgd

# The customary budget on MNIST. Beyond it the input itself turns into something else.
_LARGEST_BUDGET = 0.3
_BUDGETS, _FGSM_PRIORITY = 5, 4


def choose_budgets(success_rate: Callable[[Method], float], domain: Domain) -> list[float]:
    """From the smallest budget at which PGD fools the model half the time, to 16 times that."""
    smallest = (1 if domain.eight_bit else 2**-8) / STEPS
    while smallest < _LARGEST_BUDGET / 4 and success_rate(pgd(budget=smallest)) < 0.5:
        smallest *= 2
    budgets = np.geomspace(smallest, min(16 * smallest, _LARGEST_BUDGET), _BUDGETS)
    if domain.eight_bit:
        budgets = (budgets * STEPS).round() / STEPS
    return sorted(set(budgets.tolist()))


def suite(budgets: Sequence[float], domain: Domain, *, grainy: bool = False) -> list[Attack]:
    """`budgets` are L-infinity radii in unit space, ascending.

    Heads that must pass `grainy` pictures need many more examples of FGSM, which looks like grain.
    """
    priority = _FGSM_PRIORITY if grainy else 1
    return [
        *(
            Attack(f"FGSM {domain.describe(b)}", "FGSM", fgsm(budget=b), 700, 1, priority)
            for b in budgets
        ),
        *(Attack(f"PGD {domain.describe(b)}", "PGD", pgd(budget=b), 340, 10) for b in budgets),
        Attack("DeepFool", "DeepFool", deepfool(), 200, 25),
        Attack("C&W L2", "C&W", carlini_wagner(stepsize=min(2.5 * budgets[0], 0.3)), 128, 75),
        Attack("JSMA", "JSMA", jsma(), 255, 40),
    ]
