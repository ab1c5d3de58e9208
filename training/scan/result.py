"""What `nccr.scan` returns."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False, kw_only=True)
class ScanResult:
    """Every array but `keep` and `mislabelled` has one entry for each row, in the data's order."""

    verdict: Literal["poisoned", "no evidence", "inconclusive"]
    reason: str
    """The grounds for the verdict, for a reader."""
    id: NDArray[Any]
    """The row's number, or its file's name."""
    label: NDArray[np.str_]
    """As text; "" where there is none."""
    score: NDArray[np.float32]
    """From 0 to 1; higher is more suspect. NaN for a row that is unlabelled or unreadable."""
    suspect: NDArray[np.bool_]
    """True where `score` is above 0.5. There are none unless the verdict is "poisoned"."""
    keep: NDArray[Any]
    """The ids of the rows that are readable and no suspects, as `Subset` or `select` takes them."""
    mislabelled: NDArray[np.intp]
    """The numbers of the rows that are not suspects but look like another class, worst first."""
    report: dict[str, Any] = field(repr=False)
    """What report.json holds."""

    def __len__(self) -> int:
        return len(self.suspect)
