"""Check that the upstream's answer is that of the bundle's model, which the verdict is about.

Whatever the client is given is compared, so no choice of version, outputs or `class_count` avoids
the comparison.
"""

from collections.abc import Sequence

import numpy as np

from ...detector.probe.model_spec import ModelSpec
from ...detector.result import Result
from ...detector.tensors import Array, TensorSpec
from .classification import listed_scores

# These are shares of a row's spread. They were tuned to let through float16 and bfloat16 copies of
# a CIFAR-10 ResNet-20, and not another model that was trained on the same data.
_ROUNDING, _NEAR_TIE = 0.1, 0.01
_MIN_TIE_LOGITS = 0.05


def differing_rows(
    outputs: Sequence[tuple[str, Array | None]],
    result: Result,
    model_spec: ModelSpec,
    logit_spread: float,
) -> int | None:
    """Count the rows that the upstream answers differently, or give None if that cannot be told.

    `logit_spread` is the usual spread of the model's logits. Rounding errors grow with it, even
    where a row's own logits lie close together.
    """
    specs = {spec.name: spec for spec in model_spec.outputs}
    has_classes = any(name == model_spec.class_output for name, _ in outputs)
    rows = _RowComparison(result.logits, logit_spread)
    agreed = []
    for name, value in outputs:
        renamed = name not in specs
        if renamed and has_classes:
            continue
        # A renamed output may hold probabilities in place of logits, so only its winner counts.
        spec = specs[model_spec.class_output if renamed else name]
        ours = result.outputs[spec.name]
        if not ours.size:
            continue
        found = _laid_out_as(value, ours, spec)
        if found is None:
            return None
        theirs, given, ours = (part.reshape(len(result), -1) for part in (*found, ours))
        if spec.name == model_spec.class_output and _holds_scores(ours, model_spec.classes):
            agreed.append(rows.same_winner(theirs, ours, given))
            if renamed:
                continue
        agreed.append(rows.same_values(theirs, ours, given))
    return int(np.count_nonzero(~np.all(agreed, axis=0))) if agreed else None


def spread_of(values: Array) -> Array:
    """Each row's greatest finite value less its least. A lone value is measured from 0."""
    finite = np.nan_to_num(values.astype(np.float64), posinf=0, neginf=0)
    spread: Array = np.ptp(finite, axis=1) if values.shape[1] > 1 else np.abs(finite[:, 0])
    return spread


class _RowComparison:
    """Tests of which rows of two [rows, values] arrays agree, wherever `given` is true."""

    def __init__(self, logits: Array, usual_spread: float) -> None:
        logits = logits.astype(np.float64)
        self._tie = np.maximum(
            _NEAR_TIE * np.maximum(spread_of(logits), usual_spread), _MIN_TIE_LOGITS
        )
        self._could_win = logits >= (logits.max(axis=1) - self._tie)[:, None]

    def same_winner(self, theirs: Array, ours: Array, given: Array) -> Array:
        rows, winner = np.arange(len(ours)), np.where(given, theirs, -np.inf).argmax(axis=1)
        exact_tie = ours[rows, winner] == ours.max(axis=1)
        same: Array = exact_tie | self._could_win[rows, winner] | ~given.any(axis=1)
        return same

    def same_values(self, theirs: Array, ours: Array, given: Array) -> Array:
        if _holds_labels(ours, self._could_win.shape[1]):
            return self._same_label(theirs[:, 0], ours[:, 0]) | ~given[:, 0]
        theirs, ours = theirs.astype(np.float64), ours.astype(np.float64)
        probabilities = ((ours >= 0) & (ours <= 1)).all(axis=1)
        tolerance = _ROUNDING * np.maximum(spread_of(ours), 1)
        tolerance = np.where(probabilities, tolerance, np.maximum(tolerance, self._tie))
        close = np.isclose(theirs, ours, rtol=0, atol=tolerance[:, None], equal_nan=True)
        same: Array = (close | ~given).all(axis=1)
        return same

    def _same_label(self, theirs: Array, ours: Array) -> Array:
        """Of several labels only the first counts, since rounding reorders the unlikely ones."""
        if _is_text(ours):
            ours = np.array([text.encode() for text in ours.tolist()], object)
        same: Array = theirs == ours
        for row in np.flatnonzero(~same):
            tied = np.flatnonzero(self._could_win[row]).tolist()
            # A label that is not a column's number does not show which of the classes it means.
            same[row] = len(tied) > 1 and (ours[row] not in tied or theirs[row] in tied)
        return same


def _laid_out_as(theirs: Array | None, ours: Array, spec: TensorSpec) -> tuple[Array, Array] | None:
    """The upstream's values with their rows first, and which of them it has given."""
    if theirs is None:
        return None
    shape, given = spec.from_rows(ours).shape, np.ones(ours.size, bool)
    if _is_text(theirs) and not _is_text(ours):
        if (listed := listed_scores(theirs, ours.size)) is None:
            return None
        theirs, given = listed
    if theirs.size != ours.size or _is_text(theirs) != _is_text(ours):
        return None
    return spec.to_rows(theirs.reshape(shape)), spec.to_rows(given.reshape(shape))


def _holds_scores(values: Array, classes: int) -> bool:
    return values.shape[1] == classes and not _holds_labels(values, classes)


def _holds_labels(values: Array, classes: int) -> bool:
    """8-bit values are quantised scores unless they stand alone. A label may be cast to float."""
    if values.dtype.kind == "f":
        return classes > 2 and values.shape[1] == 1 and bool((values == values.round()).all())
    return values.dtype.name not in ("int8", "uint8") or values.shape[1] == 1


def _is_text(values: Array) -> bool:
    return values.dtype.kind in "OU"
