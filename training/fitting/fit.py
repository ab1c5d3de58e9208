"""The steps of `fit`, in order."""

from dataclasses import asdict, replace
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
from ...detector.preprocessing.resizing import RARER_FRAMINGS
from ...detector.probe.run import Probe
from ...detector.probe.statistics import LayerStatistics
from ...detector.quarantined import ATTACK, HARMLESS
from ...detector.runtime.options import RuntimeOptions
from ...detector.scorer import ATTACK_HEAD, Scorer
from ...detector.tensors import Array
from ...toolkit.data.labels import UNKNOWN
from ...toolkit.data.readers.formats import Data
from ...toolkit.harmless import harmless_changes
from ...toolkit.modalities.base import Change
from ...toolkit.options import NO_ENCODER
from ...toolkit.progress import Progress, silent
from ...toolkit.timing import request_cost
from . import report
from .attack_results import AttackResult, Watch
from .budget import FRAMINGS, HARMLESS_HELD_OUT, HARMLESS_TRAINING, TimeBudget
from .heads.base import TrainingExamples
from .opinions.choice import OpinionChooser
from .opinions.encoder import opinion_encoder
from .options import FitOptions
from .passes import NOISE_BESIDE_FILTER, plan_passes
from .preparation import prepare
from .reader import ProbeReader, require_finite
from .reuse.marks import ReviewedRows, marked_folders
from .scorer import fit_feature_map, fit_scorer, without_sure_mistakes
from .screen import fit_screen, saving_warnings, screen_report, screen_warnings
from .tables.report import (
    field_warnings,
    fields_report,
    passing_warnings,
    rare_class_warnings,
    table_report,
)
from .thresholds import calibrate, calibrate_each_class

if TYPE_CHECKING:
    from ...toolkit.attacks.base import Differentiable
    from .attacking import FitAttacker

_SELF_TEST_ROWS = 5
_LEAST_FRAMINGS = 3
_HARMLESS_TURNS, _HARMLESS_ROWS, _LEAST_HARMLESS_ROWS = 3, 2400, 30


def fit_detector(
    model: Path,
    data: Data,
    options: FitOptions,
    runtime: RuntimeOptions,
    progress: Progress = silent,
) -> Detector:
    return Fit(model, data, options, runtime, progress).run()


