"""The attacks on a table that `fit` trains on and reports, and those that `evaluate` adds."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from ...detector.tensors import Array
from ..data.domain import Domain
from ..data.table_domain import DEVIATIONS, TableDomain
from .base import Attack, Method
from .fields import blend, copied_fields, edits, towards, until_fooled
from .smooth import mixed, to_usual_margin
from .standard import fgsm, pgd, pgd_l2

ONE_FIELD = "Edits to 1 field, 2 SD"

_ROWS, _STEPS, _EDIT_PASSES = 500, 10, 30
_EDITS = ((1, 2), (3, 2), (5, 1))
"""How many fields are edited, and by how many standard deviations at most."""
_COPIED_FIELDS = 5
_WHIM = 0.7
"""Attackers differ in the fields that they choose, and the most helpful may be easy to catch."""
_STOPPING_STEPS = 100


def reported_suite(epsilons: Sequence[float], domain: TableDomain) -> list[Attack]:
    """Plain attacks of stated sizes, which a user can make too."""
    return [
        *(
            Attack(f"PGD {domain.describe(size)}", "PGD", pgd(epsilon=size), _ROWS, _STEPS)
            for size in epsilons
        ),
        stopping_attack(epsilons[-1], domain),
        *edit_suite(),
    ]


def stopping_attack(epsilon: float, domain: Domain) -> Attack:
    step = epsilon / _STOPPING_STEPS
    method = until_fooled(step=step, epsilon=epsilon)
    name = f"PGD until fooled, {domain.describe(step)} a step"
    return Attack(name, "PGD", method, _ROWS, _STOPPING_STEPS // 2)


def edit_suite() -> list[Attack]:
    return [
        Attack(
            ONE_FIELD if fields == 1 else f"Edits to {fields} fields, {size} SD",
            "Edits",
            edits(fields=fields, epsilon=size / DEVIATIONS, whim=_WHIM),
            _ROWS,
            _EDIT_PASSES,
        )
        for fields, size in _EDITS
    ]


def varied_suite(epsilons: Sequence[float], columns: int) -> list[Attack]:
    """For training. The sizes vary, so that the head does not learn one size of step."""

    def around(size: float) -> list[float]:
        return [size * factor for factor in (0.7, 0.85, 1, 1.2, 1.4)]

    def attack(family: str, methods: Sequence[Method], passes: int = _STEPS) -> Attack:
        return Attack(family, family, mixed(methods), _ROWS, passes)

    larger = [pgd(epsilon=size) for size in epsilons[len(epsilons) // 2 :]]
    return [
        *(attack("PGD", [pgd(epsilon=each) for each in around(size)]) for size in epsilons),
        attack("FGSM", [fgsm(epsilon=size) for size in epsilons], 1),
        attack("PGD", [pgd_l2(epsilon=size * columns**0.5 / 2) for size in epsilons]),
        attack("Usual-margin", list(map(to_usual_margin, larger))),
        attack(
            "PGD",
            [until_fooled(step=epsilons[-1] / steps, epsilon=epsilons[-1]) for steps in (15, 50)],
            _EDIT_PASSES,
        ),
        *(
            attack(
                "Edits",
                [
                    edits(fields=fields, epsilon=each / DEVIATIONS, whim=_WHIM)
                    for each in around(size)
                ],
                _EDIT_PASSES,
            )
            for fields, size in _EDITS
        ),
    ]


def held_out_table_suite(honest: Array) -> list[Attack]:
    """`honest` are rows of the class that the attacker wants, in unit space."""
    donors = torch.tensor(honest)
    copied = copied_fields(donors, fields=_COPIED_FIELDS)
    return [
        Attack(f"Copied fields, up to {_COPIED_FIELDS}", "Copied", copied, _ROWS, _EDIT_PASSES),
        Attack("Blend with an honest row", "Blend", blend(donors), _ROWS, _STEPS),
    ]


def aimed_at(target: int, attacks: Sequence[Attack]) -> list[Attack]:
    """A transferred attack never asks the model, so it cannot be aimed in this way."""
    return [
        each if each.family == "Transfer" else replace(each, method=towards(target, each.method))
        for each in attacks
    ]
