"""The steps of `fit`, in order."""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from ...detector.batch import Batch
from ...detector.bundle.contents import Bundle
from ...detector.bundle.replay import Replay
from ...detector.calibration import Calibration
from ...detector.detector import Detector
from ...detector.features import FeatureMap
from ...detector.heads.base import Head
from ...detector.heads.margin import MarginHead
from ...detector.probe.readings import Readings
from ...detector.probe.run import Probe
from ...detector.runtime.session import Placement
from ...detector.scorer import Scorer
from ...detector.tensors import Array
from ..data.benign import add_noise, retouch
from ..data.domain import STEPS
from ..data.formats import Data
from ..progress import Progress, silent
from ..timing import request_cost
from . import report
from .budget import HARMLESS_HELD_OUT, HARMLESS_TRAINING, Budget
from .clean_heads import fit_feature_map
from .gradients import find_victim
from .preparation import prepare
from .profile import MIN_ROWS_PER_CLASS, fit_profile
from .reader import Reader
from .samples import Attacked, Sources
from .settings import Settings
from .tails import scale_head

_REPLAY_ROWS = 5
_HARMLESS_ROWS, _LEAST_HARMLESS_ROWS = 4800, 30
_HELD_OUT_ATTACK_SHARE, _TRAINING_ATTACK_TIME = 0.5, 0.65


def fit_detector(
    model: Path, data: Data, settings: Settings, placement: Placement, progress: Progress = silent
) -> Detector:
    return _Fit(model, data, settings, placement, progress).run()


