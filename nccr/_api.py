"""The public functions."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ._arguments import conversion_of, optional_path
from .detector.detector import Detector, load_detector
from .detector.errors import InputError
from .detector.result import Result
from .detector.runtime.devices import Device
from .detector.runtime.session import RuntimeOptions
from .toolkit.data.splits import Selection
from .training.scan.result import ScanResult

if TYPE_CHECKING:
    from .toolkit.data.readers.formats import Data
    from .training.scan.options import Method

__all__ = ["Detector", "InputError", "Result", "ScanResult", "fit", "load", "scan"]


def load(
    path: str | os.PathLike[str], *, device: Device = "auto", threads: int | None = None
) -> Detector:
    """Open a bundle. `threads` caps onnxruntime's threads.

    Raises `InputError` if the bundle is truncated, altered or newer than this nccr.
    """
    return load_detector(Path(path), RuntimeOptions(device, threads))


def fit(
    model: str | os.PathLike[str],
    data: "Data",
    fpr: float = 0.01,
    *,
    seed: int | None = None,
    budget: float = 10,
    fast: bool = False,
    input: str | None = None,
    output: str | None = None,
    device: Device = "auto",
    noise: Sequence[float] = (),
    copies: int = 1,
    epsilon: Sequence[float] = (),
    size: int | Sequence[int] = (),
    scale: float | None = None,
    mean: float | Sequence[float] = (),
    std: float | Sequence[float] = (),
    bgr: bool = False,
    sample_rate: int | None = None,
    crop: float | None = None,
    interpolation: str | None = None,
    preprocessor: str | os.PathLike[str] | None = None,
    split: str | Sequence[str] | None = None,
    labels: str | int | None = None,
    classes: Sequence[str] = (),
) -> Detector:
    """Fit a detector for the ONNX file `model`.

    `data` is clean: a path as `nccr fit` takes it, an array of rows, a pair `(x, y)`, or arrays by
    name as in an .npz. The other arguments are that command's options. What was measured is in
    the detector's `report`, whose warnings are also issued as Python warnings.
    """
    from .training.fitting.fit import fit_detector
    from .training.fitting.options import FitOptions

    if not isinstance(model, str | os.PathLike):
        raise InputError(
            f"model must be the path of an ONNX file, not {type(model).__name__}; "
            "export it, and call fit(model, data)"
        )
    settings = FitOptions(
        fpr=fpr,
        seed=seed,
        budget=budget,
        fast=fast,
        input=input,
        output=output,
        noise=noise,
        copies=copies,
        epsilon=epsilon,
        preprocessing=conversion_of(
            size, scale, mean, std, bgr, sample_rate, crop, interpolation, preprocessor
        ),
        classes=classes,
        selection=Selection(split, labels),
    )
    detector = fit_detector(Path(model), data, settings, RuntimeOptions(device))
    for warning in detector.report["warnings"]:
        warnings.warn(warning, stacklevel=2)
    return detector


def scan(
    data: "Data",
    model: str | os.PathLike[str] | None = None,
    *,
    trusted: "Data | None" = None,
    folder: str | os.PathLike[str] | None = None,
    write_clean: str | os.PathLike[str] | None = None,
    method: "Method" = "nccr",
    ray: str | None = None,
    seed: int = 0,
    input: str | None = None,
    output: str | None = None,
    device: Device = "auto",
    threads: int | None = None,
    size: int | Sequence[int] = (),
    scale: float | None = None,
    mean: float | Sequence[float] = (),
    std: float | Sequence[float] = (),
    bgr: bool = False,
    sample_rate: int | None = None,
    crop: float | None = None,
    interpolation: str | None = None,
    preprocessor: str | os.PathLike[str] | None = None,
    split: str | Sequence[str] | None = None,
    labels: str | int | None = None,
) -> ScanResult:
    """Look for poison in a labelled training set, given as to `fit`.

    `model` is an ONNX file that was trained on it; without one, a small network is trained.
    `folder` is `-o` of `nccr scan`, and the other arguments are that command's options. The
    report's warnings are also issued as Python warnings.
    """
    from .toolkit.progress import silent
    from .training.scan.options import ScanOptions
    from .training.scan.output.folder import OutputPaths
    from .training.scan.scan import scan_set

    preprocessing = conversion_of(
        size, scale, mean, std, bgr, sample_rate, crop, interpolation, preprocessor
    )
    if hasattr(model, "shape"):
        raise InputError("model must be a path; give rows and their labels together, as (x, y)")
    path = optional_path("model", model)
    settings = ScanOptions(
        path, trusted, method, seed, ray, input, output, preprocessing, Selection(split, labels)
    )
    paths = OutputPaths(optional_path("folder", folder), optional_path("write_clean", write_clean))
    result = scan_set(data, settings, paths, RuntimeOptions(device, threads), silent).result()
    for warning in result.report["warnings"]:
        warnings.warn(warning, stacklevel=2)
    return result
