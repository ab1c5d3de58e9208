"""The settings and services that every study is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ....detector.runtime.options import RuntimeOptions
from ....toolkit.progress import Progress, silent
from ..options import ReadOptions
from .cache import Cache, Step


@dataclass(frozen=True)
class StudyContext:
    """One run's cache, seed, options, progress bars and warnings."""

    cache: Cache
    seed: int = 0
    reading: ReadOptions = field(default_factory=ReadOptions)
    runtime: RuntimeOptions = field(default_factory=RuntimeOptions)
    progress: Progress = silent
    warnings: list[str] = field(default_factory=list)

    def rng(self, purpose: str) -> np.random.Generator:
        """A generator for one step, so that a resumed study draws the same numbers."""
        return np.random.default_rng([self.seed, *purpose.encode()])

    def cached(self, name: str, key: Sequence[object], make: Callable[[], Step]) -> Step:
        """A step that depends on the seed and on everything in `key`."""
        return self.cache.step(name, [*key, self.seed], make)

    def warn(self, *texts: str) -> None:
        self.warnings.extend(text for text in texts if text not in self.warnings)

    def quiet(self) -> "StudyContext":
        """This context without progress bars, for work that would show too many."""
        return replace(self, progress=silent)
