"""Plan and run the attacks of one fit, within its budget. This part needs torch."""

from dataclasses import dataclass

import numpy as np

from ...detector.probe.run import Probe
from ...detector.tensors import Array
from ...toolkit.attacks.base import Differentiable
from ...toolkit.attacks.suite import training_suite
from ...toolkit.data.dataset import Dataset
from ...toolkit.progress import Progress
from .attack_results import AttackResult, AttackSources, Watch
from .attack_runner import AttackRunner
from .budget import SEARCH, TimeBudget
from .heads.attack import FEWEST_SUCCESSES
from .preparation import FitSetup
from .report import MEASURED_ROWS, budget_warnings

_HELD_OUT_SHARE = 0.25
"""Of an attack's usual rows, and of the time."""
_LEAST_ROWS = 4 * MEASURED_ROWS
"""An attack is worth starting if it gets this many, for training and testing together."""


@dataclass(frozen=True)
class FitAttacks:
    """The attacks that the heads learn from, and fresh ones on held-out rows to test them with."""

    training: list[AttackResult]
    held_out: list[AttackResult]
    warnings: list[str]


class FitAttacker:
    """Attacks the model of one fit. `data` is the fit's, resized in every way."""

    def __init__(
        self,
        model: Differentiable,
        setup: FitSetup,
        data: Dataset,
        training_logits: Array,
        budget: TimeBudget,
        rng: np.random.Generator,
        progress: Progress,
    ) -> None:
        self._setup, self._budget = setup, budget
        self._first_sources = self._sources(setup.split.training, training_logits)
        self._runner = AttackRunner(model, data, self._first_sources, rng, progress)

    def choose_epsilons(self) -> list[float]:
        predict, seconds = self._setup.classifier.predict, self._budget.seconds(SEARCH)
        return self._runner.choose_epsilons(predict, self._first_sources, seconds)

    def run(
        self,
        probe: Probe,
        epsilons: list[float],
        logits: tuple[Array, Array],
        rows_to_come: int,
        watch: Watch | None,
    ) -> FitAttacks:
        """`logits` are of the training and the held-out rows.

        The held-out rows go first, so that whatever is reported has been measured well.
        """
        setup, budget, runner = self._setup, self._budget, self._runner
        training = self._sources(setup.split.training, logits[0])
        held_out = self._sources(setup.split.held_out, logits[1])
        seconds, grainy = budget.for_attacks(rows_to_come), setup.data.resizes
        for brief in (False, True):
            suite = training_suite(epsilons, setup.domain, grainy=grainy, brief=brief)
            attacks, left_out = runner.affordable(
                suite, seconds, budget.row_seconds, least_rows=_LEAST_ROWS
            )
            if not left_out:
                break
        for_testing, _ = runner.run(
            "Attacking held-out rows",
            *(probe, attacks, held_out, _HELD_OUT_SHARE * seconds),
            share=_HELD_OUT_SHARE,
            least_successes=MEASURED_ROWS,
        )
        seconds = budget.for_attacks(rows_to_come, 1 - _HELD_OUT_SHARE)
        for_training, reach = runner.run(
            "Attacking training rows", probe, attacks, training, seconds, watch=watch
        )
        if brief and reach < 1 and sum(len(a.successes) for a in for_training) < FEWEST_SUCCESSES:
            # The time ran out, but a bundle without its attack head is worth far less.
            for_training, _ = runner.run(
                "Attacking more training rows",
                *(probe, attacks, training, 0),
                share=_HELD_OUT_SHARE,
                least_successes=FEWEST_SUCCESSES // 2,
                watch=watch,
            )
        warnings = budget_warnings([attack.family for attack in left_out], reach)
        return FitAttacks(for_training, for_testing, warnings)

    def _sources(self, rows: Array, logits: Array) -> AttackSources:
        return AttackSources.of(rows, logits.argmax(axis=1), self._setup.labels.indices)
