"""The options of the studies."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ...detector.errors import InputError
from ...detector.options import (
    EPSILON,
    SEED,
    Options,
    list_of,
    number,
    one_of,
    option,
    some_of,
    whole,
)
from ...detector.preprocessing.options import Preprocessing
from ...toolkit.data.splits import Selection
from ...toolkit.options import classes_option, output_option

ROBUSTNESS_ATTACKS = ("fgsm", "pgd", "deepfool", "jsma", "cw")
FUZZERS = {
    "pgd": "PGD",
    "deepxplore": "DeepXplore",
    "deephunter": "DeepHunter",
    "dlfuzz": "DLFuzz",
    "adapt": "ADAPT",
    "fol-fuzz": "FOL-Fuzz",
}
"""The test generators' titles, by the names that a user types."""
UNBOUNDED = ("DeepXplore", "DeepHunter")
"""These generators make their own kinds of change, whatever epsilon is."""
ADVERSARIAL, ATTACKS = "adversarial", "attacks"
STRATEGIES = (ADVERSARIAL, "be-st", "km-st", "zol", "deepgini", "random")
LEAST_ROWS, MOST_MODELS = 50, 200

TRAINING_ROWS, EPOCHS = whole(LEAST_ROWS, 10_000_000), whole(1, 1000)
_PASSES, _SHARE, _SPAN = whole(10, 100_000), number(0, 1, above=True), number(0, 1e12, above=True)


def _epsilon() -> Any:
    about = "The attacks' L-infinity radius, such as 8/255. [default: chosen to suit the model]"
    return option(None, EPSILON, about)


@dataclass(frozen=True)
class ReadOptions(Options):
    """How data becomes a model's rows, and its labels the model's classes."""

    preprocessing: Preprocessing = field(default_factory=Preprocessing)
    classes: Sequence[str] = classes_option()
    output: str | None = output_option()
    selection: Selection = field(default_factory=Selection)
    """Of the study's DATA. Its other sets take only a level of folders from it."""


@dataclass(frozen=True)
class StudyOptions(Options):
    """The options that every study takes."""

    reading: ReadOptions = field(default_factory=ReadOptions)
    seed: int = option(0, SEED, "Draws the rows, the noise and the attacks.")


@dataclass(frozen=True)
class CoverageOptions(Options):
    thresholds: Sequence[float] = option(
        (0.1, 0.3, 0.5, 0.7, 0.9), list_of(number(0, 1), least=1, most=20), "The thresholds of NC."
    )
    sections: int = option(10, whole(1, 1000), "The sections of each neuron's range, for KMNC.")
    top: int = option(2, whole(1, 100), "The k of TKNC and TKNP.")
    buckets: int = option(1000, whole(1, 100_000), "The buckets of LSC and DSC.")
    lsa_span: float = option(2000, _SPAN, "What LSC's buckets span together.")
    dsa_span: float = option(2, _SPAN, "What DSC's buckets span together.")


@dataclass(frozen=True)
class RobustnessOptions(Options):
    epsilon: float | None = _epsilon()
    rows: int = option(500, whole(1, 1_000_000), "How many rows to measure on.")
    attacks: Sequence[str] = option(
        ROBUSTNESS_ATTACKS, some_of(ROBUSTNESS_ATTACKS), "The attacks to describe in full."
    )
    clever_rows: int = option(20, whole(0, 10_000), "How many rows get a CLEVER score; 0 for none.")


@dataclass(frozen=True)
class FuzzOptions(Options):
    epsilon: float | None = _epsilon()
    rows: int = option(200, whole(1, 100_000), "How many rows to take as seeds.")
    passes: int = option(100, _PASSES, "Each generator's forward and backward passes for a seed.")
    methods: Sequence[str] = option(tuple(FUZZERS), some_of(FUZZERS, least=1), "The generators.")


@dataclass(frozen=True)
class RetrainOptions(Options):
    strategy: str = option(
        ADVERSARIAL,
        one_of(STRATEGIES),
        "adversarial is PGD training. The others select among failing tests.",
    )
    generator: str = option(
        ATTACKS, one_of([ATTACKS, *FUZZERS]), "What makes those tests. attacks is FGSM and PGD."
    )
    epsilon: float | None = _epsilon()
    target: float = option(0.8, _SHARE, "Stop once this share of the rows withstands PGD.")
    max_drop: float = option(0.05, number(0, 1), "Stop if accuracy falls by more than this share.")
    rounds: int = option(3, whole(1, 1000), "Stop after this many rounds.")
    rows: int = option(10_000, TRAINING_ROWS, "The most training rows to use.")
    share: float = option(0.1, _SHARE, "The tests to add in a round, as a share of the rows.")
    norm: str = option("linf", one_of(["linf", "l2"]), "The norm of FOL, for be-st and km-st.")
    passes: int = option(40, _PASSES, "A generator's forward and backward passes for a seed.")
    epochs: int = option(2, EPOCHS, "The epochs in each round.")
    rate: float = option(0.02, _SHARE, "The learning rate, as a share of a typical weight.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.strategy == ADVERSARIAL and self.generator != ATTACKS:
            raise InputError(
                f"adversarial training makes its own attacks; to retrain on {self.generator}'s "
                "tests, give a strategy that selects among them, such as be-st"
            )
