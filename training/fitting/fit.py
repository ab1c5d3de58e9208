"""The steps of `fit`, in order."""

from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...detector.batch import Batch
from ...detector.bundle.contents import Bundle
from ...detector.bundle.self_test import SelfTest
from ...detector.calibration import Scored
from ...detector.detector import Detector
from ...detector.errors import InputError, NoGradientsError
from ...detector.graph.load import Model
from ...detector.graph.noisy_copies import Perturbation
from ...detector.preprocessing.resizing import RARER_FRAMINGS
from ...detector.probe.run import Probe, ProbePlan
from ...detector.probe.statistics import LayerStatistics
from ...detector.runtime.options import RuntimeOptions
from ...detector.scorer import Scorer
from ...detector.tensors import Array
from ...toolkit.data.labels import UNKNOWN
from ...toolkit.data.readers.formats import Data
from ...toolkit.harmless import harmless_changes
from ...toolkit.noise import draw_noise
from ...toolkit.progress import Progress, silent
from ...toolkit.timing import request_cost
from . import report
from .attack_results import AttackResult, AttackSources, Watch
from .budget import FRAMINGS, HARMLESS_HELD_OUT, HARMLESS_TRAINING, TimeBudget
from .heads.base import TrainingExamples
from .options import FitOptions
from .preparation import prepare
from .reader import ProbeReader
from .scorer import fit_feature_map, fit_scorer
from .screen import add_screen_graph, fit_screen, saving_warnings, screen_report, screen_warnings
from .thresholds import calibrate

if TYPE_CHECKING:
    from ...toolkit.attacks.base import Differentiable

_SELF_TEST_ROWS = 5
_NOISE_BESIDE_FILTER = 0.25
"""Beside a filter, the noise is this share of what it would be alone."""
_LEAST_FRAMINGS = 3
_HARMLESS_TURNS, _HARMLESS_ROWS, _LEAST_HARMLESS_ROWS = 3, 2400, 30
_HELD_OUT_ATTACK_SHARE, _TRAINING_ATTACK_TIME, _SEARCH_TIME = 0.25, 0.75, 0.08
_LEAST_ATTACKED_ROWS = 40
"""An attack is worth starting if it gets this many, for training and testing together."""


def fit_detector(
    model: Path,
    data: Data,
    options: FitOptions,
    runtime: RuntimeOptions,
    progress: Progress = silent,
) -> Detector:
    return Fit(model, data, options, runtime, progress).run()


