"""The attacks that `fit` trains on, and those that `evaluate` tests with."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import sqrt

import numpy as np

from ..data.domain import STEPS, Domain
from ..modalities import unsuited_attacks
from .base import Attack, Method, Network
from .carlini_wagner import carlini_wagner_l0, carlini_wagner_linf
from .descent import Planes
from .fakebob import fakebob
from .jsma import jsma
from .smooth import (
    low_frequency,
    low_resolution,
    mixed,
    smoothed,
    then,
    to_boundary,
    to_usual_margin,
)
from .square import square
from .standard import carlini_wagner, deepfool, fgsm, hop_skip_jump, pgd, pgd_l2
from .unseen import eot, patch, transferred, warp

MIXED = "Smooth, compressed and minimal PGD"
"""The brief suite's one attack for all the smooth families, and for those that just succeed."""

# The customary epsilon on MNIST. Beyond it the input itself turns into something else.
_LARGEST_EPSILON = 0.3
_EPSILONS, _FGSM_PRIORITY = 5, 4
_PGD_STEPS, _SMOOTH_STEPS, _TRAINING_STEPS, _BRIEF_STEPS = 20, 10, 6, 4
_SMOOTH_ROWS = {
    "JPEG": 1200,
    "Resized": 900,
    "Smoothed": 200,
    "Low-resolution": 300,
    "Usual-margin": 700,
}
"""Those that are hard to catch get the most, since easy examples only thin them out."""
_MINIMAL_ROWS = 800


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
    epsilons: Sequence[float], domain: Domain, *, grainy: bool = False, brief: bool = False
) -> list[Attack]:
    """`epsilons` are L-infinity radii in unit space, ascending.

    Pictures that clients resize without antialiasing are `grainy`. FGSM looks much like that, so
    the heads then need many more examples of it. A `brief` suite is for a slow model: it takes few
    steps, and has one attack for all the epsilons of a family, and one for all the smooth ones.
    """
    priority, steps = _FGSM_PRIORITY if grainy else 1, _BRIEF_STEPS if brief else _SMOOTH_STEPS
    groups = [epsilons] if brief else [[epsilon] for epsilon in epsilons]

    def sized(family: str, make: Callable[..., Method], rows: int, passes: int) -> Iterator[Attack]:
        for group in groups:
            method = mixed([make(epsilon=epsilon) for epsilon in group])
            name = f"{family} {_span(group, domain)}"
            yield Attack(name, family, method, len(group) * rows, passes)

    larger = epsilons[len(epsilons) // 2 :]
    smooth = _smooth_training(larger, domain, min(steps, _TRAINING_STEPS))
    if brief:
        # There is seldom time for DeepFool, and the heads would never see a row on the boundary.
        minimal = to_boundary(pgd(epsilon=larger[0], steps=steps))
        rows = [*(each.rows for each in smooth), _MINIMAL_ROWS]
        method = mixed([*(each.method for each in smooth), minimal], rows)
        name = f"{MIXED} {_span(larger, domain)}"
        smooth = [Attack(name, MIXED, method, sum(rows), steps + 1, len(rows) ** 0.5)]
    return [
        *(replace(each, priority=priority) for each in sized("FGSM", fgsm, 700, 1)),
        *sized("PGD", partial(pgd, steps=steps), 340, steps),
        *smooth,
        Attack("DeepFool", "DeepFool", deepfool(), 200, 25),
        Attack("C&W L2", "C&W", carlini_wagner(stepsize=min(2.5 * epsilons[0], 0.3)), 128, 75),
        Attack("JSMA", "JSMA", jsma(), 255, 40),
    ]


def _smooth_training(epsilons: Sequence[float], domain: Domain, steps: int) -> list[Attack]:
    """Each family is varied, so that the heads do not learn one setting of it."""
    planes, found = Planes(domain.modality.channel_axis), defaultdict(list)
    for epsilon in epsilons:
        plain = pgd(epsilon=epsilon, steps=steps)
        for strength in (0.6, 1, 1.4):
            for family, lose in domain.modality.lossy_changes(strength).items():
                found[family].append(then(plain, lose))
        blurred = [smoothed(planes, epsilon=epsilon, sigma=s, steps=steps) for s in (0.7, 1.5)]
        coarse = [low_resolution(planes, epsilon=epsilon, factor=f, steps=steps) for f in (2, 4)]
        found["Smoothed"] += blurred
        found["Low-resolution"] += coarse
        smooth = [] if "Smoothed" in unsuited_attacks(domain.modality) else [*blurred, coarse[0]]
        found["Usual-margin"] += map(to_usual_margin, [plain, *smooth])
    size = _span(epsilons, domain)
    attacks = [
        Attack(f"{family} PGD {size}", family, mixed(methods), _SMOOTH_ROWS[family], steps + 1)
        for family, methods in found.items()
    ]
    return _suited(attacks, domain)


def _span(epsilons: Sequence[float], domain: Domain) -> str:
    return " to ".join(dict.fromkeys(map(domain.describe, (epsilons[0], epsilons[-1]))))


def pilot_attack(epsilon: float, domain: Domain) -> Method:
    """Attacks that leave the model no surer than usual, to compare second opinions on."""
    methods = [pgd(epsilon=epsilon, steps=_TRAINING_STEPS)]
    if "Smoothed" not in unsuited_attacks(domain.modality):
        planes = Planes(domain.modality.channel_axis)
        methods.append(smoothed(planes, epsilon=epsilon, sigma=1, steps=_TRAINING_STEPS))
    return to_usual_margin(mixed(methods))


def held_out_suite(epsilon: float, domain: Domain, surrogate: Network | None) -> list[Attack]:
    """The families of `unseen.py`. Without a `surrogate` there is no transferred attack."""
    planes, size, steps = Planes(domain.modality.channel_axis), domain.describe(epsilon), _PGD_STEPS
    attacks = [Attack(f"EOT {size}", "EOT", eot(planes, epsilon=epsilon, steps=steps), 125, steps)]
    if surrogate:
        method = transferred(surrogate, epsilon=epsilon, steps=_SMOOTH_STEPS)
        attacks.append(Attack(f"Transfer {size}", "Transfer", method, 125, _SMOOTH_STEPS))
    attacks += [
        Attack("Patch", "Patch", patch(planes, steps=steps), 125, steps),
        Attack("Warp", "Warp", warp(planes, steps=steps), 125, steps),
    ]
    return _suited(attacks, domain)


def smooth_suite(epsilon: float, domain: Domain) -> list[Attack]:
    """Variants of PGD that lack its fine grain, or its overconfidence."""
    planes, steps = Planes(domain.modality.channel_axis), _SMOOTH_STEPS
    plain = pgd(epsilon=epsilon, steps=steps)
    methods = {
        **{name: then(plain, lose) for name, lose in domain.modality.lossy_changes(1).items()},
        "Smoothed": smoothed(planes, epsilon=epsilon, sigma=1, steps=steps),
        "Low-resolution": low_resolution(planes, epsilon=epsilon, factor=2, steps=steps),
        "Low-frequency": low_frequency(planes, epsilon=epsilon, share=0.4, steps=steps),
        "Usual-margin": to_usual_margin(plain),
    }
    size = domain.describe(epsilon)
    attacks = [Attack(f"{name} PGD {size}", name, m, 125, steps) for name, m in methods.items()]
    return _suited(attacks, domain)


def standard_suite(epsilons: Sequence[float], domain: Domain, *, values: int) -> list[Attack]:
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
            Attack(f"PGD L2 {size}", "PGD", pgd_l2(epsilon=r, steps=_PGD_STEPS), 125, _PGD_STEPS)
            for r, size in zip(radii, map(domain.describe_radius, radii), strict=True)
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


def _suited(attacks: Sequence[Attack], domain: Domain) -> list[Attack]:
    return [each for each in attacks if each.family not in unsuited_attacks(domain.modality)]
