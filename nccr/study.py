"""The studies of `nccr study`, as functions.

Each takes its command's options as keywords, with `folder` for `-o`, and data in any form that
`nccr.fit` takes. It returns what `report.json` holds, and issues its warnings as Python's.
"""

import os
import warnings
from collections.abc import Sequence
from typing import Any, TypedDict, Unpack

from ._arguments import conversion_of, optional_path, path_of
from .analysis.studies.common.context import ReadOptions
from .analysis.studies.common.result import StudyResult
from .analysis.studies.coverage.options import CoverageOptions
from .analysis.studies.fuzzing.options import FuzzOptions
from .analysis.studies.retraining.options import RetrainOptions
from .analysis.studies.robustness.options import RobustnessOptions
from .analysis.studies.run import StudyRunner
from .detector.runtime.devices import Device
from .detector.runtime.session import RuntimeOptions
from .toolkit.data.readers.formats import Data
from .toolkit.data.splits import Selection

__all__ = ["correlate", "coverage", "fuzz", "retrain", "robustness"]

_Path = str | os.PathLike[str]


class _Common(TypedDict, total=False):
    seed: int
    device: Device
    threads: int | None
    output: str | None
    classes: Sequence[str]
    size: int | Sequence[int]
    scale: float | None
    mean: float | Sequence[float]
    std: float | Sequence[float]
    bgr: bool
    sample_rate: int | None
    crop: float | None
    interpolation: str | None
    preprocessor: _Path | None
    split: str | Sequence[str] | None
    labels: str | int | None


def coverage(
    model: _Path,
    data: Data,
    *,
    train: Data,
    folder: _Path | None = None,
    thresholds: Sequence[float] = CoverageOptions.thresholds,
    sections: int = CoverageOptions.sections,
    top: int = CoverageOptions.top,
    buckets: int = CoverageOptions.buckets,
    lsa_span: float = CoverageOptions.lsa_span,
    dsa_span: float = CoverageOptions.dsa_span,
    **common: Unpack[_Common],
) -> dict[str, Any]:
    """Measure how much of the network `data` exercises, beside what `train` did."""
    criteria = CoverageOptions(thresholds, sections, top, buckets, lsa_span, dsa_span)
    runner = _runner(folder, **common)
    return _report(runner.coverage(path_of("model", model), data, train, criteria))


def robustness(
    models: _Path | Sequence[_Path],
    data: Data,
    *,
    folder: _Path | None = None,
    epsilon: float | None = None,
    rows: int = RobustnessOptions.rows,
    attacks: Sequence[str] = RobustnessOptions.attacks,
    clever_rows: int = RobustnessOptions.clever_rows,
    **common: Unpack[_Common],
) -> dict[str, Any]:
    """Rank models by NCCR, and measure how hard each is to fool."""
    each = models if isinstance(models, list | tuple) else [models]
    paths = [path_of("each model", model) for model in each]
    settings = RobustnessOptions(epsilon, rows, attacks, clever_rows)
    return _report(_runner(folder, **common).robustness(paths, data, settings))


def fuzz(
    model: _Path,
    data: Data,
    *,
    train: Data,
    folder: _Path | None = None,
    epsilon: float | None = None,
    rows: int = FuzzOptions.rows,
    passes: int = FuzzOptions.passes,
    methods: Sequence[str] = FuzzOptions.methods,
    **common: Unpack[_Common],
) -> dict[str, Any]:
    """Generate failing tests from the seeds in `data`, in several ways at equal budgets."""
    settings = FuzzOptions(epsilon, rows, passes, methods)
    return _report(_runner(folder, **common).fuzz(path_of("model", model), data, train, settings))


def retrain(
    model: _Path,
    data: Data,
    *,
    folder: _Path,
    test: Data | None = None,
    strategy: str = RetrainOptions.strategy,
    generator: str = RetrainOptions.generator,
    epsilon: float | None = None,
    target: float = RetrainOptions.target,
    max_drop: float = RetrainOptions.max_drop,
    rounds: int = RetrainOptions.rounds,
    rows: int = RetrainOptions.rows,
    share: float = RetrainOptions.share,
    norm: str = RetrainOptions.norm,
    passes: int = RetrainOptions.passes,
    epochs: int = RetrainOptions.epochs,
    rate: float = RetrainOptions.rate,
    **common: Unpack[_Common],
) -> dict[str, Any]:
    """Make the model more robust, and write it to `folder` as hardened.onnx."""
    settings = RetrainOptions(
        *(strategy, generator, epsilon, target, max_drop, rounds),
        *(rows, share, norm, passes, epochs, rate),
    )
    runner = _runner(path_of("folder", folder), **common)
    return _report(runner.retrain(path_of("model", model), data, test, settings))


def correlate(
    file: _Path, *, folder: _Path | None = None, device: Device = "auto", threads: int | None = None
) -> dict[str, Any]:
    """Train the family of models in a TOML file, and correlate every pair of measures."""
    return _report(_runner(folder, device=device, threads=threads).correlate(path_of("file", file)))


def __dir__() -> list[str]:
    return __all__


def _runner(folder: _Path | None, **given: Unpack[_Common]) -> StudyRunner:
    if unknown := given.keys() - _Common.__annotations__.keys():
        raise TypeError(f"this study takes no keyword {min(unknown)!r}")
    preprocessing = conversion_of(
        *(given.get("size", ()), given.get("scale"), given.get("mean", ()), given.get("std", ())),
        *(given.get("bgr", False), given.get("sample_rate"), given.get("crop")),
        *(given.get("interpolation"), given.get("preprocessor")),
    )
    selection = Selection(given.get("split"), given.get("labels"))
    reading = ReadOptions(preprocessing, given.get("classes", ()), given.get("output"), selection)
    runtime = RuntimeOptions(given.get("device", "auto"), given.get("threads"))
    return StudyRunner(optional_path("folder", folder), given.get("seed", 0), reading, runtime)


def _report(result: StudyResult) -> dict[str, Any]:
    for warning in result.warnings:
        warnings.warn(warning, stacklevel=3)
    return result.report()
