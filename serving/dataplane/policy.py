"""What a verdict does to a request, and how much of it the client sees."""

from dataclasses import dataclass

import numpy as np

from ...detector.errors import InputError
from ...detector.result import Result
from ...detector.tensors import Array, TensorSpec
from ..errors import FlaggedError
from ..grpc.protocol.messages import Message
from ..options import ServeOptions
from .model import Verdict

REFUSAL_PREFIX = "nccr: input flagged"
"""Clients match on this, since tritonclient drops trailing metadata."""

_FLAGGED = TensorSpec("nccr_flagged", "bool", ())
_REASON = TensorSpec("nccr_reason", "object", ())
_P_VALUE = TensorSpec("nccr_p_value", "float32", ())
_OUTPUTS = {"none": (), "verdict": (_FLAGGED, _REASON), "scores": (_FLAGGED, _REASON, _P_VALUE)}
_UNSCORED = "unscored"

VERDICT_OUTPUTS = frozenset(spec.name for spec in _OUTPUTS["scores"])


@dataclass(frozen=True)
class Policy:
    """A verdict of None stands for a request that is answered without one."""

    settings: ServeOptions

    @property
    def outputs(self) -> tuple[TensorSpec, ...]:
        """The per-row verdict outputs that a client may ask for by name."""
        return _OUTPUTS[self.settings.expose]

    def require_exposed(self, name: str) -> None:
        if name in VERDICT_OUTPUTS and all(spec.name != name for spec in self.outputs):
            raise InputError(f"the output '{name}' is not offered (see nccr serve --expose)")

    def rows_to_mask(self, verdict: Verdict | None) -> Array | None:
        """Raises `FlaggedError` if the request is to be refused instead."""
        if self.settings.mode == "shadow" or not verdict or not verdict.result.flagged.any():
            return None
        if self.settings.mode == "enforce":
            raise self.refusal(verdict.result)
        return verdict.result.flagged

    def refusal(self, result: Result) -> FlaggedError:
        if self.settings.expose == "none":
            return FlaggedError(REFUSAL_PREFIX)
        rows = np.flatnonzero(result.flagged)
        return FlaggedError(
            f"{REFUSAL_PREFIX}: {len(rows)} of {len(result)} rows, first row {rows[0]} "
            f"({result.reason[rows[0]]})"
        )

    def annotate(self, response: Message, verdict: Verdict | None) -> None:
        if self.settings.expose == "none":
            return
        reason = verdict.result.reason[verdict.result.p_value.argmin()] if verdict else _UNSCORED
        parameters = response.parameters
        parameters["nccr_scored"].bool_param = verdict is not None
        parameters["nccr_flagged"].bool_param = bool(verdict and reason)
        parameters["nccr_reason"].string_param = reason
        parameters["nccr_probing"].bool_param = bool(verdict and verdict.probing)


def verdict_tensor(name: str, verdict: Verdict | None, rows: int) -> Array:
    if name == _FLAGGED.name:
        return verdict.result.flagged if verdict else np.zeros(rows, bool)
    if name == _REASON.name:
        return verdict.result.reason if verdict else np.full(rows, _UNSCORED)
    return (verdict.result.p_value if verdict else np.full(rows, np.nan)).astype(_P_VALUE.dtype)


def masked(value: Array, rows: Array, axis: int | None = 0) -> Array:
    """A copy with the flagged rows blanked, or all of it if `axis` does not count the rows.

    The blank is no class and no score: zeros would read as a vote for class 0.
    """
    kind = value.dtype.kind
    blanks = {"f": np.nan, "i": -1, "b": False}
    blank = np.iinfo(value.dtype).max if kind == "u" else blanks.get(kind, "")
    copy = value.copy()
    if axis is not None and axis < value.ndim and value.shape[axis] == len(rows):
        np.moveaxis(copy, axis, 0)[rows] = blank
    else:
        copy[...] = blank
    return copy
