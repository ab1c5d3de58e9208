"""What a user may set at `fit`."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...detector.calibration import rows_needed
from ...detector.errors import InputError

MAX_COPIES = 32


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Sizes are shares of the data's range. Where none is given, `fit` chooses."""

    fpr: float = 0.01
    seed: int | None = None
    output: str | None = None
    noise: Sequence[float] = ()
    copies: int = 1
    epsilon: Sequence[float] = ()

    def __post_init__(self) -> None:
        rows_needed(self.fpr)
        if self.seed is not None and self.seed < 0:
            raise InputError(f"the seed must be 0 or more, not {self.seed}")
        total = self.copies * max(len(self.noise), 1)
        if not 1 <= total <= MAX_COPIES:
            raise InputError(f"there must be 1 to {MAX_COPIES} noisy copies in all, not {total}")
        for name, sizes in (("noise", self.noise), ("epsilon", self.epsilon)):
            for size in sizes:
                if not 0 < size <= 1:
                    raise InputError(
                        f"{name} is a share of the data's range, above 0 and at most 1, "
                        f"such as 8/255; got {size:g}"
                    )
