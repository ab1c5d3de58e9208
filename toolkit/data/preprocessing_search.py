"""Choose the preprocessing that a user left open, by the model's answers on a few rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.special import log_softmax

from ...detector.batch import Batch
from ...detector.errors import InputError
from ...detector.preprocessing.preprocessing import Preprocessing
from ...detector.preprocessing.resizing import USUAL_CROP
from ...detector.runtime.session import GraphError
from ...detector.tensors import Array
from .dataset import Dataset
from .labels import UNKNOWN, Labels

LogitsOf = Callable[[Batch], Array]

USUAL_LEVELS = {
    "pixels from 0 to 1": Preprocessing(),
    "--scale 255": Preprocessing(scale=255),
    "--mean 0.5 --std 0.5": Preprocessing(mean=[0.5], std=[0.5]),
    "--mean 0.1307 --std 0.3081": Preprocessing(mean=[0.1307], std=[0.3081]),
    "--mean 0.485,0.456,0.406 --std 0.229,0.224,0.225": Preprocessing(
        mean=[0.485, 0.456, 0.406], std=[0.229, 0.224, 0.225]
    ),
    "--scale 255 --bgr --mean 104,117,123": Preprocessing(
        scale=255, bgr=True, mean=[104, 117, 123]
    ),
}
USUAL_RATES = (8_000, 16_000, 22_050, 32_000, 44_100, 48_000)
TRIAL_ROWS, LEAST_TRIAL_ROWS = 128, 24

_CLEARLY, _LIKELY = 2.5, 1.5
"""Gains in standard errors. The lower one serves where the conversion in hand is only a guess."""
_PHOTOGRAPH_VALUES = 3 * 128**2
_UNSCALED = (
    "Nothing said how the model's pixels are scaled, so they run from 0 to 1. Most models of "
    "photographs need --mean and --std, as in their training; if this one does not, give --scale 1."
)
_GOOD_ACCURACY, _NEARLY_PERFECT = 0.8, 0.95
_TEMPERATURES = np.geomspace(0.01, 10, 40)
_TELL_CLIENTS = "Check that your clients do the same."


@dataclass(frozen=True)
class _Trial:
    """One conversion, and how the model does under it on each row."""

    data: Dataset
    classes: Array
    """Each row's label or, without labels, the model's own answer."""
    logits: Array

    @cached_property
    def right(self) -> Array:
        right: Array = self.logits.argmax(axis=1) == self.classes
        return right

    @cached_property
    def belief(self) -> Array:
        return np.exp(self.log_belief())

    def log_belief(self, temperature: float = 1) -> Array:
        """The log-probability that the model gives each row's class."""
        scores = log_softmax(self.logits / temperature, axis=1)
        beliefs: Array = scores[np.arange(len(scores)), self.classes]
        return beliefs

    @cached_property
    def tempered(self) -> Array:
        """The same at the best temperature, so that merely being surer gains nothing."""
        return max(map(self.log_belief, _TEMPERATURES * (self.logits.std() or 1)), key=np.sum)


def choose_preprocessing(
    data: Dataset,
    asked: Preprocessing,
    labels: Labels,
    rows: Array,
    logits_of: LogitsOf,
    *,
    keep_edges: bool = False,
) -> Dataset:
    """`data` as the model takes it best, within what was `asked`. Its notes say what was chosen.

    With `keep_edges` it crops only where the model clearly needs that.
    """
    known = rows[labels.indices[rows] != UNKNOWN]
    labelled = len(known) >= min(LEAST_TRIAL_ROWS, len(rows))
    trial = partial(
        _trial, data, labels if labelled else None, known if labelled else rows, logits_of
    )
    if data.guessed_rate and labelled:
        return _with_best_rate(data, trial)
    crop_open = asked.crop is None and (data.preprocessing.crop is None or keep_edges)
    if not data.is_pixels:
        return data

    start = (
        replace(data.preprocessing, crop=None, squash=False) if crop_open else data.preprocessing
    )
    best, notes, cautions = trial(start), [], []
    levels_open = not (asked.sets_levels or asked.bgr or asked.preprocessor not in (None, "none"))
    usual = {options: start.with_levels_of(levels) for options, levels in USUAL_LEVELS.items()}
    poor = best.right.mean() < (_NEARLY_PERFECT if levels_open else _GOOD_ACCURACY)
    guessing = is_guessing_levels(data, asked)
    needed = _LIKELY if guessing else _CLEARLY
    if labelled and poor and (better := _more_accurate(best, usual, trial, needed)):
        other, evidence = better
        if levels_open:
            best = other
            cautions.append(f"{evidence}, so that was used. {_TELL_CLIENTS}")
        else:
            cautions.append(f"The conversion looks wrong. {evidence} with your options.")
    elif guessing:
        cautions.append(_UNSCALED)
    if crop_open and best.data.resizes:
        best, note = _best_crop(best, trial, labelled=labelled, keep_edges=keep_edges)
        notes.append(note)
    best.data.notes, best.data.cautions = [*data.notes, *notes], [*data.cautions, *cautions]
    return best.data


