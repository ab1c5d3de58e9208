"""What a study works with, whatever it measures."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ....detector.preprocessing.preprocessing import Preprocessing
from ....detector.runtime.session import RuntimeOptions
from ....toolkit.data.splits import EVERY_ROW, Selection
from ....toolkit.progress import Progress, silent
from . import checks
from .cache import Cache


@dataclass(frozen=True)
class ReadOptions:
    """How data becomes a model's rows, and its output classes."""

    preprocessing: Preprocessing = field(default_factory=Preprocessing)
    classes: Sequence[str] = ()
    output: str | None = None
    selection: Selection = EVERY_ROW
    """Of the study's DATA. Its other sets take only a level of folders from it."""


@dataclass(frozen=True)
class StudyContext:
    cache: Cache
    seed: int = 0
    reading: ReadOptions = field(default_factory=ReadOptions)
    runtime: RuntimeOptions = field(default_factory=RuntimeOptions)
    progress: Progress = silent
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        checks.whole("seed", self.seed, 0, 2**32 - 1)

    def rng(self, purpose: str) -> np.random.Generator:
        """Each step has its own, so that a resumed study draws what a whole one does."""
        return np.random.default_rng([self.seed, *purpose.encode()])

    def warn(self, *texts: str) -> None:
        self.warnings.extend(text for text in texts if text not in self.warnings)

    def quiet(self) -> "StudyContext":
        """For a part whose own stages would be too many to show."""
        return replace(self, progress=silent)