class Fit:
    """One run of `fit`. Making it opens the model and the data, and `run` does the rest."""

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
        named = options.encoder not in (None, NO_ENCODER)
        self._encoder = opinion_encoder(str(options.encoder)) if named else None
        marked = marked_folders(options.reviewed) if options.reviewed else {}
        self.setup = setup = prepare(
            model, data, options, runtime, self._budget, self._rng, progress
        )
        self._split, self._warnings = setup.split, list(setup.warnings)
        self._marked = ReviewedRows(marked, setup, self._rng)
        self._warnings += self._marked.warnings
        self._differentiable = self._differentiate()
        # The heads learn from pictures that were resized in every way, and so pass them all.
        rarer = RARER_FRAMINGS * setup.data.resizes
        self._varied = setup.data.framed(list(dict.fromkeys([*setup.data.client_framings, *rarer])))

    def run(self, watch: Watch | None = None) -> Detector:
        """`watch` is shown the attacks that the heads learn from."""
        setup, split = self.setup, self._split
        attacker, epsilons = self._plan_the_passes()
        training, tuning, held_out = self._read_clean()
        usual, rows = setup.data.client_framings, len(split.calibration)
        others = self._budget.rows(FRAMINGS, least=_LEAST_FRAMINGS - 1, most=len(usual), runs=rows)
        self._framings = usual[: 1 + others]
        """The ways of resizing pictures under which the threshold is set."""
        changed = self._read_harmless("training", self._harmless_training())
        passing = [without_sure_mistakes(each, training) for each in changed.values()]
        self._marked.read(self._reader.probe, self._progress)
        passing += self._marked.beside(HARMLESS, [training, *passing])
        seen, unseen = list[AttackResult](), list[AttackResult]()
        if attacker:
            logits, probe = (training.logits, held_out.logits), self._reader.probe
            found = attacker.run(probe, epsilons, logits, self._rows_to_come(), watch)
            seen, unseen = found.training, found.held_out
            self._warnings += found.warnings
        scorer = self._fit_heads(training, tuning, passing, [a.successes for a in seen])

        framings = self._reader.scored(scorer, split.calibration, self._framings)
        if setup.table:
            calibration = calibrate_each_class(framings[0], self._options.fpr)
            self._warnings += rare_class_warnings(framings[0], calibration, self._class_names())
        else:
            calibration = calibrate(framings, self._options.fpr)
        test_rows = self._synthetic_rows()
        test_scores = scorer.head_scores(self._reader.probe.read(test_rows).symbols()).numpy()
        bundle = Bundle(
            probe=self._plan,
            scorer=scorer,
            calibration=calibration,
            self_test=SelfTest(test_rows, test_scores.T),
            trained_on=np.sort(
                np.concatenate(
                    [setup.digests.training, setup.digests.tuning, *self._marked.digests]
                )
            ),
            calibrated_on=np.sort(setup.digests.calibration),
            report={},
            preprocessing=setup.data.preprocessing.to_json(),
            recipe=self._recipe(epsilons, seen),
            attacks={a.name: scorer.scored(a.successes) for a in unseen if len(a.successes)},
            table=setup.table.columns if setup.table else None,
        )
        clean = {"clean": held_out}
        if setup.data.resizes:
            parts = replace(self._reader, data=setup.data).clean(
                "Probing held-out rows", split.held_out
            )
            clean = {"clean": LayerStatistics.join(list(parts)), "resizing": held_out}
        data = self._describe_data(training, tuning, clean["clean"], framings[0])
        harmless = self._read_harmless("held-out", self._harmless_held_out())
        del self._reader, self._differentiable, attacker  # A large model is loaded again next.
        measured = self._measure(bundle, clean, harmless, held_out, unseen)
        return Detector(replace(bundle, report=data | measured), self._runtime)

    def _plan_the_passes(self) -> tuple["FitAttacker | None", list[float]]:
        """Choose the second opinion and load the probe. Gives the attacker and its epsilons."""
        setup, options, model = self.setup, self._options, self._differentiable
        budget, logits = self._budget, self._training_logits()
        chooser = OpinionChooser(setup, logits, budget, self._rng, self._progress)
        opinion, attacker, epsilons = chooser.from_encoder(self._encoder, options.encoder), None, []
        self._has_encoder = opinion is not None
        if model:
            from .attacking import FitAttacker  # These import torch.
            from .tables.attacking import TableAttacker

            attacker = (TableAttacker if setup.table else FitAttacker)(
                model, setup, self._varied, logits, budget, self._rng, self._progress
            )
            epsilons = setup.domain.unit_sizes("epsilon", sorted(set(options.epsilon)))
            epsilons = epsilons or attacker.choose_epsilons()
            if not setup.table:  # Its columns head is itself a second network on the row's values.
                opinion = opinion or chooser.from_model(model, epsilons)
        self._warnings += chooser.warnings
        self._progress("Building the probe", 0, 1)
        self._plan, self._perturbation = plan_passes(
            setup, options, model, opinion, self._rng, self._screen_rng
        )
        self._reader = ProbeReader(self._varied, Probe(self._plan, self._runtime), self._progress)
        self._progress("Building the probe", 1, 1)
        return attacker, epsilons

    def _training_logits(self) -> Array:
        rows, parts = self._split.training, list[Array]()
        for batch in self.setup.data.batches(rows):
            parts.append(self.setup.classifier.logits(batch))
            self._progress("Running the model", sum(map(len, parts)), len(rows))
        logits = np.concatenate(parts)
        require_finite(np.isfinite(logits).all(axis=1), self.setup.data, rows)
        return logits

    def _recipe(self, epsilons: list[float], seen: list[AttackResult]) -> dict[str, Any]:
        setup = self.setup
        return {
            "scale": max(setup.scales),
            "classes": self._given_class_names(),
            "framings": len(self._framings),
            "known_classes": setup.classifier.listed_classes,
            "label_names": self._class_names(),
            "model_sha256": setup.classifier.model.sha256,
            "output": self._options.output,
            "settings": self._options.for_another_fit(),
            **({"budgets": list(map(float, epsilons))} if epsilons else {}),
            **({"common_class": setup.table.common_class} if setup.table else {}),
            "attacks": list(dict.fromkeys(attack.name for attack in seen if len(attack.successes))),
        }

    def _differentiate(self) -> "Differentiable | None":
        try:
            return self.setup.classifier.differentiable(self.setup.domain)
        except NoGradientsError as error:
            if self._options.fast or self._options.reviewed:
                flag = "--fast" if self._options.fast else "--reviewed"
                raise InputError(f"{flag} needs the model's gradients, and {error}") from error
            self._warnings.append(
                "No attacks were run, so the attack head is left out, most adversarial inputs "
                f"will pass, and detection was not measured: {error}."
            )
            return None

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
            *(self.setup.classifier, feature_map, training, harmless, attacked, self._rng),
            has_encoder=self._has_encoder,
            table=self.setup.table.columns if self.setup.table else None,
            marked_attacks=self._marked.beside(ATTACK, attacked),
        )
        scorer, notes = fit_scorer(examples, tuning, self.setup.gate)
        self._warnings += notes
        if self._options.fast:
            if all(scaled.name != ATTACK_HEAD for scaled in scorer.heads):
                raise InputError(f"--fast needs attacks to learn from. {notes[0] if notes else ''}")
            scorer = replace(scorer, screen=fit_screen(examples, tuning, scorer, self._screen_rng))
        self._progress("Training the heads", 1, 1)
        return scorer

    def _read_clean(self) -> list[LayerStatistics]:
        """The later stages are planned by the time that this takes for a row."""
        parts = (self._split.training, self._split.tuning, self._split.held_out)
        rows = np.concatenate(parts)
        start = self._budget.spent
        statistics = LayerStatistics.join(list(self._reader.clean("Probing clean rows", rows)))
        self._budget.row_seconds = (self._budget.spent - start) / len(rows)
        positions = np.split(np.arange(len(rows)), np.cumsum([len(part) for part in parts[:-1]]))
        return [statistics[part] for part in positions]

    def _rows_to_come(self) -> int:
        """How many rows are still to be probed once the attacks have been run."""
        split, changed = self._split, len(self._harmless_changes()) * len(self._harmless_held_out())
        resized = len(split.held_out) * self.setup.data.resizes
        return len(self._framings) * len(split.calibration) + changed + resized

    def _harmless_changes(self) -> dict[str, Change]:
        return harmless_changes(self.setup.domain, max(self.setup.scales), self._rng)

    def _harmless_training(self) -> Array:
        most = min(_HARMLESS_TURNS * len(self._split.training), _HARMLESS_ROWS)
        return np.resize(self._split.training, self._harmless_count(HARMLESS_TRAINING, most))

    def _harmless_held_out(self) -> Array:
        rows = self._split.held_out
        return rows[: self._harmless_count(HARMLESS_HELD_OUT, len(rows))]

    def _harmless_count(self, share: float, most: int) -> int:
        runs = len(self._harmless_changes())
        return self._budget.rows(share, least=_LEAST_HARMLESS_ROWS, most=most, runs=runs)

    def _read_harmless(self, part: str, rows: Array) -> dict[str, LayerStatistics]:
        return {
            name: self._reader.changed(f"Probing {part} rows with harmless {name}", rows, change)
            for name, change in self._harmless_changes().items()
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
        if setup.table:  # The rows that were drawn may hold more than their share of rare ones.
            rows, predicted = setup.table.rows, setup.table.predicted
        seen = report.data_report(
            predicted, self._plan.model_spec.classes, setup.labels.accuracy(rows, predicted)
        )
        contradiction = setup.labels.contradiction(rows, predicted)
        doubts = report.data_warnings(seen, is_table=setup.table is not None)
        found = [contradiction] if contradiction else doubts
        self._warnings = [*found, *self._warnings, *setup.data.warnings()]
        like = self._options.like
        taken = [f"The options that were not given are those of {like.name}."] if like else []
        sizes = {name: len(part) for name, part in asdict(split).items()}
        return {
            "data": seen | {"read_as": setup.data.description, "skipped": len(setup.data.skipped)},
            "notes": [*setup.data.notes, *taken],
            "rows": {"given": len(setup.data), **sizes},
        }

    def _measure(
        self,
        bundle: Bundle,
        clean: dict[str, LayerStatistics],
        harmless: dict[str, LayerStatistics],
        held_out: LayerStatistics,
        attacked: list[AttackResult],
    ) -> report.Report:
        """`held_out` are the rows of `clean` that the attacks began from."""
        judge = report.Judge(bundle.scorer, bundle.calibration)
        attacks = [judge.attack(attack, held_out) for attack in attacked]
        fast = screen_report(bundle.scorer, held_out, [each.successes for each in attacked])
        labels, names = self.setup.labels.indices[self._split.held_out], self._class_names()
        classes = np.where(labels == UNKNOWN, clean["clean"].logits.argmax(axis=1), labels)
        worst = judge.worst_class(clean["clean"], classes, names)
        filtered, table = self._perturbation.filter is not None, self.setup.table
        cost = request_cost(bundle, self.setup.classifier.sample[:1], self._runtime)
        return {
            "noise": [
                self.setup.domain.stated(float(scale)) * (NOISE_BESIDE_FILTER if filtered else 1)
                for scale in self.setup.scales
            ],
            "table": table_report(table, names, bundle.self_test.rows.others) if table else None,
            "fields": (fields := fields_report(table, attacked, judge) if table else None),
            "filter": filtered,
            "partial_pass": self._perturbation.depth is not None,
            "second_opinion": judge.opinion(self._plan.opinion, clean["clean"], labels),
            "fast": fast,
            "threshold": report.threshold_report(bundle.calibration, len(self._framings), names),
            "false_alarms": {
                name: judge.flagged(statistics) for name, statistics in (clean | harmless).items()
            },
            "worst_class": worst,
            "reviewed": self._marked.report(judge),
            "attacks": attacks,
            "cost": cost,
            "weakness": (weakness := report.weakness(attacks)),
            "warnings": [
                *[weakness] * bool(weakness),
                *self._warnings,
                *self._budget.warnings(),
                *report.threshold_warnings(bundle.calibration),
                *report.class_warnings(worst, self._options.fpr),
                *screen_warnings(fast),
                *saving_warnings(cost),
                *(
                    passing_warnings(attacks) + field_warnings(fields or {})
                    if table
                    else report.detection_warnings(attacks, self._options.fpr)
                ),
            ],
        }

    def _given_class_names(self) -> list[str]:
        return list(map(str, self._options.classes or self.setup.classifier.model.class_names))

    def _class_names(self) -> list[str]:
        setup = self.setup
        named = [setup.labels.names.get(i, str(i)) for i in range(self._plan.model_spec.classes)]
        return self._given_class_names() or setup.classifier.listed_classes or named

    def _synthetic_rows(self) -> Batch:
        """Random values in the data's range, so that no row of the user's is stored.

        Another input is filled with its median, which is valid for a mask, a length or a category.
        """
        sample = self.setup.classifier.sample
        x = self.setup.domain.random_rows((_SELF_TEST_ROWS, *sample.x.shape[1:]), self._rng)
        others = {
            name: np.full(
                (_SELF_TEST_ROWS, *value.shape[1:]), np.sort(value, None)[value.size // 2]
            )
            for name, value in sample.others.items()
        }
        return Batch(x, others)