class Fit:
    """One run of `fit`. Making it builds the probe, and `run` fits the heads and the threshold."""

    def __init__(
        self,
        model: Path | Model,
        data: Data,
        options: FitOptions,
        runtime: RuntimeOptions,
        progress: Progress,
    ) -> None:
        self._options, self._runtime, self._progress = options, runtime, progress
        self._rng = np.random.default_rng(options.seed)
        # The screen has a generator of its own, so that a fast bundle has the plain one's heads.
        (self._screen_rng,) = self._rng.spawn(1)
        self._budget = TimeBudget(options.budget)
        self.setup = setup = prepare(
            model, data, options, runtime, self._budget, self._rng, progress
        )
        self._split, self._warnings = setup.split, list(setup.warnings)
        progress("Building the probe", 0, 1)
        self._differentiable = self._differentiate()
        self._plan, self._perturbation = self._build_probe()
        progress("Building the probe", 1, 1)
        usual, calibration_rows = setup.data.client_framings, len(setup.split.calibration)
        others = self._budget.rows(
            FRAMINGS, least=_LEAST_FRAMINGS - 1, most=len(usual), runs=calibration_rows
        )
        self._framings = usual[: 1 + others]
        """The ways of resizing pictures under which the threshold is set."""
        # The heads learn from pictures that were resized in every way, and so pass them all.
        varied = list(dict.fromkeys([*usual, *RARER_FRAMINGS * setup.data.resizes]))
        self._reader = ProbeReader(setup.data.framed(varied), Probe(self._plan, runtime), progress)
        self._recipe: dict[str, Any] = {
            "scale": max(setup.scales),
            "classes": list(map(str, options.classes or setup.classifier.model.class_names)),
            "framings": len(self._framings),
            "known_classes": setup.classifier.listed_classes,
            "settings": options.for_another_fit(),
        }

    def run(self, watch: Watch | None = None) -> Detector:
        """`watch` is shown the attacks that the heads learn from."""
        setup, split = self.setup, self._split
        training, tuning, held_out = self._read_clean()
        most = min(_HARMLESS_TURNS * len(training), _HARMLESS_ROWS)
        count = self._budget.rows(HARMLESS_TRAINING, least=_LEAST_HARMLESS_ROWS, most=most, runs=2)
        harmless = self._read_harmless("training", np.resize(split.training, count))
        seen, unseen = self._attack(training, held_out, watch)
        scorer = self._fit_heads(
            training, tuning, [*harmless.values()], [a.successes for a in seen]
        )

        framings = self._reader.scored(scorer, split.calibration, self._framings)
        test_rows = self._synthetic_rows()
        test_scores = scorer.head_scores(self._reader.probe.read(test_rows).symbols()).numpy()
        bundle = Bundle(
            probe=self._plan,
            scorer=scorer,
            calibration=calibrate(framings, self._options.fpr),
            self_test=SelfTest(test_rows, test_scores.T),
            trained_on=np.sort(np.concatenate([setup.digests.training, setup.digests.tuning])),
            calibrated_on=np.sort(setup.digests.calibration),
            report={},
            preprocessing=setup.data.preprocessing.to_json(),
            recipe=self._recipe | {"attacks": [a.name for a in seen if len(a.successes)]},
            attacks={a.name: scorer.scored(a.successes) for a in unseen if len(a.successes)},
        )
        clean = {"clean": held_out}
        if setup.data.resizes:
            parts = replace(self._reader, data=setup.data).clean(
                "Probing held-out rows", split.held_out
            )
            clean = {"clean": LayerStatistics.join(list(parts)), "resizing": held_out}
        data = self._describe_data(training, tuning, clean["clean"], framings[0])
        measured = self._measure(bundle, clean, held_out, unseen)
        return Detector(replace(bundle, report=data | measured), self._runtime)

    def _differentiate(self) -> "Differentiable | None":
        try:
            return self.setup.classifier.differentiable(self.setup.domain)
        except NoGradientsError as error:
            if self._options.fast:
                raise InputError(f"--fast needs the model's gradients, and {error}") from error
            self._warnings.append(
                "No attacks were run, so the attack head is left out, most adversarial inputs "
                f"will pass, and detection was not measured: {error}."
            )
            return None

    def _build_probe(self) -> tuple[ProbePlan, Perturbation]:
        """Where the modality can fit a filter, that takes the place of most of the noise."""
        setup, model, trial = self.setup, self._differentiable, self.setup.trial
        classifier, domain = setup.classifier, setup.domain
        perturbation = Perturbation(draw_noise(setup.scales, setup.row_shape, domain, self._rng))
        if model is None:
            return classifier.probe(perturbation), perturbation
        gradients = cache(lambda: model.gradients(trial))

        def logits_of(x: Array) -> Array:
            return classifier.logits(trial.holding(x))

        if not self._options.noise and classifier.model_spec.input.axis == 0:
            scale = max(setup.scales)
            if found := domain.modality.fit_filter(
                trial.x, gradients, logits_of, domain, scale, self._rng
            ):
                perturbation = Perturbation(_NOISE_BESIDE_FILTER * perturbation.noise, found)
        plan = classifier.probe(perturbation)
        if self._options.fast:
            plan = add_screen_graph(plan, setup, gradients(), self._screen_rng)
        return plan, perturbation

    def _fit_heads(
        self,
        training: LayerStatistics,
        tuning: LayerStatistics,
        harmless: list[LayerStatistics],
        attacked: list[LayerStatistics],
    ) -> Scorer:
        self._progress("Training the heads", 0, 1)
        feature_map = fit_feature_map(training, self._plan.model_spec.taps)
        examples = TrainingExamples(
            self.setup.classifier, feature_map, training, harmless, attacked, self._rng
        )
        scorer, notes = fit_scorer(examples, tuning, self.setup.gate)
        self._warnings += notes
        if self._options.fast:
            if all(scaled.name != "attack" for scaled in scorer.heads):
                raise InputError(f"--fast needs attacks to learn from. {notes[0] if notes else ''}")
            scorer = replace(scorer, screen=fit_screen(examples, tuning, scorer, self._screen_rng))
        self._progress("Training the heads", 1, 1)
        return scorer

    def _read_clean(self) -> list[LayerStatistics]:
        parts = (self._split.training, self._split.tuning, self._split.held_out)
        rows = np.concatenate(parts)
        statistics = LayerStatistics.join(list(self._reader.clean("Probing clean rows", rows)))
        positions = np.split(np.arange(len(rows)), np.cumsum([len(part) for part in parts[:-1]]))
        return [statistics[part] for part in positions]

    def _attack(
        self, training: LayerStatistics, held_out: LayerStatistics, watch: Watch | None
    ) -> tuple[list[AttackResult], list[AttackResult]]:
        """Attacks to learn from, and fresh ones on held-out rows to test with."""
        if self._differentiable is None:
            return [], []
        from ...toolkit.attacks.suite import training_suite  # These import torch.
        from .attack_runner import AttackRunner

        split, budget, labels = self._split, self._budget, self.setup.labels.indices
        seen = AttackSources.of(split.training, training.logits.argmax(axis=1), labels)
        unseen = AttackSources.of(split.held_out, held_out.logits.argmax(axis=1), labels)
        runner = AttackRunner(self._differentiable, self._reader, self._rng, seen)
        to_come = len(self._framings) * len(split.calibration) + 2 * len(self._harmless_held_out())
        to_come += len(split.held_out) * self.setup.data.resizes
        sizes = sorted(set(self._options.epsilon)) or runner.choose_epsilons(
            seen, _SEARCH_TIME * budget.for_attacks(to_come)
        )
        self._recipe["budgets"] = list(map(float, sizes))
        attacks, left_out = runner.affordable(
            training_suite(sizes, self.setup.domain, grainy=self.setup.data.resizes),
            budget.for_attacks(to_come),
            budget.row_seconds,
            least_rows=_LEAST_ATTACKED_ROWS,
        )
        seconds = _TRAINING_ATTACK_TIME * budget.for_attacks(to_come)
        for_training, reach = runner.run(
            "Attacking training rows", attacks, seen, seconds, watch=watch
        )
        self._warnings += report.budget_warnings([attack.name for attack in left_out], reach)
        for_testing, _ = runner.run(
            "Attacking held-out rows",
            attacks,
            unseen,
            budget.for_attacks(to_come, 1 - _TRAINING_ATTACK_TIME),
            share=_HELD_OUT_ATTACK_SHARE,
        )
        return for_training, for_testing

    def _harmless_held_out(self) -> Array:
        rows = self._split.held_out
        return rows[
            : self._budget.rows(
                HARMLESS_HELD_OUT, least=_LEAST_HARMLESS_ROWS, most=len(rows), runs=2
            )
        ]

    def _read_harmless(self, part: str, rows: Array) -> dict[str, LayerStatistics]:
        return {
            name: self._reader.changed(f"Probing {part} rows with harmless {name}", rows, change)
            for name, change in harmless_changes(
                self.setup.domain, self._recipe["scale"], self._rng
            ).items()
        }

    def _describe_data(
        self,
        training: LayerStatistics,
        tuning: LayerStatistics,
        held_out: LayerStatistics,
        calibration: Scored,
    ) -> report.Report:
        setup, split = self.setup, self._split
        parts = [
            (split.held_out, held_out.logits.argmax(1)),
            (split.calibration, calibration.classes),
        ]
        if not setup.data.resizes:  # Otherwise these were resized in other ways than the bundle's.
            parts += [
                (split.training, training.logits.argmax(1)),
                (split.tuning, tuning.logits.argmax(1)),
            ]
        rows, predicted = map(np.concatenate, zip(*parts, strict=True))
        seen = report.data_report(
            predicted, self._plan.model_spec.classes, setup.labels.accuracy(rows, predicted)
        )
        contradiction = setup.labels.contradiction(rows, predicted)
        found = [contradiction] if contradiction else report.data_warnings(seen)
        self._warnings = [*found, *self._warnings, *setup.data.warnings()]
        sizes = {name: len(part) for name, part in asdict(split).items()}
        return {
            "data": seen | {"read_as": setup.data.description, "skipped": len(setup.data.skipped)},
            "notes": setup.data.notes,
            "rows": {"given": len(setup.data), **sizes},
        }

    def _measure(
        self,
        bundle: Bundle,
        clean: dict[str, LayerStatistics],
        held_out: LayerStatistics,
        attacked: list[AttackResult],
    ) -> report.Report:
        """`held_out` are the rows of `clean` that the attacks began from."""
        judge = report.Judge(bundle.scorer, bundle.calibration)
        harmless = self._read_harmless("held-out", self._harmless_held_out())
        attacks = [judge.attack(attack, held_out) for attack in attacked]
        fast = screen_report(bundle.scorer, held_out, [each.successes for each in attacked])
        labels, names = self.setup.labels.indices[self._split.held_out], self._class_names()
        classes = np.where(labels == UNKNOWN, clean["clean"].logits.argmax(axis=1), labels)
        worst = judge.worst_class(clean["clean"], classes, names)
        filtered = self._perturbation.filter is not None
        cost = request_cost(bundle, self.setup.classifier.sample[:1], self._runtime)
        return {
            "noise": [
                float(scale) * (_NOISE_BESIDE_FILTER if filtered else 1)
                for scale in self.setup.scales
            ],
            "filter": filtered,
            "fast": fast,
            "threshold": report.threshold_report(bundle.calibration, len(self._framings), names),
            "false_alarms": {
                name: judge.flagged(statistics) for name, statistics in (clean | harmless).items()
            },
            "worst_class": worst,
            "attacks": attacks,
            "cost": cost,
            "warnings": [
                *self._warnings,
                *self._budget.warnings(),
                *report.threshold_warnings(bundle.calibration),
                *report.class_warnings(worst, self._options.fpr),
                *screen_warnings(fast),
                *saving_warnings(cost),
                *report.detection_warnings(attacks, self._options.fpr),
            ],
        }

    def _class_names(self) -> list[str]:
        setup = self.setup
        named = [setup.labels.names.get(i, str(i)) for i in range(self._plan.model_spec.classes)]
        return self._recipe["classes"] or setup.classifier.listed_classes or named

    def _synthetic_rows(self) -> Batch:
        """Random values in the data's range, so that no row of the user's is stored.

        Another input is filled with its median, which is valid for a mask, a length or a category.
        """
        sample = self.setup.classifier.sample
        x = self.setup.domain.from_unit(
            self._rng.uniform(size=(_SELF_TEST_ROWS, *sample.x.shape[1:]))
        )
        others = {
            name: np.full(
                (_SELF_TEST_ROWS, *value.shape[1:]), np.sort(value, None)[value.size // 2]
            )
            for name, value in sample.others.items()
        }
        return Batch(x, others)
