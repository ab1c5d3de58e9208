"""The public functions."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._keywords import PathLike, issue_warnings, optional_path, path_of, takes
from .analysis.backdoors.audit.result import AuditResult
from .analysis.backdoors.options import AuditOptions, RepairOptions
from .analysis.backdoors.repair.result import RepairResult
from .detector.detector import Detector, load_detector
from .detector.errors import InputError
from .detector.result import Result
from .detector.runtime.options import RuntimeOptions
from .toolkit.progress import silent
from .training.fitting.options import FitOptions
from .training.scan.options import ScanOptions
from .training.scan.result import ScanResult

if TYPE_CHECKING:
    from .toolkit.data.readers.formats import Data

__all__ = [
    "AuditResult",
    "Detector",
    "InputError",
    "RepairResult",
    "Result",
    "ScanResult",
    "audit",
    "fit",
    "load",
    "repair",
    "scan",
]


def load(path: PathLike, *, device: str = "auto", threads: int | None = None) -> Detector:
    """Open a bundle. `threads` caps onnxruntime's threads.

    Raises `InputError` if the bundle is truncated, altered or newer than this nccr.
    """
    return load_detector(Path(path), RuntimeOptions(device, threads))


@takes(FitOptions, RuntimeOptions)
def fit(model: PathLike, data: "Data", fpr: float | None = None, **options: Any) -> Detector:
    """Fit a detector for the ONNX file `model`.

    `data` is clean: a path as `nccr fit` takes it, an array of rows, a pair `(x, y)`, or arrays by
    name as in an .npz. The other arguments are that command's options, so `fpr` is 0.01 unless
    `like` says otherwise. What was measured is in the detector's `report`,
    whose warnings are also issued as Python warnings.
    """
    from .training.fitting.fit import fit_detector

    if not isinstance(model, str) and not hasattr(model, "__fspath__"):
        raise InputError(
            f"model must be the path of an ONNX file, not {type(model).__name__}; "
            "export it, and call fit(model, data)"
        )
    chosen = FitOptions.pick(options if fpr is None else options | {"fpr": fpr})
    detector = fit_detector(Path(model), data, chosen, RuntimeOptions.pick(options))
    issue_warnings(detector.report["warnings"])
    return detector


@takes(ScanOptions, RuntimeOptions)
def scan(
    data: "Data",
    model: PathLike | None = None,
    *,
    folder: PathLike | None = None,
    write_clean: PathLike | None = None,
    **options: Any,
) -> ScanResult:
    """Look for poison in a labelled training set, given as to `fit`.

    `model` is an ONNX file that was trained on it; without one, a small network is trained.
    `folder` is `-o` of `nccr scan`, and the other arguments are that command's options. The
    report's warnings are also issued as Python warnings.
    """
    from .training.scan.output.folder import OutputPaths
    from .training.scan.scan import scan_set

    chosen = ScanOptions.pick(options | {"model": model})
    paths = OutputPaths(optional_path("folder", folder), optional_path("write_clean", write_clean))
    result = scan_set(data, chosen, paths, RuntimeOptions.pick(options), silent).result()
    issue_warnings(result.report["warnings"])
    return result


@takes(AuditOptions, RuntimeOptions)
def audit(
    model: PathLike, data: "Data", *, folder: PathLike | None = None, **options: Any
) -> AuditResult:
    """Look for a backdoor in the ONNX file `model`, with clean `data` that is given as to `fit`.

    `folder` is `-o` of `nccr audit`, and the other arguments are that command's options. The
    report's warnings are also issued as Python warnings.
    """
    from .analysis.backdoors.examined import require_gradients

    require_gradients()
    from .analysis.backdoors.audit.audit import audit_model

    chosen, runtime = AuditOptions.pick(options), RuntimeOptions.pick(options)
    path, output = path_of("model", model), optional_path("folder", folder)
    report = audit_model(path, data, chosen, output, runtime, silent)
    issue_warnings(report["warnings"])
    return AuditResult.of(report)


@takes(RepairOptions, RuntimeOptions)
def repair(model: PathLike, data: "Data", repaired: PathLike, **options: Any) -> RepairResult:
    """Train a backdoor out of the ONNX file `model`, and write the result to `repaired`.

    `data` is clean, and is given as to `fit`. The other arguments are the options of `nccr repair`.
    The report's warnings are also issued as Python warnings.
    """
    from .analysis.backdoors.examined import require_gradients

    require_gradients()
    from .analysis.backdoors.repair.repair import repair_model

    chosen, runtime = RepairOptions.pick(options), RuntimeOptions.pick(options)
    path, target = path_of("model", model), path_of("repaired", repaired)
    report = repair_model(path, data, target, chosen, runtime, silent)
    issue_warnings(report["warnings"])
    return RepairResult.of(report)
