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
from ...detector.errors import InputError
from ...detector.graph.load import Model
from ...detector.preprocessing.resizing import RARER_FRAMINGS
from ...detector.probe.run import Probe
from ...detector.probe.statistics import LayerStatistics
from ...detector.runtime.session import RuntimeOptions
from ...detector.tensors import Array
from ...toolkit.data.benign import harmless_changes
from ...toolkit.data.labels import UNKNOWN
from ...toolkit.data.readers.formats import Data
from ...toolkit.progress import Progress, silent
from ...toolkit.timing import request_cost
from . import report
from .budget import FRAMINGS, HARMLESS_HELD_OUT, HARMLESS_TRAINING, Budget
from .gradients import find_victim
from .heads import Evidence, fit_scorer
from .options import FitOptions
from .preparation import Prepared, prepare, with_filter
from .reader import Reader
from .samples import Attacked, Sources, Watch
from .screen import fit_screen, ready_to_screen, saving_warnings, screen_report, screen_warnings
from .thresholds import calibrate

if TYPE_CHECKING:
    from ...toolkit.attacks.base import Victim

_REPLAY_ROWS = 5
_LEAST_FRAMINGS = 3
_HARMLESS_TURNS, _HARMLESS_ROWS, _LEAST_HARMLESS_ROWS = 3, 2400, 30
_HELD_OUT_ATTACK_SHARE, _TRAINING_ATTACK_TIME, _SEARCH_TIME = 0.25, 0.75, 0.08
_LEAST_ATTACKED_ROWS = 40
"""An attack is worth starting if it gets this many, for training and testing together."""


def fit_detector(
    model: Path,
    data: Data,
    settings: FitOptions,
    runtime: RuntimeOptions,
    progress: Progress = silent,
) -> Detector:
    return Fit(model, data, settings, runtime, progress).run()