class _Fit:
    def __init__(
        self, model: Path, data: Data, settings: Settings, placement: Placement, progress: Progress
    ) -> None:
        self._settings, self._placement, self._progress = settings, placement, progress
        self._rng = np.random.default_rng(settings.seed)
        self._budget = Budget(settings.budget)
        self._ready = ready = prepare(
            model, data, settings, placement, self._budget, self._rng, progress
        )
        self._split, self._warnings = ready.split, list(ready.warnings)
        self._reader = Reader(ready.data, Probe(ready.plan, placement), progress)

    def run(self) -> Detector:
        ready, split, probe = self._ready, self._split, self._reader.probe
        training, tuning, held_out = self._read_clean()
        features = fit_feature_map(training, ready.plan.anatomy.taps)
        heads = self._clean_heads(training)
        learned, attacked = self._learn_from_attacks(training, held_out, features)
        tails = features.apply(tuning)
        scaled = (scale_head(name, head, tails) for name, head in (learned | heads).items())
        scorer = Scorer(features, tuple(scaled), ready.gate)

        scores: list[float] = []
        winners = [part.logits.argmax(axis=1) for part in (training, tuning, held_out)]
        for readings in self._reader.clean("Setting the threshold", split.calibration):
            scores += scorer.score(readings)[0]
            winners.append(readings.logits.argmax(axis=1))
        bundle = Bundle(
            probe=ready.plan,
            scorer=scorer,
            calibration=Calibration.of(scores, self._settings.fpr),
            replay=Replay.record(self._synthetic_rows(), probe, scorer),
            trained_on=ready.trained_on,
            report={},
            conversion=ready.data.conversion.to_json(),
        )
        seen = self._describe_data(np.concatenate(winners))
        return Detector(
            replace(bundle, report=seen | self._measure(bundle, held_out, attacked)), probe
        )

    def _read_clean(self) -> list[Readings]:
        parts = (self._split.training, self._split.tuning, self._split.held_out)
        rows = np.concatenate(parts)
        readings = Readings.join(list(self._reader.clean("Probing clean rows", rows)))
        positions = np.split(np.arange(len(rows)), np.cumsum([len(part) for part in parts[:-1]]))
        return [readings[part] for part in positions]

    def _clean_heads(self, training: Readings) -> dict[str, Head]:
        anatomy = self._ready.plan.anatomy
        heads: dict[str, Head] = {"margin": MarginHead()}
        if profile := fit_profile(training, self._ready.model, anatomy):
            return heads | {"profile": profile}
        self._warnings.append(
            "The profile head, which finds backdoor triggers, is off: it needs "
            f"{MIN_ROWS_PER_CLASS * anatomy.classes} training rows for {anatomy.classes} classes, "
            f"and had {len(training)}."
        )
        return heads

    def _learn_from_attacks(
        self, training: Readings, held_out: Readings, features: FeatureMap
    ) -> tuple[dict[str, Head], list[Attacked]]:
        """The heads that need attacks, and fresh attacks on held-out rows to test them with."""
        ready, split, budget = self._ready, self._split, self._budget
        logits = self._reader.probe.read(ready.sample).logits
        victim = find_victim(ready.model, ready.plan, ready.domain, ready.sample, logits)
        if isinstance(victim, str):
            self._warnings.append(
                "No attacks were run, so the dense and sparse heads are left out, most "
                f"adversarial inputs will pass, and detection was not measured: {victim}."
            )
            return {}, []
        from .adversary import Adversary  # These import torch.
        from .attack_heads import train_heads

        most = min(3 * len(training), _HARMLESS_ROWS)
        count = budget.rows(HARMLESS_TRAINING, least=_LEAST_HARMLESS_ROWS, most=most, runs=2)
        harmless = self._read_harmless("training", np.resize(split.training, count))

        adversary = Adversary(victim, self._reader, self._rng)
        seen = Sources.of(split.training, training, ready.labels.indices)
        unseen = Sources.of(split.held_out, held_out, ready.labels.indices)
        to_come = len(split.calibration) + 2 * len(self._harmless_held_out())
        attacks, left_out = adversary.plan(
            seen, self._settings.epsilon, budget.for_attacks(to_come), budget.row_seconds
        )
        seconds = budget.for_attacks(to_come)
        attacked, reach = adversary.run(
            "Attacking training rows", attacks, seen, _TRAINING_ATTACK_TIME * seconds
        )
        self._warnings += report.budget_warnings([attack.name for attack in left_out], reach)
        negatives = Readings.join([training, *harmless.values()])
        heads, notes = train_heads(attacked, negatives, features, self._rng, self._progress)
        self._warnings += notes
        tests, _ = adversary.run(
            "Attacking held-out rows",
            attacks,
            unseen,
            budget.for_attacks(to_come, 1 - _TRAINING_ATTACK_TIME),
            share=_HELD_OUT_ATTACK_SHARE,
        )
        return heads, tests

    def _harmless_held_out(self) -> Array:
        rows = self._split.held_out
        return rows[
            : self._budget.rows(
                HARMLESS_HELD_OUT, least=_LEAST_HARMLESS_ROWS, most=len(rows), runs=2
            )
        ]

    def _read_harmless(self, part: str, rows: Array) -> dict[str, Readings]:
        domain, rng, read = self._ready.domain, self._rng, self._reader.changed
        limit = min(2 * max(self._ready.scales), 8 / STEPS)
        return {
            "noise": read(
                f"Probing noisy {part} rows", rows, lambda x: add_noise(x, domain, limit, rng)
            ),
            "retouching": read(
                f"Probing retouched {part} rows", rows, lambda x: retouch(x, domain, rng)
            ),
        }

    def _describe_data(self, predicted: Array) -> report.Report:
        ready, split = self._ready, self._split
        rows = np.concatenate([split.training, split.tuning, split.held_out, split.calibration])
        seen = report.data_report(
            predicted, ready.plan.anatomy.classes, ready.labels.accuracy(rows, predicted)
        )
        contradiction = ready.labels.contradiction(rows, predicted)
        found = [contradiction] if contradiction else report.data_warnings(seen)
        self._warnings = [*found, *self._warnings, *ready.data.warnings()]
        sizes = {name: len(part) for name, part in asdict(split).items()}
        return {
            "data": seen | {"read_as": ready.data.description, "skipped": len(ready.data.skipped)},
            "rows": {"given": len(ready.data), **sizes},
        }

    def _measure(
        self, bundle: Bundle, held_out: Readings, attacked: list[Attacked]
    ) -> report.Report:
        judge = report.Judge(bundle.scorer, bundle.calibration)
        harmless = self._read_harmless("held-out", self._harmless_held_out())
        attacks = [judge.attack(attack, held_out) for attack in attacked]
        return {
            "noise": list(map(float, self._ready.scales)),
            "threshold": report.threshold_report(bundle.calibration),
            "false_alarms": {
                name: judge.flagged(readings)
                for name, readings in ({"clean": held_out} | harmless).items()
            },
            "attacks": attacks,
            "cost": request_cost(bundle, self._ready.sample[:1], self._placement),
            "warnings": [
                *self._warnings,
                *self._budget.warnings(),
                *report.threshold_warnings(bundle.calibration),
                *report.detection_warnings(attacks, self._settings.fpr),
            ],
        }

    def _synthetic_rows(self) -> Batch:
        """Random values in the data's range, so that no row of the user's is stored.

        Another input is filled with its median, which is valid for a mask, a length or a category.
        """
        sample = self._ready.sample
        x = self._ready.domain.from_unit(
            self._rng.uniform(size=(_REPLAY_ROWS, *sample.x.shape[1:]))
        )
        others = {
            name: np.full((_REPLAY_ROWS, *value.shape[1:]), np.sort(value, None)[value.size // 2])
            for name, value in sample.others.items()
        }
        return Batch(x, others)
