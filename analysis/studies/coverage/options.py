"""The settings of the coverage criteria."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ....detector.errors import InputError
from ..common import checks

_MOST_THRESHOLDS = 20


@dataclass(frozen=True)
class CoverageOptions:
    thresholds: Sequence[float] = (0.1, 0.3, 0.5, 0.7, 0.9)
    sections: int = 10
    top: int = 2
    buckets: int = 1000
    lsa_span: float = 2000
    dsa_span: float = 2

    def __post_init__(self) -> None:
        given = self.thresholds
        if (
            not isinstance(given, list | tuple | np.ndarray)
            or not 0 < len(given) <= _MOST_THRESHOLDS
        ):
            raise InputError(
                f"thresholds must be a list of 1 to {_MOST_THRESHOLDS} numbers, not {given!r}"
            )
        for threshold in given:
            checks.number("each of thresholds", threshold, 1, zero=True)
        object.__setattr__(self, "thresholds", tuple(map(float, given)))
        checks.whole("sections", self.sections, 1, 1000)
        checks.whole("top", self.top, 1, 100)
        checks.whole("buckets", self.buckets, 1, 100_000)
        checks.number("lsa_span", self.lsa_span, 1e12)
        checks.number("dsa_span", self.dsa_span, 1e12)
