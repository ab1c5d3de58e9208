"""The attacks that `fit` trains on, and those that `evaluate` tests with."""

from collections.abc import Callable, Sequence
from math import sqrt

import numpy as np

from ..data.domain import STEPS, Domain
from .base import Attack, Method
from .carlini_wagner import carlini_wagner_l0, carlini_wagner_linf
from .fakebob import fakebob
from .jsma import jsma
from .square import square
from .standard import carlini_wagner, deepfool, fgsm, hop_skip_jump, pgd, pgd_l2

# The customary epsilon on MNIST. Beyond it the input itself turns into something else.
_LARGEST_EPSILON = 0.3
_EPSILONS, _FGSM_PRIORITY, _PGD_STEPS = 5, 4, 20


def choose_epsilons(success_rate: Callable[[Method], float], domain: Domain) -> list[float]:
    """From the smallest epsilon at which PGD fools the model half the time, to 16 times that."""
    smallest = (1 if domain.eight_bit else 2**-8) / STEPS
    while smallest < _LARGEST_EPSILON / 4 and success_rate(pgd(epsilon=smallest)) < 0.5:
        smallest *= 2
    epsilons = np.geomspace(smallest, min(16 * smallest, _LARGEST_EPSILON), _EPSILONS)
    if domain.eight_bit:
        epsilons = (epsilons * STEPS).round() / STEPS
    return sorted(set(epsilons.tolist()))


def training_suite(
    epsilons: Sequence[float], domain: Domain, *, grainy: bool = False
) -> list[Attack]:
    """`epsilons` are L-infinity radii in unit space, ascending.

    Pictures that clients resize without antialiasing are `grainy`. FGSM looks much like that, so
    the heads then need many more examples of it.
    """
    priority = _FGSM_PRIORITY if grainy else 1
    return [
        *(
            Attack(f"FGSM {domain.describe(b)}", "FGSM", fgsm(epsilon=b), 700, 1, priority)
            for b in epsilons
        ),
        *(Attack(f"PGD {domain.describe(b)}", "PGD", pgd(epsilon=b), 340, 10) for b in epsilons),
        Attack("DeepFool", "DeepFool", deepfool(), 200, 25),
        Attack("C&W L2", "C&W", carlini_wagner(stepsize=min(2.5 * epsilons[0], 0.3)), 128, 75),
        Attack("JSMA", "JSMA", jsma(), 255, 40),
    ]


def evaluation_suite(epsilons: Sequence[float], domain: Domain, *, values: int) -> list[Attack]:
    """Longer attacks than `fit` runs, and of more kinds, on rows of `values` values."""
    small, large, axis = epsilons[0], epsilons[-1], domain.modality.channel_axis
    sizes = [(domain.describe(epsilon), epsilon) for epsilon in epsilons]
    widest, step = domain.describe(large), min(1.25 * small, 0.3)
    # Half the distance to a corner of the L-infinity box.
    radii = [epsilon * sqrt(values) / 2 for epsilon in epsilons]
    aimed = pgd(epsilon=large, steps=_PGD_STEPS, targeted=True)
    tight = carlini_wagner(stepsize=step, steps=50, searches=5)
    sure = carlini_wagner(stepsize=step, steps=50, searches=4, confidence=10)
    sparse = carlini_wagner_l0(stepsize=min(40 * small, 0.2), channel_axis=axis)
    attacks = [
        *(Attack(f"FGSM {size}", "FGSM", fgsm(epsilon=b), 400, 1) for size, b in sizes),
        *(
            Attack(f"PGD {size}", "PGD", pgd(epsilon=b, steps=_PGD_STEPS), 250, _PGD_STEPS)
            for size, b in sizes
        ),
        *(
            Attack(f"PGD L2 {r:.3g}", "PGD", pgd_l2(epsilon=r, steps=_PGD_STEPS), 125, _PGD_STEPS)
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
        Attack(f"Square {widest}", "Square", square(epsilon=large, channel_axis=axis), 125, 100),
        Attack("HopSkipJump", "HopSkipJump", hop_skip_jump(eight_bit=domain.eight_bit), 30, 1200),
    ]
    if axis is None:
        attacks.append(Attack(f"FAKEBOB {widest}", "FAKEBOB", fakebob(epsilon=large), 60, 1000))
    return attacks
