"""Run a study in its output folder.

A study is imported only when it runs, since coverage must work without torch.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...detector.errors import InputError
from ...detector.runtime.options import RuntimeOptions
from ...toolkit.data.readers.formats import Data
from ...toolkit.extras import missing_packages
from ...toolkit.progress import Progress, silent
from .common.context import StudyContext
from .common.folder import open_folder
from .common.result import Record, StudyResult
from .options import CoverageOptions, FuzzOptions, RetrainOptions, RobustnessOptions, StudyOptions


@dataclass(frozen=True)
class StudyRunner:
    """The options that all studies share, with a method that runs each study."""

    folder: Path | None = None
    common: StudyOptions = field(default_factory=StudyOptions)
    runtime: RuntimeOptions = field(default_factory=RuntimeOptions)
    progress: Progress = silent

    def coverage(
        self, model: Path, data: Data, train: Data, options: CoverageOptions
    ) -> StudyResult:
        from .coverage.study import study_coverage

        return self._run(
            "coverage", study_coverage, model, data, train, options, data=data, train=train
        )

    def robustness(
        self, models: Sequence[Path], data: Data, options: RobustnessOptions
    ) -> StudyResult:
        _require_gradients()
        from .robustness.study import study_robustness

        return self._run(
            "robustness", study_robustness, models, data, options, reads=models, data=data
        )

    def fuzz(self, model: Path, data: Data, train: Data, options: FuzzOptions) -> StudyResult:
        _require_gradients()
        from .fuzzing.study import study_fuzz

        return self._run("fuzz", study_fuzz, model, data, train, options, data=data, train=train)

    def retrain(
        self, model: Path, data: Data, test: Data | None, options: RetrainOptions
    ) -> StudyResult:
        _require_gradients()
        from .retraining.study import study_retrain

        return self._run("retrain", study_retrain, model, data, test, options, data=data, test=test)

    def correlate(self, path: Path | None) -> StudyResult:
        """The file overrides the seed and how the data is read. None runs the example."""
        _require_gradients()
        from .correlation.plan import EXAMPLE, read_plan
        from .correlation.study import study_correlate

        plan = read_plan(path := path or EXAMPLE)
        sources = dict(zip(("train", "test"), plan.data or ("digits",) * 2, strict=True))
        own = replace(self, common=StudyOptions(plan.reading, plan.seed))
        return own._run("correlate", study_correlate, path, plan, reads=plan.inputs, **sources)

    def _run(
        self,
        name: str,
        study: Callable[..., StudyResult],
        *given: object,
        reads: Sequence[Path] = (),
        **sources: object,
    ) -> StudyResult:
        """Call `study` with `given`. `reads` are its further inputs, and `sources` its data."""
        with open_folder(self.folder, name, [*given, *reads]) as (folder, cache):
            context = StudyContext(
                cache, self.common.seed, self.common.reading, self.runtime, self.progress
            )
            result = study(*given, context)
            settings = result.settings | {"seed": self.common.seed} | self._data_settings(sources)
            result = replace(result, study=name, settings=settings, warnings=context.warnings)
            if self.folder:
                result.write(folder)
        return result

    def _data_settings(self, sources: Mapping[str, object]) -> Record:
        named = {
            name: str(data) if isinstance(data, str | os.PathLike) else "arrays"
            for name, data in sources.items()
            if data is not None
        }
        reading = self.common.reading
        chosen = {
            "classes": [*reading.classes],
            "output": reading.output,
            "split": reading.selection.split,
            "labels": reading.selection.labels,
        }
        return named | reading.preprocessing.to_json() | {k: v for k, v in chosen.items() if v}


def _require_gradients() -> None:
    if problem := missing_packages("torch", "foolbox", "skimage", "mlxtend"):
        raise InputError(f"this study needs gradients, and {problem}")
