"""What a user may set at `fit`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

from ...detector.calibration import rows_needed
from ...detector.errors import InputError
from ...detector.preprocessing.options import Preprocessing
from ...toolkit.data.splits import EVERY_ROW, Selection

DEFAULT_BUDGET = 10
MAX_COPIES = 32


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    """Sizes are shares of the data's range. Where none is given, `fit` chooses."""

    fpr: float = 0.01
    seed: int | None = None
    input: str | None = None
    output: str | None = None
    noise: Sequence[float] = ()
    copies: int = 1
    fast: bool = False
    epsilon: Sequence[float] = ()
    budget: float = DEFAULT_BUDGET
    preprocessing: Preprocessing = field(default_factory=Preprocessing)
    classes: Sequence[str] = ()
    selection: Selection = EVERY_ROW

    def __post_init__(self) -> None:
        self._check_types()
        rows_needed(self.fpr)
        if not 0 < self.budget <= 10**6:
            raise InputError(f"the budget is in minutes, above 0; got {self.budget:g}")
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

    def for_another_fit(self) -> dict[str, Any]:
        """As JSON, the settings with which the same model gets a detector like this one."""
        return {
            "noise": list(map(float, self.noise)),
            "copies": int(self.copies),
            "epsilon": list(map(float, self.epsilon)),
            "budget": float(self.budget),
        }

    def _check_types(self) -> None:
        def numbers(sizes: object) -> bool:
            return isinstance(sizes, list | tuple) and all(isinstance(s, Real) for s in sizes)

        for name, fits, wanted in (
            ("fpr", isinstance(self.fpr, Real), "a number"),
            ("budget", isinstance(self.budget, Real), "a number of minutes"),
            ("classes", isinstance(self.classes, list | tuple), "a list of names"),
            ("seed", isinstance(self.seed, Integral | None), "a whole number"),
            ("copies", isinstance(self.copies, Integral), "a whole number"),
            ("fast", isinstance(self.fast, bool), "True or False"),
            ("noise", numbers(self.noise), "a list of numbers, such as [4 / 255]"),
            ("epsilon", numbers(self.epsilon), "a list of numbers, such as [8 / 255]"),
        ):
            if not fits:
                raise InputError(f"{name} must be {wanted}, not {getattr(self, name)!r}")
