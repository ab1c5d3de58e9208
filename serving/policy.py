"""What a verdict does to a request, and how much of it the client sees."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..detector.result import Result
from ..detector.tensors import Array, TensorSpec
from .errors import FlaggedError
from .protocol import Message

Mode = Literal["shadow", "enforce"]
Expose = Literal["none", "verdict", "scores"]

REFUSAL_PREFIX = "nccr: input flagged"
"""Clients match on this, since tritonclient drops trailing metadata."""

_FLAGGED = TensorSpec("nccr_flagged", "bool", ())
_REASON = TensorSpec("nccr_reason", "object", ())
_P_VALUE = TensorSpec("nccr_p_value", "float32", ())
_OUTPUTS = {"none": (), "verdict": (_FLAGGED, _REASON), "scores": (_FLAGGED, _REASON, _P_VALUE)}


@dataclass(frozen=True)
class Policy:
    mode: Mode = "shadow"
    expose: Expose = "verdict"

    @property
    def outputs(self) -> tuple[TensorSpec, ...]:
        """The per-row verdict outputs that a client may ask for by name."""
        return _OUTPUTS[self.expose]

    def enforce(self, result: Result) -> None:
        if self.mode == "shadow" or not result.flagged.any():
            return
        if self.expose == "none":
            raise FlaggedError(REFUSAL_PREFIX)
        rows = np.flatnonzero(result.flagged)
        raise FlaggedError(
            f"{REFUSAL_PREFIX}: {len(rows)} of {len(result)} rows, first row {rows[0]} "
            f"({result.reason[rows[0]]})"
        )

    def annotate(self, response: Message, result: Result) -> None:
        if self.expose != "none":
            response.parameters[_FLAGGED.name].bool_param = bool(result.flagged.any())
            response.parameters[_REASON.name].string_param = result.reason[result.p_value.argmin()]


def verdict_tensors(result: Result) -> dict[str, Array]:
    return {
        _FLAGGED.name: result.flagged,
        _REASON.name: result.reason,
        _P_VALUE.name: result.p_value.astype(_P_VALUE.dtype),
    }
