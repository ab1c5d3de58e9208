"""The attacks that `evaluate` runs: longer than those of `fit`, and of more kinds."""

from collections.abc import Sequence
from math import sqrt

from ..data.domain import Domain
from .base import Attack
from .carlini_wagner import carlini_wagner_l0, carlini_wagner_linf
from .fakebob import fakebob
from .jsma import jsma
from .square import square
from .standard import carlini_wagner, deepfool, fgsm, hop_skip_jump, pgd, pgd_l2

_PGD_STEPS = 20


def battery(budgets: Sequence[float], domain: Domain, *, values: int) -> list[Attack]:
    """`budgets` are L-infinity radii in unit space, ascending. A row has `values` values."""
    small, large, axis = budgets[0], budgets[-1], domain.picture_axis
    sizes = [(domain.describe(budget), budget) for budget in budgets]
    widest, step = domain.describe(large), min(1.25 * small, 0.3)
    # Half the distance to a corner of the L-infinity box.
    radii = [budget * sqrt(values) / 2 for budget in budgets]
    aimed = pgd(budget=large, steps=_PGD_STEPS, targeted=True)
    tight = carlini_wagner(stepsize=step, steps=50, searches=5)
    sure = carlini_wagner(stepsize=step, steps=50, searches=4, confidence=10)
    sparse = carlini_wagner_l0(stepsize=min(40 * small, 0.2), channel_axis=axis)
    attacks = [
        *(Attack(f"FGSM {size}", "FGSM", fgsm(budget=b), 400, 1) for size, b in sizes),
        *(
            Attack(f"PGD {size}", "PGD", pgd(budget=b, steps=_PGD_STEPS), 250, _PGD_STEPS)
            for size, b in sizes
        ),
        *(
            Attack(f"PGD L2 {r:.3g}", "PGD", pgd_l2(budget=r, steps=_PGD_STEPS), 125, _PGD_STEPS)
            for r in radii
        ),
        Attack(f"PGD targeted {widest}", "PGD", aimed, 125, _PGD_STEPS),
        Attack("DeepFool", "DeepFool", deepfool(steps=30), 170, 40),
        Attack("JSMA", "JSMA", jsma(), 170, 40),
        Attack("C&W L2 κ=0", "C&W", tight, 85, 250),
        Attack("C&W L2 κ=10", "C&W", sure, 60, 200),
        Attack("C&W L∞", "C&W", carlini_wagner_linf(stepsize=min(small / 2, 0.02)), 85, 80),
        Attack("C&W L0", "C&W", sparse, 85, 130),
        # A query costs about half a gradient.
        Attack(f"Square {widest}", "Square", square(budget=large, channel_axis=axis), 125, 100),
        Attack("HopSkipJump", "HopSkipJump", hop_skip_jump(eight_bit=domain.eight_bit), 30, 1200),
    ]
    if axis is None:
        attacks.append(Attack(f"FAKEBOB {widest}", "FAKEBOB", fakebob(budget=large), 60, 1000))
    return attacks
