"""Attack a table's rows, above all from the rarer classes to the commonest. This needs torch."""

from dataclasses import replace

import numpy as np

from ....detector.probe.run import Probe
from ....detector.tensors import Array
from ....toolkit.attacks.base import Attack
from ....toolkit.attacks.table_suite import ONE_FIELD, aimed_at, reported_suite, varied_suite
from ....toolkit.data.table_domain import USUAL_SIZES, TableDomain
from ..attack_results import AttackResult, AttackSources, Watch
from ..attacking import FitAttacker, FitAttacks
from ..report import budget_warnings
from .report import ANY_CLASS

_SHARE_OF_ANY_CLASS = 0.4
"""The rows of all classes get this many attacks for each one on the rarer classes."""
_PARTS = 4


class TableAttacker(FitAttacker):
    """A fraud wants to pass for a payment, and seldom the other way round."""

    def choose_epsilons(self) -> list[float]:
        return self._setup.domain.unit_sizes("epsilon", USUAL_SIZES)

    def run(
        self,
        probe: Probe,
        epsilons: list[float],
        logits: tuple[Array, Array],
        rows_to_come: int,
        watch: Watch | None,
    ) -> FitAttacks:
        setup, domain = self._setup, self._setup.domain
        assert setup.table
        assert isinstance(domain, TableDomain)
        common, seconds = setup.table.common_class, self._budget.for_attacks(rows_to_come) / _PARTS
        training = self._sources(setup.split.training, logits[0])
        held_out = self._sources(setup.split.held_out, logits[1])
        reaches, edited = [1.0], list[int]()

        def note_fields(name: str, before: Array, after: Array) -> None:
            if name == ONE_FIELD:
                edited.extend((before != after).argmax(axis=1))

        def run(
            stage: str, attacks: list[Attack], sources: AttackSources, share: float = 1
        ) -> list[AttackResult]:
            if not len(sources):
                return []
            found, reach = self._runner.run(
                stage, probe, attacks, sources, seconds, share=share, watch=note_fields
            )
            reaches.append(reach)
            return [
                replace(each, fields=np.array(edited, int)) if each.name == ONE_FIELD else each
                for each in found
            ]

        reported, varied = (
            reported_suite(epsilons, domain),
            varied_suite(epsilons, *setup.row_shape),
        )
        middle = reported[len(epsilons) // 2]
        unaimed = replace(middle, name=f"{middle.name}, {ANY_CLASS}")
        # Rare rows are few. Those that calibrate set only their own class's threshold, and never
        # that of the class which the attacks reach, so they can test it too.
        untrained = np.concatenate([setup.split.held_out, setup.split.calibration])
        tests = AttackSources.of(untrained, setup.table.classes_of(untrained), setup.labels.indices)
        rare, rare_held_out = (each[each.classes != common] for each in (training, tests))
        # The attacks vary at random, so a rare row can teach the head many times.
        again = np.resize(np.arange(len(rare)), max(len(rare), varied[0].rows) * bool(len(rare)))
        unseen = [
            *run("Attacking rare held-out rows", aimed_at(common, reported), rare_held_out),
            *run("Attacking held-out rows", [unaimed], held_out),
        ]
        seen = [
            *run("Attacking rare training rows", aimed_at(common, varied), rare[again]),
            *run("Attacking training rows", varied, training, _SHARE_OF_ANY_CLASS),
        ]
        return FitAttacks(seen, unseen, budget_warnings([], min(reaches)))
