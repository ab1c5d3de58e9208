"""What a fuzzing study is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass

from ....detector.errors import InputError
from ..common import checks

TITLES = {
    "pgd": "PGD",
    "deepxplore": "DeepXplore",
    "deephunter": "DeepHunter",
    "dlfuzz": "DLFuzz",
    "adapt": "ADAPT",
    "fol-fuzz": "FOL-Fuzz",
}
UNBOUNDED = ("DeepXplore", "DeepHunter")
"""These make their own kinds of change, whatever the radius."""
LEAST_PASSES, MOST_PASSES = 10, 100_000


@dataclass(frozen=True)
class FuzzOptions:
    epsilon: float | None = None
    rows: int = 200
    passes: int = 100
    methods: Sequence[str] = tuple(TITLES)

    def __post_init__(self) -> None:
        checks.radius(self.epsilon)
        checks.whole("rows", self.rows, 1, 100_000)
        checks.whole("passes", self.passes, LEAST_PASSES, MOST_PASSES)
        checks.some_of("methods", self.methods, TITLES)
        if not self.methods:
            raise InputError(f"methods is empty; choose from {', '.join(TITLES)}")
