"""The attacks that `fit` runs, with budgets that suit the model."""

from collections.abc import Callable, Sequence

import numpy as np

from ..data.domain import STEPS, Domain
from .base import Attack, Method
from .jsma import jsma
from .standard import carlini_wagner, deepfool, fgsm, pgd

# The customary budget on MNIST. Beyond it the input itself turns into something else.
_LARGEST_BUDGET = 0.3
_BUDGETS = 5
_FGSM_BUDGETS = 3


def choose_budgets(success_rate: Callable[[Method], float], domain: Domain) -> list[float]:
    """From the smallest budget at which PGD fools the model half the time, to 16 times that."""
    smallest = (1 if domain.eight_bit else 2**-8) / STEPS
    while smallest < _LARGEST_BUDGET / 4 and success_rate(pgd(budget=smallest)) < 0.5:
        smallest *= 2
    budgets = np.geomspace(smallest, min(16 * smallest, _LARGEST_BUDGET), _BUDGETS)
    if domain.eight_bit:
        budgets = (budgets * STEPS).round() / STEPS
    return sorted(set(budgets.tolist()))


def suite(budgets: Sequence[float], domain: Domain) -> list[Attack]:
    """`budgets` are L-infinity radii in unit space, ascending."""
    return [
        *(
            Attack(f"FGSM {domain.describe(budget)}", "dense", fgsm(budget=budget), 1600, 1)
            for budget in budgets[-_FGSM_BUDGETS:]
        ),
        *(Attack(f"PGD {domain.describe(b)}", "dense", pgd(budget=b), 500, 10) for b in budgets),
        Attack("DeepFool", "dense", deepfool(), 350, 25),
        Attack("C&W L2", "dense", carlini_wagner(stepsize=min(2.5 * budgets[0], 0.3)), 200, 75),
        Attack("JSMA", "sparse", jsma(), 600, 40),
    ]
