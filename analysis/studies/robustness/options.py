"""What a robustness study is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..common import checks

ATTACKS = ("fgsm", "pgd", "deepfool", "jsma", "cw")
MOST_MODELS = 200


@dataclass(frozen=True)
class RobustnessOptions:
    epsilon: float | None = None
    rows: int = 500
    attacks: Sequence[str] = ATTACKS
    clever_rows: int = 20

    def __post_init__(self) -> None:
        checks.radius(self.epsilon)
        checks.whole("rows", self.rows, 1, 1_000_000)
        checks.some_of("attacks", self.attacks, ATTACKS)
        checks.whole("clever_rows", self.clever_rows, 0, 10_000)
