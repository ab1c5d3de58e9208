"""Choose the preprocessing that a user left open, by the model's answers on a few rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np
from scipy.special import log_softmax

from ...detector.batch import Batch
from ...detector.errors import InputError
from ...detector.preprocessing.options import Preprocessing
from ...detector.preprocessing.pictures import PictureForm
from ...detector.preprocessing.resizing import USUAL_CROP
from ...detector.runtime.session import GraphError
from ...detector.tensors import FREE, Array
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
"""The gains, in standard errors, that overrule a preprocessing and one that is only a guess."""
_PHOTOGRAPH_VALUES = 3 * 128**2
"""A model whose rows have this many values is taken for a model of photographs."""
_UNSCALED = (
    "Nothing said how the model's pixels are scaled, so they run from 0 to 1. Most models of "
    "photographs need --mean and --std, as in their training; if this one does not, give --scale 1."
)
_GOOD_ACCURACY, _NEARLY_PERFECT = 0.8, 0.95
"""The accuracies from which no other rate or given levels, and no open levels, are questioned."""
_TEMPERATURES = np.geomspace(0.01, 10, 40)
LOOKS_WRONG = "The conversion looks wrong."
"""Begins the caution that other options than those given make the model clearly more accurate."""
_TELL_CLIENTS = "Check that your clients do the same."


@dataclass(frozen=True)
class _Candidate:
    """The data under one preprocessing. The model runs on it only once a score is asked for."""

    data: Dataset
    rows: Array
    labels: Labels | None
    logits_of: LogitsOf

    def under(self, preprocessing: Preprocessing) -> "_Candidate":
        converted = self.data.converted(preprocessing)
        converted.fewest_values = self.data.fewest_values
        return replace(self, data=converted)

    @cached_property
    def answers(self) -> tuple[Array, Array]:
        """Each readable row's logits, and its label or, without labels, the model's own class."""
        parts = [(numbers, self.logits_of(batch)) for numbers, batch in self.data.scan(self.rows)]
        if not parts:
            raise InputError(
                f"none of the files that were tried can be read. {self.data.skipped_text()}"
            )
        numbers, logits = map(np.concatenate, zip(*parts, strict=True))
        logits = np.nan_to_num(logits, posinf=0, neginf=0).astype(np.float64)
        return logits, self.labels.indices[numbers] if self.labels else logits.argmax(axis=1)

    @cached_property
    def correct(self) -> Array:
        logits, classes = self.answers
        return np.asarray(logits.argmax(axis=1) == classes)

    @cached_property
    def probability(self) -> Array:
        """The probability that the model gives each row's class."""
        return np.exp(self._log_likelihood(1))

    @cached_property
    def likelihood(self) -> Array:
        """Its logarithm at the best temperature, so that merely being surer gains nothing."""
        temperatures = _TEMPERATURES * (self.answers[0].std() or 1)
        return max(map(self._log_likelihood, temperatures), key=np.sum)

    def _log_likelihood(self, temperature: float) -> Array:
        logits, classes = self.answers
        return np.asarray(log_softmax(logits / temperature, 1)[np.arange(len(logits)), classes])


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

    The model is tried on `rows`. With `keep_edges`, pictures are cropped only if it clearly helps.
    """
    known = rows[labels.indices[rows] != UNKNOWN]
    labelled = len(known) >= min(LEAST_TRIAL_ROWS, len(rows))
    given = _Candidate(data, known if labelled else rows, labels if labelled else None, logits_of)
    if data.guessed_rate and labelled:
        return _with_best_rate(given)
    if not data.is_pixels:
        return data

    crop_open = asked.crop is None and (data.preprocessing.crop is None or keep_edges)
    stretched = replace(data.preprocessing, crop=None, squash=False)
    start = given.under(stretched if crop_open else data.preprocessing)
    best, cautions = _best_levels(start, asked, guessing=is_guessing_levels(data, asked))
    notes = []
    if crop_open and best.data.resizes:
        best, note = _best_crop(best, keep_edges=keep_edges)
        notes.append(note)
    best.data.notes, best.data.cautions = [*data.notes, *notes], [*data.cautions, *cautions]
    return best.data


def is_guessing_levels(data: Dataset, asked: Preprocessing) -> bool:
    """Whether nothing gave the scale, mean and deviation of a model of photographs.

    Few such models take 0 to 1, so that default is only a guess.
    """
    preprocessing, spec = data.preprocessing, data.inputs[0]
    from_a_file = preprocessing.crop is not None and asked.crop is None
    if not data.is_pixels or preprocessing.sets_levels or from_a_file or "float" not in spec.dtype:
        return False
    shape = (PictureForm.of(spec, preprocessing.size) or spec).row_shape
    return prod(size for size in shape if size != FREE) >= _PHOTOGRAPH_VALUES


def _best_levels(
    now: _Candidate, asked: Preprocessing, *, guessing: bool
) -> tuple[_Candidate, list[str]]:
    """The best scale, mean and deviation, and any warning. Those that were asked for are kept."""
    is_open = not (asked.sets_levels or asked.bgr or asked.preprocessor not in (None, "none"))
    usual = {name: now.data.preprocessing.with_levels_of(own) for name, own in USUAL_LEVELS.items()}
    poor = now.labels and now.correct.mean() < (_NEARLY_PERFECT if is_open else _GOOD_ACCURACY)
    if not (poor and (better := _more_accurate(now, usual, _LIKELY if guessing else _CLEARLY))):
        return now, [_UNSCALED] if guessing else []
    best, evidence = better
    if is_open:
        return best, [f"{evidence}, so that was used. {_TELL_CLIENTS}"]
    return now, [f"{LOOKS_WRONG} {evidence} with your options."]


def _with_best_rate(given: _Candidate) -> Dataset:
    data = given.data
    now = given.under(data.preprocessing)
    usual = {
        f"--sample-rate {hz}": replace(data.preprocessing, sample_rate=hz) for hz in USUAL_RATES
    }
    if now.correct.mean() >= _GOOD_ACCURACY or not (better := _more_accurate(now, usual, _CLEARLY)):
        return data
    best, evidence = better
    best.data.notes = data.notes
    best.data.cautions = [f"{evidence} at the files' own rate, so that was used. {_TELL_CLIENTS}"]
    return best.data


def _more_accurate(
    now: _Candidate, others: Mapping[str, Preprocessing], needed: float
) -> tuple[_Candidate, str] | None:
    """The best of `others` that gains `needed` standard errors, if one does, with the evidence."""
    rows, better = len(now.correct), {}
    commonest_share = np.bincount(now.answers[1]).max() / rows
    to_beat = max(commonest_share, now.correct.mean())
    for options, preprocessing in others.items():
        if preprocessing == now.data.preprocessing:
            continue
        try:
            other = now.under(preprocessing)
            if len(other.correct) != rows or other.correct.mean() <= to_beat:
                continue
        except (InputError, GraphError):
            continue  # It is for another number of channels, or leaves the clips too short.
        if max(_gain(now.correct, other.correct), _gain(now.likelihood, other.likelihood)) > needed:
            better[options] = other
    if not better:
        return None
    options, best = max(better.items(), key=lambda item: item[1].likelihood.mean())
    return best, (
        f"On {rows} rows the model's accuracy is {best.correct.mean():.0%} with {options}, "
        f"against {now.correct.mean():.0%}"
    )


def _best_crop(stretched: _Candidate, *, keep_edges: bool) -> tuple[_Candidate, str]:
    """The best of stretching, the centre square and the usual crop, with a note on the choice."""
    chosen, tried = "none", {"none": stretched}
    # The usual crop must gain more than chance, since it resamples even pictures of the right size.
    for crop, needed in ((1, 0), (USUAL_CROP, 1)):
        other = stretched.under(replace(stretched.data.preprocessing, crop=crop))
        tried[f"{crop:g}"] = other
        gain = _gain(tried[chosen].probability, other.probability)
        if gain > (_CLEARLY if keep_edges else needed):
            chosen = f"{crop:g}"
    best, means = tried[chosen], {name: each.probability.mean() for name, each in tried.items()}
    listed = ", ".join(f"{mean:.3f} with {name}" for name, mean in means.items())
    note = (
        f"Chose --crop {chosen}{' (stretch)' * (best is stretched)}. On {len(best.correct)} rows "
        f"the model's mean probability for {'the label' if best.labels else 'its answer'} is "
        f"{listed}."
    )
    if means[chosen] < max(means.values()):
        note += " A tighter crop gains too little to be sure of."
    return best, note


def _gain(before: Array, after: Array) -> float:
    """The mean gain over the rows, divided by its standard error if the true gain were zero."""
    change = after.astype(np.float64) - before
    return float(change.sum() / max(np.sqrt(np.square(change).sum()), 1e-9))