class Fit:
    def __init__(
        self,
        model: Path | Model,
        data: Data,
        settings: FitOptions,
        runtime: RuntimeOptions,
        progress: Progress,
    ) -> None:
        self._settings, self._runtime, self._progress = settings, runtime, progress
        self._rng = np.random.default_rng(settings.seed)
        # Apart, so that with one seed a fast bundle has the plain one's heads.
        (self._screen_rng,) = self._rng.spawn(1)
        self._budget = Budget(settings.budget)
        ready = prepare(model, data, settings, runtime, self._budget, self._rng, progress)
        self._split, self._warnings = ready.split, list(ready.warnings)
        self._scale = max(ready.scales)
        probe = Probe(ready.plan, runtime)
        self._victim, self.ready = self._with_gradients(ready, probe)
        if settings.fast:
            assert self._victim
            self.ready = ready_to_screen(self.ready, self._victim, runtime, self._screen_rng)
        if self.ready.plan is not ready.plan:
            probe = Probe(self.ready.plan, runtime)
        # The heads learn from pictures that were resized in every way, and so pass them all.
        usual = ready.data.client_framings
        varied = list(dict.fromkeys([*usual, *RARER_FRAMINGS * ready.data.resizes]))
        others = self._budget.rows(
            FRAMINGS,
            least=_LEAST_FRAMINGS - 1,
            most=len(usual),
            runs=len(ready.split.calibration),
        )
        self._framings = usual[: 1 + others]
        """Those under which the threshold is set."""
        self._reader = Reader(ready.data.framed(varied), probe, progress)
        self._recipe: dict[str, Any] = {
            "scale": self._scale,
            "classes": list(map(str, settings.classes or ready.model.class_names)),
            "framings": len(self._framings),
            "known_classes": ready.known_classes,
            "settings": settings.for_another_fit(),
        }

    def run(self, watch: Watch | None = None) -> Detector:
        """`watch` is shown the attacks that the heads learn from."""
        ready, split, probe = self.ready, self._split, self._reader.probe
        training, tuning, held_out = self._read_clean()
        most = min(_HARMLESS_TURNS * len(training), _HARMLESS_ROWS)
        count = self._budget.rows(HARMLESS_TRAINING, least=_LEAST_HARMLESS_ROWS, most=most, runs=2)
        harmless = self._read_harmless("training", np.resize(split.training, count))
        seen, unseen = self._attack(training, held_out, watch)

        self._progress("Training the heads", 0, 1)
        evidence = Evidence(training, tuning, [*harmless.values()], [a.successes for a in seen])
        scorer, notes = fit_scorer(
            evidence, ready.model, ready.plan.model_spec, ready.gate, self._rng
        )
        self._warnings += notes
        if self._settings.fast:
            if all(scaled.name != "attack" for scaled in scorer.heads):
                raise InputError(f"--fast needs attacks to learn from. {notes[0] if notes else ''}")
            scorer = replace(scorer, screen=fit_screen(evidence, scorer, self._screen_rng))
        self._progress("Training the heads", 1, 1)

        framings = self._reader.scored(scorer, split.calibration, self._framings)
        bundle = Bundle(
            probe=ready.plan,
            scorer=scorer,
            calibration=calibrate(framings, self._settings.fpr),
            self_test=SelfTest.record(self._synthetic_rows(), probe, scorer),
            trained_on=np.sort(np.concatenate([ready.digests.training, ready.digests.tuning])),
            report={},
            preprocessing=ready.data.preprocessing.to_json(),
            calibrated_on=np.sort(ready.digests.calibration),
            recipe=self._recipe | {"attacks": [a.name for a in seen if len(a.successes)]},
            attacks={a.name: scorer.scored(a.successes) for a in unseen if len(a.successes)},
        )
        clean = {"clean": held_out}
        if ready.data.resizes:
            as_stored = replace(self._reader, data=ready.data)
            statistics = LayerStatistics.join(
                list(as_stored.clean("Probing held-out rows", split.held_out))
            )
            clean = {"clean": statistics, "resizing": held_out}
        data = self._describe_data(training, tuning, clean["clean"], framings[0])
        measured = self._measure(bundle, clean, held_out, unseen)
        return Detector(replace(bundle, report=data | measured), probe)

    def _with_gradients(self, ready: Prepared, probe: Probe) -> tuple["Victim | None", Prepared]:
        """The model as attacks see it, if they can, and the probe with a filter if it takes one."""
        victim = find_victim(ready.model, ready.plan, probe, ready.domain, ready.sample)
        if isinstance(victim, str):
            if self._settings.fast:
                raise InputError(f"--fast needs the model's gradients, and {victim}")
            self._warnings.append(
                "No attacks were run, so the attack head is left out, most adversarial inputs "
                f"will pass, and detection was not measured: {victim}."
            )
            return None, ready
        if self._settings.noise:
            return victim, ready
        return victim, with_filter(ready, victim, probe, self._runtime, self._rng, self._progress)

    def _read_clean(self) -> list[LayerStatistics]:
        parts = (self._split.training, self._split.tuning, self._split.held_out)
        rows = np.concatenate(parts)
        statistics = LayerStatistics.join(list(self._reader.clean("Probing clean rows", rows)))
        positions = np.split(np.arange(len(rows)), np.cumsum([len(part) for part in parts[:-1]]))
        return [statistics[part] for part in positions]

    def _attack(
        self, training: LayerStatistics, held_out: LayerStatistics, watch: Watch | None
    ) -> tuple[list[Attacked], list[Attacked]]:
        """Attacks to learn from, and fresh ones on held-out rows to test with."""
        if self._victim is None:
            return [], []
        from ...toolkit.attacks.suite import suite  # These import torch.
        from .adversary import Adversary

        split, budget, labels = self._split, self._budget, self.ready.labels.indices
        seen = Sources.of(split.training, training.logits.argmax(axis=1), labels)
        unseen = Sources.of(split.held_out, held_out.logits.argmax(axis=1), labels)
        adversary = Adversary(self._victim, self._reader, self._rng, seen)
        to_come = len(self._framings) * len(split.calibration) + 2 * len(self._harmless_held_out())
        to_come += len(split.held_out) * self.ready.data.resizes
        sizes = sorted(set(self._settings.epsilon)) or adversary.choose_budgets(
            seen, _SEARCH_TIME * budget.for_attacks(to_come)
        )
        self._recipe["budgets"] = list(map(float, sizes))
        attacks, left_out = adversary.affordable(
            suite(sizes, self.ready.domain, grainy=self.ready.data.resizes),
            budget.for_attacks(to_come),
            budget.row_seconds,
            least_rows=_LEAST_ATTACKED_ROWS,
        )
        seconds = _TRAINING_ATTACK_TIME * budget.for_attacks(to_come)
        lessons, reach = adversary.run(
            "Attacking training rows", attacks, seen, seconds, watch=watch
        )
        self._warnings += report.budget_warnings([attack.name for attack in left_out], reach)
        tests, _ = adversary.run(
            "Attacking held-out rows",
            attacks,
            unseen,
            budget.for_attacks(to_come, 1 - _TRAINING_ATTACK_TIME),
            share=_HELD_OUT_ATTACK_SHARE,
        )
        return lessons, tests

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
            for name, change in harmless_changes(self.ready.domain, self._scale, self._rng).items()
        }

    def _describe_data(
        self,
        training: LayerStatistics,
        tuning: LayerStatistics,
        held_out: LayerStatistics,
        calibration: Scored,
    ) -> report.Report:
        ready, split = self.ready, self._split
        parts = [
            (split.held_out, held_out.logits.argmax(1)),
            (split.calibration, calibration.classes),
        ]
        if not ready.data.resizes:  # Otherwise these were resized in other ways than the bundle's.
            parts += [
                (split.training, training.logits.argmax(1)),
                (split.tuning, tuning.logits.argmax(1)),
            ]
        rows, predicted = map(np.concatenate, zip(*parts, strict=True))
        seen = report.data_report(
            predicted, ready.plan.model_spec.classes, ready.labels.accuracy(rows, predicted)
        )
        contradiction = ready.labels.contradiction(rows, predicted)
        found = [contradiction] if contradiction else report.data_warnings(seen)
        self._warnings = [*found, *self._warnings, *ready.data.warnings()]
        sizes = {name: len(part) for name, part in asdict(split).items()}
        return {
            "data": seen | {"read_as": ready.data.description, "skipped": len(ready.data.skipped)},
            "notes": ready.data.notes,
            "rows": {"given": len(ready.data), **sizes},
        }

    def _measure(
        self,
        bundle: Bundle,
        clean: dict[str, LayerStatistics],
        held_out: LayerStatistics,
        attacked: list[Attacked],
    ) -> report.Report:
        """`held_out` are the rows of `clean` that the attacks began from."""
        judge = report.Judge(bundle.scorer, bundle.calibration)
        harmless = self._read_harmless("held-out", self._harmless_held_out())
        attacks = [judge.attack(attack, held_out) for attack in attacked]
        fast = screen_report(bundle.scorer, held_out, [each.successes for each in attacked])
        labels, names = self.ready.labels.indices[self._split.held_out], self._class_names()
        classes = np.where(labels == UNKNOWN, clean["clean"].logits.argmax(axis=1), labels)
        worst = judge.worst_class(clean["clean"], classes, names)
        cost = request_cost(bundle, self.ready.sample[:1], self._runtime)
        return {
            "noise": list(map(float, self.ready.scales)),
            "filter": self.ready.perturbation.filter is not None,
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
                *report.class_warnings(worst, self._settings.fpr),
                *screen_warnings(fast),
                *saving_warnings(cost),
                *report.detection_warnings(attacks, self._settings.fpr),
            ],
        }

    def _class_names(self) -> list[str]:
        ready = self.ready
        named = [ready.labels.names.get(i, str(i)) for i in range(ready.plan.model_spec.classes)]
        return self._recipe["classes"] or ready.known_classes or named

    def _synthetic_rows(self) -> Batch:
        """Random values in the data's range, so that no row of the user's is stored.

        Another input is filled with its median, which is valid for a mask, a length or a category.
        """
        sample = self.ready.sample
        x = self.ready.domain.from_unit(self._rng.uniform(size=(_REPLAY_ROWS, *sample.x.shape[1:])))
        others = {
            name: np.full((_REPLAY_ROWS, *value.shape[1:]), np.sort(value, None)[value.size // 2])
            for name, value in sample.others.items()
        }
        return Batch(x, others)
