"""What a verdict does to a request, and how much of it the client sees."""

from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ...detector.errors import InputError
from ...detector.result import Result
from ...detector.tensors import Array
from ...detector.verdict import FLAGGED_OUTPUT, P_VALUE_OUTPUT, REASON_OUTPUT
from ..errors import Status, StatusError
from ..options import ServeOptions
from ..records import Action, ScoredRows

_REFUSAL_PREFIX = "nccr: input flagged"
"""Clients match on this text, since tritonclient drops trailing metadata."""
_UNSCORED = "unscored"
_BY_P_VALUE = attrgetter("p_value")
_ACTIONS: dict[str, Action] = {"shadow": "answered", "enforce": "refused", "mask": "masked"}

_EXPOSED = {
    "none": (),
    "verdict": (FLAGGED_OUTPUT, REASON_OUTPUT),
    "scores": (FLAGGED_OUTPUT, REASON_OUTPUT, P_VALUE_OUTPUT),
}
VERDICT_OUTPUTS = frozenset(spec.name for spec in _EXPOSED["scores"])


class RequestVerdict(NamedTuple):
    """The verdict on a request. None takes its place for a request that is answered unscored."""

    scored: ScoredRows
    probing: bool
    """Whether any row looks like part of a query attack."""


class Policy:
    """The rules that `--mode`, `--on-error` and `--expose` set."""

    def __init__(self, options: ServeOptions) -> None:
        self._options = options
        self.action = _ACTIONS[options.mode]
        """What happens to a flagged row."""
        self.only_observes = options.mode == "shadow" and options.fails_open
        self.outputs = {spec.name: spec for spec in _EXPOSED[options.expose]}
        """The verdict's per-row outputs that a client may ask for by name."""

    def require_exposed(self, name: str) -> None:
        if name in VERDICT_OUTPUTS and name not in self.outputs:
            raise InputError(f"the output '{name}' is not offered (see nccr serve --expose)")

    def answers_despite(self, error: Exception) -> bool:
        """Whether to answer when scoring has failed. A client can cause an `InputError` at will."""
        return self.only_observes if isinstance(error, InputError) else self._options.fails_open

    def rows_to_mask(self, result: Result) -> Array | None:
        """Returns None if the answer may stand as it is, and raises if the request is refused."""
        if self._options.mode == "shadow" or not result.flagged.any():
            return None
        if self._options.mode == "enforce":
            raise self.refusal(result)
        return result.flagged

    def refusal(self, result: Result) -> StatusError:
        message = _REFUSAL_PREFIX
        if self._options.expose != "none":
            rows = np.flatnonzero(result.flagged)
            first = f"first row {rows[0]} ({result.reason[rows[0]]})"
            message += f": {len(rows)} of {len(result)} rows, {first}"
        return StatusError(Status.FAILED_PRECONDITION, message)

    def parameters(self, verdict: RequestVerdict | None) -> dict[str, bool | str]:
        """The response parameters that sum up the verdict."""
        if self._options.expose == "none":
            return {}
        reason = min(verdict.scored.rows, key=_BY_P_VALUE).reason if verdict else _UNSCORED
        return {
            "nccr_scored": verdict is not None,
            "nccr_flagged": bool(verdict and reason),
            "nccr_reason": reason,
            "nccr_probing": bool(verdict and verdict.probing),
        }


def verdict_tensor(name: str, verdict: RequestVerdict | None, rows: int) -> Array:
    if name == FLAGGED_OUTPUT.name:
        return verdict.scored.result.flagged if verdict else np.zeros(rows, bool)
    if name == REASON_OUTPUT.name:
        return verdict.scored.result.reason if verdict else np.full(rows, _UNSCORED)
    return (verdict.scored.result.p_value if verdict else np.full(rows, np.nan)).astype(
        P_VALUE_OUTPUT.dtype
    )


def masked(value: Array, rows: Array, axis: int | None = 0) -> Array:
    """A copy with the flagged rows blanked, or with all blanked if `axis` does not count the rows.

    The blank is no valid class or score, since zeros would read as a vote for class 0.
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
