"""Find data that is on another scale than the model's, before the long work."""

from math import prod

import numpy as np

from ...detector.errors import InputError
from ...detector.tensors import Array
from ...toolkit.data.dataset import Dataset
from ...toolkit.data.labels import Labels
from ...toolkit.data.preprocessing_search import LogitsOf
from .survey import DistinctRows

# Training leaves logits some tens apart, and 255 times the input makes that thousands.
_USUAL_SPREADS, _ABSURD_SPREAD = (1, 100), 300
_CLEARLY_BETTER = 0.2
_LEAST_PIXELS = 36


def refuse_wrong_scale(
    data: Dataset, found: DistinctRows, rows: Array, labels: Labels, logits_of: LogitsOf
) -> None:
    """The model is tried on `rows`, which are a few of those `found`."""
    _refuse_mixed_scales(data, found)
    _refuse_unapplied_options(data, found)
    _refuse_raw_pixels(data, rows, labels, logits_of)


def _refuse_mixed_scales(data: Dataset, found: DistinctRows) -> None:
    """One row of 0..255 among rows of 0..1 would set the size of all noise and attacks."""
    if data.is_pixels or prod(found.row_shape) < _LEAST_PIXELS:
        return
    small = np.maximum(np.abs(found.lowest.astype(float)), found.highest) <= 3
    raw = (found.lowest >= 0) & (found.highest >= 100) & (found.highest <= 255)
    # In a table, the rows' largest values would also lie between those two ranges.
    if small.mean() > 0.25 and raw.sum() > 0.75 * np.count_nonzero(~small):
        example = data.name(int(found.rows[raw].min()))
        remedy = (
            "mark them as attacks in nccr review" if data.is_quarantine else "scale all rows alike"
        )
        raise InputError(
            f"a range mistake: {raw.sum():,} rows, such as row {example}, run up to "
            f"{found.highest[raw].max():g}, while {small.sum():,} stay within "
            f"{found.highest[small].max():.3g}; {remedy}"
        )


def _refuse_unapplied_options(data: Dataset, found: DistinctRows) -> None:
    """Floats are not converted, so they must already be what the options would make of pixels."""
    preprocessing, low, high = data.preprocessing, found.lowest.min(), found.highest.max()
    if data.modality or not preprocessing.sets_levels or low < 0 or high > 1:
        return
    mean, std = np.mean(preprocessing.mean or [0]), np.mean(preprocessing.std or [1])
    black, white = -mean / std, ((preprocessing.scale or 1) - mean) / std
    if black < -0.25 or white > 1.25:
        raise InputError(
            f"the options or the preprocessor file say that the model takes about {black:.3g} to "
            f"{white:.3g}, but the data runs from {low:.3g} to {high:.3g}. They convert images and "
            f"uint8 arrays only; apply them to {data.inputs[0].dtype} arrays yourself, "
            "or save those as uint8. If a file beside the model is wrong, give --preprocessor none"
        )


def _refuse_raw_pixels(data: Dataset, rows: Array, labels: Labels, logits_of: LogitsOf) -> None:
    """Refuse 0..255 rows where the model does far better on 0..1.

    Accuracy alone would miss it: a ReLU network ranks its classes much the same at any scale.
    """
    sample = data.sample(rows)
    x = sample.x
    if data.preprocessing.scale or x.dtype.kind != "f" or x[0].size < _LEAST_PIXELS:
        return
    if x.min() < 0 or not 128 <= x.max() <= 255:
        return
    given, scaled = logits_of(sample), logits_of(sample.holding(x / 255))
    spread, usual = (float(np.median(np.ptp(logits, axis=1))) for logits in (given, scaled))
    winners, scaled_winners = given.argmax(axis=1), scaled.argmax(axis=1)
    before, after = labels.accuracy(rows, winners), labels.accuracy(rows, scaled_winners)
    gain = 0 if before is None or after is None else after - before
    # A class counts as predicted from two rows up.
    classes, scaled_classes = (int((np.bincount(w) > 1).sum()) for w in (winners, scaled_winners))
    absurd = spread > _ABSURD_SPREAD and _USUAL_SPREADS[0] < usual < _USUAL_SPREADS[1]
    if gain >= _CLEARLY_BETTER:
        evidence = f"accuracy goes from {before:.0%} to {after:.0%}"
    elif gain < -_CLEARLY_BETTER / 4:
        evidence = ""
    elif absurd and spread > 10 * usual and scaled_classes >= max(0.7 * classes, 2):
        evidence = f"the spread of its logits goes from {spread:.0f} to {usual:.1f}"
    elif before is None and scaled_classes >= max(2 * classes, 3):
        evidence = f"it predicts {scaled_classes} classes in place of {classes}"
    else:
        evidence = ""
    if evidence:
        raise InputError(
            f"a range mistake: the data runs from {x.min():g} to {x.max():g}, but the model seems "
            f"to take 0 to 1 (with the data divided by 255, {evidence}). Divide it, or save it as "
            "uint8. If the model does take 0 to 255, say so with --scale 255"
        )
