"""What a retraining is asked for."""

from dataclasses import dataclass

from ....detector.errors import InputError
from ..common import checks
from ..fuzzing.options import LEAST_PASSES, MOST_PASSES, TITLES

ADVERSARIAL, ATTACKS = "adversarial", "attacks"
STRATEGIES = (ADVERSARIAL, "be-st", "km-st", "zol", "deepgini", "random")
GENERATORS = (ATTACKS, *TITLES)
LEAST_ROWS = 50


@dataclass(frozen=True)
class RetrainOptions:
    strategy: str = ADVERSARIAL
    generator: str = ATTACKS
    epsilon: float | None = None
    target: float = 0.8
    max_drop: float = 0.05
    rounds: int = 3
    rows: int = 10_000
    share: float = 0.1
    norm: str = "linf"
    passes: int = 40
    epochs: int = 2
    rate: float = 0.02

    def __post_init__(self) -> None:
        checks.one_of("strategy", self.strategy, STRATEGIES)
        checks.one_of("generator", self.generator, GENERATORS)
        checks.one_of("norm", self.norm, ("linf", "l2"))
        checks.radius(self.epsilon)
        checks.number("target", self.target, 1, hint=", as a share of the rows")
        checks.number("max_drop", self.max_drop, 1, zero=True, hint=", as a share of the rows")
        checks.number("share", self.share, 1)
        checks.number("rate", self.rate, 1)
        checks.whole("rounds", self.rounds, 1, 1000)
        checks.whole("rows", self.rows, LEAST_ROWS, 10_000_000)
        checks.whole("passes", self.passes, LEAST_PASSES, MOST_PASSES)
        checks.whole("epochs", self.epochs, 1, 1000)
        if self.strategy == ADVERSARIAL and self.generator != ATTACKS:
            raise InputError(
                f"adversarial training makes its own attacks; to retrain on {self.generator}'s "
                "tests, give a strategy that selects among them, such as be-st"
            )
