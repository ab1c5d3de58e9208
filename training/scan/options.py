"""What a user may choose about a scan."""

import re
from dataclasses import dataclass, field
from numbers import Integral
from pathlib import Path
from typing import Literal, get_args

from ...detector.errors import InputError
from ...detector.preprocessing.options import Preprocessing
from ...toolkit.data.readers.formats import Data
from ...toolkit.data.splits import EVERY_ROW, Selection

Method = Literal["nccr", "paper", "activation-clustering", "spectral-signatures", "strip"]

_ADDRESS = re.compile(r"local|auto|[^/\s]+:([0-5]?[0-9]{1,4}|6[0-5][0-9]{3})")


@dataclass(frozen=True)
class ScanOptions:
    model: Path | None = None
    trusted: Data | None = None
    method: Method = "nccr"
    seed: int = 0
    ray: str | None = None
    input: str | None = None
    output: str | None = None
    preprocessing: Preprocessing = field(default_factory=Preprocessing)
    selection: Selection = EVERY_ROW

    def __post_init__(self) -> None:
        if self.method not in get_args(Method):
            raise InputError(
                f"method must be one of {', '.join(get_args(Method))}, not {self.method!r}"
            )
        if not (isinstance(self.seed, Integral) and 0 <= self.seed < 2**32):
            raise InputError(f"seed must be a whole number from 0 to 2**32 - 1, not {self.seed!r}")
        if self.ray is not None and not _ADDRESS.fullmatch(str(self.ray)):
            raise InputError(
                f"ray must be local, auto, or the HOST:PORT of a cluster's head, not {self.ray!r}; "
                "Ray Data runs on the cluster's own machines, and not through ray://"
            )
        preprocessing = self.preprocessing
        if self.model is None and (
            self.input
            or self.output
            or preprocessing.sets_levels
            or preprocessing.bgr
            or preprocessing.preprocessor not in (None, "none")
        ):
            raise InputError(
                "--input, --output, --scale, --mean, --std, --bgr and --preprocessor describe a "
                "model; give it with --model, or leave them out"
            )

    def warnings(self) -> list[str]:
        if self.method == "nccr":
            return []
        unused = self.trusted is not None and self.method != "strip"
        return [
            f"The method {self.method} is here for comparison. It often calls a clean set poisoned."
            + " It makes no use of the trusted data." * unused
        ]
