"""The public functions."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path

from .detector.detector import Detector, load_detector
from .detector.errors import InputError
from .detector.result import Result
from .detector.runtime.devices import Device
from .detector.runtime.session import Placement
from .training.data.dataset import Data

__all__ = ["Detector", "InputError", "Result", "fit", "load"]


def load(
    path: str | os.PathLike[str], *, device: Device = "auto", threads: int | None = None
) -> Detector:
    """Open a bundle. `threads` caps onnxruntime's threads.

    Raises `InputError` if the bundle is truncated, altered or newer than this nccr.
    """
    return load_detector(Path(path), Placement(device, threads))


def fit(
    model: str | os.PathLike[str],
    data: Data,
    fpr: float = 0.01,
    *,
    seed: int | None = None,
    output: str | None = None,
    device: Device = "auto",
    noise: Sequence[float] = (),
    copies: int = 1,
    epsilon: Sequence[float] = (),
) -> Detector:
    """Fit a detector for the ONNX file `model`.

    `data` is clean: an .npz or .npy file, an array of rows, or a pair `(x, y)`. The other
    arguments are the options of `nccr fit`. What was measured is in the detector's `report`,
    whose warnings are also issued as Python warnings.
    """
    from .training.fitting.fit import fit_detector
    from .training.fitting.settings import Settings

    if not isinstance(model, str | os.PathLike):
        raise InputError(
            f"model must be the path of an ONNX file, not {type(model).__name__}; "
            "export it, and call fit(model, data)"
        )
    settings = Settings(
        fpr=fpr, seed=seed, output=output, noise=noise, copies=copies, epsilon=epsilon
    )
    detector = fit_detector(Path(model), data, settings, Placement(device))
    for warning in detector.report["warnings"]:
        warnings.warn(warning, stacklevel=2)
    return detector
