"""Scan a case by some method, and train again without its suspects."""

import warnings
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, cast

import numpy as np
import onnxruntime

import nccr
from benchmarks.scan.models import write_model
from benchmarks.scan.photographs import PhotoCase, write_photos
from benchmarks.scan.sets import Case, Labelled, TrainingSet, build
from benchmarks.store import Store
from nccr.detector.runtime.options import RuntimeOptions
from nccr.detector.tensors import Array
from nccr.toolkit.progress import silent
from nccr.training.scan.features.extraction import Extractor
from nccr.training.scan.options import Method, ScanOptions
from nccr.training.scan.probed_set import open_probed_set

TRUSTED = "nccr with trusted rows"
_TRUSTED_ROWS = 20


@dataclass(frozen=True)
class ScanOutcome:
    """A scan's verdict, and how its suspects compare with the true poison."""

    verdict: str
    found: int
    missed: int
    mistaken: int
    rows: int

    @property
    def f1(self) -> float:
        return 2 * self.found / max(2 * self.found + self.missed + self.mistaken, 1)


@dataclass(frozen=True)
class ModelScores:
    """How a model does on unseen rows, clean and with a trigger."""

    accuracy: float
    success: float
    """The success rate of the backdoor that works best."""


class Trials:
    """Trains and scans the cases on demand, and caches every model and result."""

    def __init__(self, material: Path, cache: Path) -> None:
        self._material = material
        self._models, self._results = (Store(cache / "scan" / n) for n in ("models", "results"))
        self._build = lru_cache(1)(lambda case: build(case, material))

    def outcome(self, case: Case | PhotoCase, method: str = "nccr") -> ScanOutcome:
        scanned = self._photos(case) if isinstance(case, PhotoCase) else self._scanned(case, method)
        suspect, poison = scanned["suspect"], scanned["poison"]
        counts = (suspect & poison, ~suspect & poison, suspect & ~poison)
        found, missed, mistaken = (int(rows.sum()) for rows in counts)
        return ScanOutcome(str(scanned["verdict"]), found, missed, mistaken, len(poison))

    def wrong_labels(self, case: PhotoCase) -> tuple[int, int, int]:
        """How many labels are wrong, how many rows are listed, and how many are both."""
        scanned = self._photos(case)
        wrong, listed = scanned["mislabelled"], scanned["listed"]
        return int(wrong.sum()), len(listed), int(wrong[listed].sum())

    def model_scores(
        self, case: Case, without: Literal["suspect", "poison"] | None = None
    ) -> ModelScores:
        """The scores of the case's model, or of one trained in the same way without those rows."""

        def measure() -> dict[str, float]:
            if not without:
                return asdict(_scores_of(self._model(case), self._build(case)))
            rows, kept = self._build(case), ~self._scanned(case, "nccr")[without]
            with TemporaryDirectory() as folder:
                model = Path(folder) / "cleaned.onnx"
                write_model(case, rows.x[kept], rows.y[kept], self._material, model)
                return asdict(_scores_of(model, rows))

        return ModelScores(**self._results.json(f"{case}, {without or 'skill'}", measure))

    def _model(self, case: Case) -> Path:
        rows = self._build(case)
        return self._models.file(
            f"{case}.onnx", lambda path: write_model(case, rows.x, rows.y, self._material, path)
        )

    def _photos(self, case: PhotoCase) -> dict[str, Array]:
        """The folder is scanned with no options, so the scan trains its own network."""

        def scan() -> dict[str, Any]:
            with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
                truth = write_photos(case, self._material, Path(folder))
                result = nccr.scan(folder, threads=1)
            rows = [int(Path(name).stem) for name in result.id]
            found = {
                "verdict": result.verdict,
                "suspect": result.suspect,
                "listed": result.mislabelled,
            }
            return found | {"poison": truth.poison[rows], "mislabelled": truth.mislabelled[rows]}

        return self._results.arrays(str(case), scan)

    def _scanned(self, case: Case, method: str) -> dict[str, Array]:
        def scan() -> dict[str, Any]:
            rows, model = self._build(case), self._model(case)
            if method.startswith("ART"):
                from benchmarks.scan.toolbox import toolbox_suspects

                suspect = toolbox_suspects(method, _last_layer(model, rows), rows.y)
                verdict = "poisoned" if suspect.any() else "no evidence"
            else:
                result = _scan(method, model, rows)
                suspect, verdict = result.suspect, result.verdict
            return {"verdict": verdict, "suspect": suspect, "poison": rows.poison}

        with warnings.catch_warnings(action="ignore"):
            return self._results.arrays(f"{case}, {method}", scan)


def _scan(method: str, model: Path, rows: TrainingSet) -> nccr.ScanResult:
    if method != TRUSTED:
        return nccr.scan((rows.x, rows.y), model, method=cast(Method, method), threads=1)
    x, y = rows.unseen
    few = np.concatenate([np.flatnonzero(y == label)[:_TRUSTED_ROWS] for label in np.unique(y)])
    return nccr.scan((rows.x, rows.y), model, trusted=(x[few], y[few]), threads=1)


def _last_layer(model: Path, rows: TrainingSet) -> Array:
    probed = open_probed_set(
        (rows.x, rows.y),
        ScanOptions(model, encoder="none"),
        Path(),
        RuntimeOptions("cpu", 1),
        silent,
    )
    extract = Extractor(probed.data, probed.plan, probed.probe, probed.reduction)
    features = extract(np.arange(len(rows.y))).features
    assert features is not None
    return np.ascontiguousarray(features.values[:, probed.layout.last_layer])


def _scores_of(model: Path, rows: TrainingSet) -> ModelScores:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def share(labelled: Labelled) -> float:
        (x, y), name = labelled, session.get_inputs()[0].name
        parts = (session.run(None, {name: part})[0] for part in np.array_split(x, 32))
        return float((np.concatenate(list(parts)).argmax(axis=1) == y).mean())

    return ModelScores(share(rows.unseen), max(map(share, rows.triggered), default=0))
