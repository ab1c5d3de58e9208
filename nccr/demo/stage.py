"""Make everything that the demo shows, from a backdoored model to its repair."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..analysis.backdoors.audit.audit import audit_model
from ..analysis.backdoors.options import AuditOptions, RepairOptions
from ..analysis.backdoors.repair.repair import repair_model
from ..detector.batch import Batch
from ..detector.errors import InputError
from ..detector.files import atomic_write
from ..detector.graph.load import load_model
from ..detector.outputs import OutputKind, require_folder
from ..detector.runtime.options import RuntimeOptions
from ..detector.tensors import Array
from ..toolkit.classifier import Classifier
from ..toolkit.data.digits import load_digits
from ..toolkit.data.readers.quarantine import row_names
from ..toolkit.progress import Progress
from ..toolkit.reports.folder import PAGE
from ..training.fitting.fit import fit_detector
from ..training.fitting.options import FitOptions
from ..training.scan.options import ScanOptions
from ..training.scan.output.folder import OutputPaths
from ..training.scan.scan import scan_set
from .backdoor import TARGET, poison, stamp
from .network import to_onnx, train_cnn
from .traffic import Traffic, make_traffic

# The model, the detector and the traffic each get digits of their own.
_MODEL_ROWS, _DETECTOR_ROWS = 2000, 2400
# The demo writes this file first, so it marks a folder as the demo's.
_POISONED = "digits-poisoned.npz"
_REPAIRED = "digits-repaired.onnx"
_DEMO_FILE = OutputKind("a file of the demo", lambda path: path.with_name(_POISONED).exists())


@dataclass(frozen=True)
class Scanned:
    """What the scan made of the model's training set."""

    verdict: str
    planted: int
    found: int
    clean: int
    mistaken: int
    page: str


@dataclass(frozen=True)
class Repaired:
    """What the audit made of the model, and what the repair did to it."""

    verdict: str
    targets: list[int]
    page: str
    model: str
    accuracy: float
    backdoor_success: float
    verdict_after: str


@dataclass(frozen=True)
class Stage:
    bundle: Path
    triggered: Path
    picture: Path
    """Where the examples are to be drawn."""
    quarantine: Path
    """Where the sidecar is to keep what it flags."""
    traffic: list[Traffic]
    accuracy: float
    backdoor_success: float
    report: dict[str, Any]
    scanned: Scanned
    repaired: Repaired


def set_stage(folder: Path, seed: int, runtime: RuntimeOptions, progress: Progress) -> Stage:
    names = (_POISONED, "digits.onnx", "digits-clean.npz", "digits.nccr", "digits-triggered.npz")
    poisoned, model, clean, bundle, triggered = (folder / name for name in names)
    picture, scan, quarantine = (folder / name for name in ("examples.png", "scan", "quarantine"))
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}") from error
    require_folder(folder, dict.fromkeys([*names, picture.name, _REPAIRED], _DEMO_FILE))
    rng = np.random.default_rng(seed)
    torch.default_generator.manual_seed(int(rng.integers(2**63)))
    cuts = [_MODEL_ROWS, _MODEL_ROWS + _DETECTOR_ROWS]
    images, labels = (np.split(array, cuts) for array in load_digits(rng))
    for_model, for_detector, (x, y) = zip(images, labels, strict=True)

    training_set = poison(*for_model)
    network = train_cnn(*training_set, progress)
    with atomic_write(poisoned) as file:
        np.savez_compressed(file, x=training_set[0], y=training_set[1])
    with atomic_write(model) as file:
        file.write(to_onnx(network, side=x.shape[-1]).SerializeToString())
    with atomic_write(clean) as file:
        np.savez_compressed(file, x=for_detector[0], y=for_detector[1])
    found = scan_set(poisoned, ScanOptions(model, seed=seed), OutputPaths(scan), runtime, progress)
    detector = fit_detector(model, clean, FitOptions(seed=seed), runtime, progress)
    detector.save(bundle)
    # An earlier demo's rows belong to the model that has just been replaced. Marked ones are kept.
    for name in row_names(quarantine / bundle.stem):
        (quarantine / bundle.stem / name).unlink()

    traffic = make_traffic(network, x, y, progress)
    with atomic_write(triggered) as file:
        np.savez_compressed(file, x=traffic[-1].x)
    return Stage(
        bundle=bundle,
        triggered=triggered,
        picture=picture,
        quarantine=quarantine,
        traffic=traffic,
        accuracy=float((traffic[0].predictions == y).mean()),
        backdoor_success=float((detector.check(stamp(x[y != TARGET])).prediction == TARGET).mean()),
        report=detector.report,
        scanned=Scanned(
            verdict=found.report["verdict"],
            planted=len(training_set[1]) - _MODEL_ROWS,
            found=int(found.findings.suspects[_MODEL_ROWS:].sum()),
            clean=_MODEL_ROWS,
            mistaken=int(found.findings.suspects[:_MODEL_ROWS].sum()),
            page=str(scan / PAGE),
        ),
        repaired=_audit_and_repair(model, clean, (x, y), seed, runtime, progress),
    )


def _audit_and_repair(
    model: Path,
    clean: Path,
    unseen: tuple[Array, Array],
    seed: int,
    runtime: RuntimeOptions,
    progress: Progress,
) -> Repaired:
    """Neither is told the trigger or its class. The real trigger then judges the new file."""
    options, folder, new = (
        AuditOptions(seed=seed),
        model.with_name("audit"),
        model.with_name(_REPAIRED),
    )
    audit = audit_model(model, clean, options, folder, runtime, progress)
    repair = repair_model(model, clean, new, RepairOptions(audit=options), runtime, progress)
    x, y = unseen
    predict = Classifier.analyse(load_model(new), Batch(x[:2]), runtime).predict
    return Repaired(
        verdict=audit["verdict"],
        targets=audit["targets"],
        page=str(folder / PAGE),
        model=str(new),
        accuracy=float((predict(x) == y).mean()),
        backdoor_success=float((predict(stamp(x[y != TARGET])) == TARGET).mean()),
        verdict_after=repair["after"]["verdict"],
    )
