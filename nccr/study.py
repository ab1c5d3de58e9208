"""The studies of `nccr study`, as functions.

Each takes its command's options as keywords, with `folder` for `-o`, and data in any form that
`nccr.fit` takes. It returns what `report.json` holds, and issues its warnings as Python's.
"""

from collections.abc import Sequence
from typing import Any

from ._keywords import PathLike, issue_warnings, optional_path, path_of, takes
from .analysis.studies.common.result import StudyResult
from .analysis.studies.options import (
    CoverageOptions,
    FuzzOptions,
    RetrainOptions,
    RobustnessOptions,
    StudyOptions,
)
from .analysis.studies.run import StudyRunner
from .detector.runtime.options import RuntimeOptions
from .toolkit.data.readers.formats import Data

__all__ = ["correlate", "coverage", "fuzz", "retrain", "robustness"]

_Report = dict[str, Any]


@takes(CoverageOptions, StudyOptions, RuntimeOptions)
def coverage(
    model: PathLike, data: Data, *, train: Data, folder: PathLike | None = None, **options: Any
) -> _Report:
    """Measure how much of the network `data` exercises, beside what `train` did."""
    runner, own = _runner(folder, options), CoverageOptions.pick(options)
    return _report(runner.coverage(path_of("model", model), data, train, own))


@takes(RobustnessOptions, StudyOptions, RuntimeOptions)
def robustness(
    models: PathLike | Sequence[PathLike],
    data: Data,
    *,
    folder: PathLike | None = None,
    **options: Any,
) -> _Report:
    """Rank models by NCCR, and measure how hard each is to fool."""
    each = models if isinstance(models, list | tuple) else [models]
    paths = [path_of("each model", model) for model in each]
    return _report(
        _runner(folder, options).robustness(paths, data, RobustnessOptions.pick(options))
    )


@takes(FuzzOptions, StudyOptions, RuntimeOptions)
def fuzz(
    model: PathLike, data: Data, *, train: Data, folder: PathLike | None = None, **options: Any
) -> _Report:
    """Generate failing tests from the seeds in `data`, in several ways at equal budgets."""
    runner, own = _runner(folder, options), FuzzOptions.pick(options)
    return _report(runner.fuzz(path_of("model", model), data, train, own))


@takes(RetrainOptions, StudyOptions, RuntimeOptions)
def retrain(
    model: PathLike, data: Data, *, folder: PathLike, test: Data | None = None, **options: Any
) -> _Report:
    """Make the model more robust, and write it to `folder` as hardened.onnx."""
    runner, own = _runner(path_of("folder", folder), options), RetrainOptions.pick(options)
    return _report(runner.retrain(path_of("model", model), data, test, own))


@takes(RuntimeOptions)
def correlate(file: PathLike, *, folder: PathLike | None = None, **options: Any) -> _Report:
    """Train the family of models in a TOML file, and correlate every pair of measures."""
    return _report(_runner(folder, options).correlate(path_of("file", file)))


def __dir__() -> list[str]:
    return __all__


def _runner(folder: PathLike | None, options: dict[str, Any]) -> StudyRunner:
    common, runtime = StudyOptions.pick(options), RuntimeOptions.pick(options)
    return StudyRunner(optional_path("folder", folder), common, runtime)


def _report(result: StudyResult) -> _Report:
    issue_warnings(result.warnings, depth=1)
    return result.report()