def is_guessing_levels(data: Dataset, asked: Preprocessing) -> bool:
    """Whether nothing gave the levels of a model of photographs, few of which take 0 to 1."""
    preprocessing = data.preprocessing
    from_a_file = preprocessing.crop is not None and asked.crop is None
    if not data.is_pixels or preprocessing.sets_levels or from_a_file:
        return False
    x = next(data.scan(limit=1))[1].x
    return bool(x.dtype.kind == "f" and x.size >= _PHOTOGRAPH_VALUES)


def _trial(
    data: Dataset,
    labels: Labels | None,
    rows: Array,
    logits_of: LogitsOf,
    preprocessing: Preprocessing,
) -> _Trial:
    converted, parts = data.converted(preprocessing), []
    converted.fewest_values = data.fewest_values
    for numbers, batch in converted.scan(rows):
        scores = np.nan_to_num(logits_of(batch), posinf=0, neginf=0).astype(np.float64)
        wanted = labels.indices[numbers] if labels else scores.argmax(axis=1)
        parts.append((wanted, scores))
    if not parts:
        raise InputError(
            f"none of the files that were tried can be read. {converted.skipped_text()}"
        )
    return _Trial(converted, *map(np.concatenate, zip(*parts, strict=True)))


def _with_best_rate(data: Dataset, trial: Callable[[Preprocessing], _Trial]) -> Dataset:
    now = trial(data.preprocessing)
    usual = {
        f"--sample-rate {hz}": replace(data.preprocessing, sample_rate=hz) for hz in USUAL_RATES
    }
    if now.right.mean() >= _GOOD_ACCURACY or not (better := _more_accurate(now, usual, trial)):
        return data
    best, evidence = better
    best.data.notes = data.notes
    best.data.cautions = [f"{evidence} at the files' own rate, so that was used. {_TELL_CLIENTS}"]
    return best.data


def _more_accurate(
    now: _Trial,
    others: Mapping[str, Preprocessing],
    trial: Callable[[Preprocessing], _Trial],
    needed: float = _CLEARLY,
) -> tuple[_Trial, str] | None:
    """The best of `others` that is clearly more accurate, if one is, with the evidence."""
    better, by_guessing = {}, np.bincount(now.classes).max() / len(now.classes)
    for options, preprocessing in others.items():
        if preprocessing == now.data.preprocessing:
            continue
        try:
            other = trial(preprocessing)
        except (InputError, GraphError):
            continue  # It is for another number of channels, or leaves the clips too short.
        if len(other.right) != len(now.right) or other.right.mean() <= max(
            by_guessing, now.right.mean()
        ):
            continue
        if max(_gain(now.right, other.right), _gain(now.tempered, other.tempered)) > needed:
            better[options] = other
    if not better:
        return None
    options, best = max(better.items(), key=lambda item: item[1].tempered.mean())
    return best, (
        f"On {len(now.right)} rows the model's accuracy is {best.right.mean():.0%} with {options}, "
        f"against {now.right.mean():.0%}"
    )


def _best_crop(
    stretched: _Trial, trial: Callable[[Preprocessing], _Trial], *, labelled: bool, keep_edges: bool
) -> tuple[_Trial, str]:
    """A zoom must gain more than chance, since it resamples even pictures of the right size."""
    best, tried = stretched, {"none": stretched}
    for crop, needed in ((1, 0), (USUAL_CROP, 1)):
        tried[f"{crop:g}"] = other = trial(replace(stretched.data.preprocessing, crop=crop))
        if _gain(best.belief, other.belief) > (_CLEARLY if keep_edges else needed):
            best = other
    surest = max(tried.values(), key=lambda each: each.belief.mean())
    chosen = next(name for name, each in tried.items() if each is best)
    beliefs = ", ".join(f"{each.belief.mean():.3f} with {name}" for name, each in tried.items())
    return best, (
        f"Chose --crop {chosen}{' (stretch)' * (best is stretched)}. On {len(best.right)} rows the "
        f"model's mean probability for {'the label' if labelled else 'its answer'} is {beliefs}."
        + " A tighter crop gains too little to be sure of."
        * (best is not surest)
    )


def _gain(before: Array, after: Array) -> float:
    """The mean gain over the rows, in standard errors of a true gain of zero."""
    change = after.astype(np.float64) - before
    return float(change.sum() / max(np.sqrt(np.square(change).sum()), 1e-9))
