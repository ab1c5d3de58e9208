"""What a user may set at `evaluate`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ...detector.errors import InputError
from ...toolkit.data.readers.formats import Data
from ...toolkit.data.splits import EVERY_ROW, Selection
from ...training.fitting.options import FitOptions

FAMILIES = {
    "fgsm": "FGSM",
    "pgd": "PGD",
    "deepfool": "DeepFool",
    "jsma": "JSMA",
    "cw": "C&W",
    "square": "Square",
    "hopskipjump": "HopSkipJump",
    "fakebob": "FAKEBOB",
    "adaptive": "Adaptive",
}
"""By the names that a user types."""


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions:
    attacks: Sequence[str] | None = None
    """Keys of `FAMILIES`. None means all that suit the data."""
    epsilon: Sequence[float] = ()
    budget: float = 30
    seed: int = 0
    classes: Sequence[str] = ()
    samples: Mapping[str, Data] = field(default_factory=dict)
    attacker: Path | None = None
    selection: Selection = EVERY_ROW

    def __post_init__(self) -> None:
        FitOptions(epsilon=self.epsilon, budget=self.budget, seed=self.seed)  # It has the checks.
        if unknown := [name for name in self.attacks or () if name not in FAMILIES]:
            raise InputError(
                f"there is no attack '{unknown[0]}'; --attacks takes none, or some of "
                f"{', '.join(FAMILIES)}"
            )

    @property
    def families(self) -> set[str]:
        return {FAMILIES[name] for name in (FAMILIES if self.attacks is None else self.attacks)}
