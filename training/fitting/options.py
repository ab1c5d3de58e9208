"""The options of `fit`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from ...detector.errors import InputError
from ...detector.options import FLAG, PATH, SIZE, Options, list_of, number, option, whole
from ...detector.preprocessing.options import Preprocessing
from ...toolkit.data.splits import Selection
from ...toolkit.options import classes_option, encoder_option, input_option, output_option

RATE = number(1e-5, 0.5, "; the false-alarm rate is a share, so 1% is 0.01")
MINUTES = number(0, 10**6, ", in minutes", above=True)
_MOST_COPIES = 32


@dataclass(frozen=True, kw_only=True)
class FitOptions(Options):
    fpr: float = option(0.01, RATE, "The share of clean rows that may be flagged.", "RATE")
    budget: float = option(10, MINUTES, "About how long the fit may take.", "MINUTES")
    fast: bool = option(False, FLAG, "For pictures: give the second pass only to rows in doubt.")
    selection: Selection = field(default_factory=Selection)
    preprocessing: Preprocessing = field(default_factory=Preprocessing)
    classes: Sequence[str] = classes_option()
    seed: int | None = option(
        None, whole(0), "For a repeatable fit. Whoever guesses it knows the secret noise."
    )
    noise: Sequence[float] = option(
        (),
        list_of(SIZE),
        "Plain noise, such as 4/255, in place of the perturbation that fit would choose.",
    )
    copies: int = option(1, whole(1, _MOST_COPIES), "Noisy copies for each size of noise.")
    epsilon: Sequence[float] = option(
        (),
        list_of(SIZE),
        "The sizes of FGSM and PGD, such as 2/255,8/255, or standard deviations for a table. "
        "Chosen if left out.",
    )
    encoder: str | None = encoder_option(
        "The frozen network behind the second opinion", "photographs"
    )
    input: str | None = input_option()
    output: str | None = output_option()
    like: Path | None = option(
        None, PATH, "Take the options that are not given here from this earlier bundle.", "BUNDLE"
    )
    reviewed: Path | None = option(
        None, PATH, "Learn from the rows that were marked in nccr review.", "QUARANTINE"
    )

    @classmethod
    def pick(cls, given: Mapping[str, Any]) -> Self:
        asked = super().pick(given)
        if asked.like is None:
            return asked
        from .reuse.settings import settings_of  # It imports NumPy.

        settings = settings_of(asked.like, asked.preprocessing) | dict(given)
        merged, squash = super().pick(settings), settings.get("squash", False)
        return replace(merged, preprocessing=replace(merged.preprocessing, squash=squash))

    def __post_init__(self) -> None:
        super().__post_init__()
        if (total := self.copies * len(self.noise)) > _MOST_COPIES:
            raise InputError(f"there must be 1 to {_MOST_COPIES} noisy copies in all, not {total}")

    def for_another_fit(self) -> dict[str, Any]:
        """As JSON, the options with which the same model gets a detector like this one."""
        names = ("noise", "copies", "epsilon", "budget", "encoder")
        return {name: getattr(self, name) for name in names}


@dataclass(frozen=True, kw_only=True)
class CalibrateOptions(Options):
    fpr: float | None = option(
        None, RATE, "A new false-alarm rate. [default: the bundle's own]", "RATE"
    )
    keep_outliers: bool = option(False, FLAG, "Let rows that score like attacks set the threshold.")
    selection: Selection = field(default_factory=Selection)
