"""The steps of `fit`, in order."""

from dataclasses import asdict, astuple, replace
from math import inf
from pathlib import Path

import numpy as np
import onnx

from ...detector.bundle.contents import Bundle
from ...detector.bundle.replay import Replay
from ...detector.calibration import Calibration
from ...detector.detector import Detector
from ...detector.errors import InputError
from ...detector.features import FeatureMap
from ...detector.graph.load import load_model
from ...detector.graph.signature import read_input
from ...detector.heads.base import Head
from ...detector.heads.margin import MarginHead
from ...detector.probe.anatomy import Anatomy, dissect
from ...detector.probe.build import build_probe
from ...detector.probe.readings import Readings
from ...detector.probe.run import Probe, ProbePlan
from ...detector.runtime.session import Placement
from ...detector.scorer import Scorer
from ...detector.tensors import Array
from ..data.benign import add_noise, retouch
from ..data.dataset import Data, check_labels, digests, load_rows
from ..data.domain import STEPS, Domain
from ..progress import Progress, silent
from ..timing import request_cost
from . import report
from .clean_heads import MIN_ROWS_PER_CLASS, fit_feature_map, fit_gate, fit_profile
from .gradients import find_victim
from .noise import choose_scale, draw_noise
from .reader import Reader
from .samples import Attacked, Sources
from .settings import Settings
from .split import split_rows
from .tails import scale_head

_VERIFIED_ROWS, _SCALE_ROWS, _REPLAY_ROWS = 8, 64, 5
_HARMLESS_ROWS = 4800
_HELD_OUT_ATTACK_SHARE = 0.5


def fit_detector(
    model_path: Path,
    data: Data,
    settings: Settings,
    placement: Placement,
    progress: Progress = silent,
) -> Detector:
    model = load_model(model_path)
    spec, _ = read_input(model)
    x, y = load_rows(data, spec, labels=True)
    anatomy = dissect(model, x[:1], output=settings.output)
    labels = None if y is None else check_labels(y, len(x), anatomy.classes)
    return _Fit(model, anatomy, x, labels, settings, placement, progress).run()


