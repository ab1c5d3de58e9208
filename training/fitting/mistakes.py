"""Find data that is on another scale than the model's, before the long work."""

from collections.abc import Callable
from dataclasses import replace
from math import prod

import numpy as np

from ...detector.batch import Batch
from ...detector.errors import InputError
from ...detector.tensors import Array
from ..data.conversion import Conversion
from ..data.dataset import Dataset
from ..data.labels import Labels
from .survey import Survey

LogitsOf = Callable[[Batch], Array]

# Training leaves logits some tens apart at most.
_ABSURD_SPREAD = 100
_CLEARLY_BETTER, _GOOD_ACCURACY = 0.2, 0.8
_LEAST_PIXELS = 36
USUAL = {
    "none of them": Conversion(),
    "--scale 255": Conversion(scale=255),
    "--mean 0.5 --std 0.5": Conversion(mean=[0.5], std=[0.5]),
    "--mean 0.1307 --std 0.3081": Conversion(mean=[0.1307], std=[0.3081]),
    "--mean 0.485,0.456,0.406 --std 0.229,0.224,0.225": Conversion(
        mean=[0.485, 0.456, 0.406], std=[0.229, 0.224, 0.225]
    ),
    "--scale 255 --bgr --mean 104,117,123": Conversion(scale=255, bgr=True, mean=[104, 117, 123]),
}


def refuse_mixed_scales(data: Dataset, found: Survey) -> None:
    """One row of 0..255 among rows of 0..1 would set the size of all noise and attacks."""
    if data.is_pixels or prod(found.row_shape) < _LEAST_PIXELS:
        return
    small = np.maximum(np.abs(found.lowest.astype(float)), found.highest) <= 3
    raw = (found.lowest >= 0) & (found.highest >= 100) & (found.highest <= 255)
    # A table's values would spread over everything between.
    if small.mean() > 0.25 and raw.sum() > 0.75 * np.count_nonzero(~small):
        example = data.name(int(found.rows[raw].min()))
        raise InputError(
            f"a range mistake: {raw.sum():,} rows, such as row {example}, run up to "
            f"{found.highest[raw].max():g}, while {small.sum():,} stay within "
            f"{found.highest[small].max():.3g}; scale all rows alike"
        )


def refuse_unapplied_options(data: Dataset, found: Survey, dtype: str) -> None:
    """Floats are not converted, so they must already be what the options would make of pixels."""
    conversion, low, high = data.conversion, found.lowest.min(), found.highest.max()
    if data.is_pixels or data.is_sound or not conversion.sets_levels or low < 0 or high > 1:
        return
    mean, std = np.mean(conversion.mean or [0]), np.mean(conversion.std or [1])
    black, white = -mean / std, ((conversion.scale or 1) - mean) / std
    if black < -0.25 or white > 1.25:
        raise InputError(
            f"the options say that the model takes about {black:.3g} to {white:.3g}, but the data "
            f"runs from {low:.3g} to {high:.3g}. They convert images and uint8 arrays only; apply "
            f"them to {dtype} arrays yourself, or save those as uint8"
        )


def refuse_raw_pixels(data: Dataset, rows: Array, labels: Labels, logits_of: LogitsOf) -> None:
    """Refuse 0..255 rows where the model does far better on 0..1.

    Accuracy alone would miss it: a ReLU network ranks its classes much the same at any scale.
    """
    sample = data.sample(rows)
    x = sample.x
    if data.conversion.scale or x.dtype.kind != "f" or x[0].size < _LEAST_PIXELS:
        return
    if x.min() < 0 or not 128 <= x.max() <= 255:
        return
    given, scaled = logits_of(sample), logits_of(sample.holding(x / 255))
    spread, usual = (float(np.median(np.ptp(logits, axis=1))) for logits in (given, scaled))
    winners, rivals = given.argmax(axis=1), scaled.argmax(axis=1)
    before, after = labels.accuracy(rows, winners), labels.accuracy(rows, rivals)
    classes, scaled_classes = len(set(winners)), len(set(rivals))
    if before is not None and after is not None and abs(after - before) >= _CLEARLY_BETTER:
        evidence = f"accuracy goes from {before:.0%} to {after:.0%}" if after > before else ""
    elif not spread <= _ABSURD_SPREAD > usual and scaled_classes >= max(0.7 * classes, 2):
        evidence = f"the spread of its logits goes from {spread:.0f} to {usual:.1f}"
    elif scaled_classes >= 2 * classes:
        evidence = f"it predicts {scaled_classes} classes in place of {classes}"
    else:
        evidence = ""
    if evidence:
        raise InputError(
            f"a range mistake: the data runs from {x.min():g} to {x.max():g}, but the model seems "
            f"to take 0 to 1 (with the data divided by 255, {evidence}). Divide it, or save it as "
            "uint8. If the model does take 0 to 255, say so with --scale 255"
        )


def better_conversion(data: Dataset, rows: Array, labels: Labels, logits_of: LogitsOf) -> list[str]:
    """A warning, if the model is clearly more accurate under one of the usual conversions."""

    def accuracy(dataset: Dataset) -> float | None:
        return labels.accuracy(rows, logits_of(dataset.sample(rows)).argmax(axis=1))

    if not data.is_pixels or (now := accuracy(data)) is None or now >= _GOOD_ACCURACY:
        return []
    tried = {}
    for options, usual in USUAL.items():
        try:
            tried[options] = (
                accuracy(data.converted(replace(usual, size=data.conversion.size))) or 0
            )
        except InputError:
            continue  # It is for another number of channels.
    best = max(tried, key=tried.__getitem__)
    if tried[best] < now + _CLEARLY_BETTER:
        return []
    return [
        f"The conversion looks wrong. On {len(rows)} rows the model's accuracy is {now:.0%} with "
        f"these options, and {tried[best]:.0%} with {best}. Find out how it was trained, and "
        "fit again."
    ]