class _Fit:
    def __init__(
        self,
        model: onnx.ModelProto,
        anatomy: Anatomy,
        x: Array,
        labels: Array | None,
        settings: Settings,
        placement: Placement,
        progress: Progress,
    ) -> None:
        self._model, self._anatomy, self._x, self._labels = model, anatomy, x, labels
        self._settings, self._placement = settings, placement
        self._rng = np.random.default_rng(settings.seed)
        self._digests = digests(x)
        self._split = split_rows(self._digests, settings.fpr, self._rng)
        self._training = x[self._split.training]
        self._domain = Domain.of(self._training)
        self._warnings: list[str] = []

        progress("Building the probe", 0, 1)
        self._scales = list(settings.noise or [self._choose_scale()]) * settings.copies
        self._plan = self._build_probe(self._scales)
        self._reader = Reader(Probe(self._plan, placement), progress)
        progress("Building the probe", 1, 1)

    def run(self) -> Detector:
        split, probe = self._split, self._reader.probe
        training, tuning, calibrating, held_out = parts = self._read_clean()
        used = np.concatenate(astuple(split))
        seen = report.data_report(Readings.join(parts), self._labels_of(used))
        self._warnings += report.data_warnings(seen)

        gate = fit_gate(training)
        # Rows of mixed scales would fail calibration. Say so before the long work.
        Calibration.of([inf if out else 0 for out in gate.trips(calibrating)], self._settings.fpr)

        features = fit_feature_map(training, self._anatomy.taps)
        learned, attacked = self._learn_from_attacks(training, held_out, features)
        heads = learned | self._clean_heads(training)
        scaled = (scale_head(name, head, features.apply(tuning)) for name, head in heads.items())
        scorer = Scorer(features, tuple(scaled), gate)
        calibration = Calibration.of(scorer.score(calibrating)[0], self._settings.fpr)
        bundle = Bundle(
            probe=self._plan,
            scorer=scorer,
            calibration=calibration,
            replay=Replay.record(self._synthetic_rows(), probe, scorer),
            trained_on=np.sort(self._digests[np.concatenate([split.training, split.tuning])]),
            report={},
        )
        measured = {"data": seen, **self._measure(bundle, held_out, attacked)}
        return Detector(replace(bundle, report=measured), probe)

    def _build_probe(self, scales: list[float]) -> ProbePlan:
        noise = draw_noise(scales, self._anatomy.input.row_shape, self._domain, self._rng)
        sample = self._training[:_VERIFIED_ROWS]
        return build_probe(self._model, self._anatomy, noise, sample, self._placement)

    def _choose_scale(self) -> float:
        # A probe without noise is the simplest way to the logits.
        quiet = Probe(self._build_probe([0.0]), self._placement)
        x = self._training[:_SCALE_ROWS]
        return choose_scale(lambda rows: quiet.run(rows)[1].logits, x, self._domain, self._rng)

    def _read_clean(self) -> list[Readings]:
        parts = astuple(self._split)
        rows = np.concatenate(parts)
        readings = self._reader.read("Reading clean rows", self._x[rows])
        finite = np.isfinite(np.hstack([readings.logits, readings.change])).all(axis=1)
        if not finite.all():
            raise InputError(
                f"the model computes NaN or infinity on {np.count_nonzero(~finite)} rows, such as "
                f"row {rows[~finite].min()}; check their scale, or drop them"
            )
        positions = np.split(np.arange(len(rows)), np.cumsum([len(part) for part in parts[:-1]]))
        return [readings[part] for part in positions]

    def _clean_heads(self, training: Readings) -> dict[str, Head]:
        heads: dict[str, Head] = {"margin": MarginHead()}
        needed = MIN_ROWS_PER_CLASS * self._anatomy.classes
        if len(training) >= needed:
            heads["profile"] = fit_profile(training, self._anatomy.taps)
        else:
            self._warnings.append(
                f"The profile head, which finds backdoor triggers, is off: it needs {needed} "
                f"training rows for {self._anatomy.classes} classes, and had {len(training)}."
            )
        return heads

    def _learn_from_attacks(
        self, training: Readings, held_out: Readings, features: FeatureMap
    ) -> tuple[dict[str, Head], list[Attacked]]:
        """The heads that need attacks, and fresh attacks on held-out rows to test them with."""
        sample = self._training[:_VERIFIED_ROWS]
        victim = find_victim(self._model, self._plan, self._domain, sample, training.logits)
        if isinstance(victim, str):
            self._warnings.append(
                "No attacks were run, so the dense and sparse heads are left out, most "
                f"adversarial inputs will pass, and detection was not measured: {victim}."
            )
            return {}, []
        from .adversary import Adversary  # Imports torch.

        split = self._split
        adversary = Adversary(victim, self._reader, self._settings.epsilon, self._rng)
        sources = Sources.of(self._training, training, self._labels_of(split.training))
        attacks = adversary.plan(sources)
        attacked = adversary.run("Attacking training rows", attacks, sources)
        many = np.resize(np.arange(len(training)), min(3 * len(training), _HARMLESS_ROWS))
        harmless = [training, *self._read_harmless("training", self._training[many]).values()]
        heads, notes = adversary.train_heads(attacked, Readings.join(harmless), features)
        self._warnings += notes

        unseen = Sources.of(self._x[split.held_out], held_out, self._labels_of(split.held_out))
        tests = adversary.run(
            "Attacking held-out rows", attacks, unseen, share=_HELD_OUT_ATTACK_SHARE
        )
        return heads, tests

    def _read_harmless(self, part: str, x: Array) -> dict[str, Readings]:
        domain, rng, read = self._domain, self._rng, self._reader.read
        limit = min(2 * max(self._scales), 8 / STEPS)
        return {
            "noise": read(f"Reading noisy {part} rows", add_noise(x, domain, limit, rng)),
            "retouching": read(f"Reading retouched {part} rows", retouch(x, domain, rng)),
        }

    def _measure(
        self, bundle: Bundle, held_out: Readings, attacked: list[Attacked]
    ) -> report.Report:
        judge = report.Judge(bundle.scorer, bundle.calibration)
        harmless = self._read_harmless("held-out", self._x[self._split.held_out])
        attacks = [judge.attack(attack, held_out) for attack in attacked]
        sizes = {name: len(rows) for name, rows in asdict(self._split).items()}
        return {
            "rows": {"given": len(self._x), **sizes},
            "noise": list(map(float, self._scales)),
            "threshold": report.threshold_report(bundle.calibration),
            "false_alarms": {
                name: judge.flagged(readings)
                for name, readings in ({"clean": held_out} | harmless).items()
            },
            "attacks": attacks,
            "cost": request_cost(bundle, self._training[0], self._placement),
            "warnings": [
                *self._warnings,
                *report.threshold_warnings(bundle.calibration),
                *report.detection_warnings(attacks, self._settings.fpr),
            ],
        }

    def _synthetic_rows(self) -> Array:
        """Random values in the data's range, so that no row of the user's is stored."""
        shape = (_REPLAY_ROWS, *self._anatomy.input.row_shape)
        return self._domain.from_unit(self._rng.uniform(size=shape))

    def _labels_of(self, rows: Array) -> Array | None:
        return None if self._labels is None else self._labels[rows]
