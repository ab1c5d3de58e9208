"""Open a model and its clean rows for an audit or a repair."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ...detector.batch import Batch
from ...detector.errors import InputError
from ...detector.graph.load import Model
from ...detector.runtime.options import RuntimeOptions
from ...detector.tensors import Array
from ...toolkit.classifier import Classifier
from ...toolkit.data.dataset import Dataset
from ...toolkit.data.domain import Domain
from ...toolkit.data.labels import Labels
from ...toolkit.data.opening import open_classifier, settle_preprocessing
from ...toolkit.data.preprocessing_search import LOOKS_WRONG, TRIAL_ROWS
from ...toolkit.data.readers.formats import Data
from ...toolkit.extras import missing_packages
from ...toolkit.modalities.base import RowView
from ...toolkit.progress import Progress
from ...toolkit.statistics import margins
from ...training.fitting.mistakes import refuse_wrong_scale
from ...training.fitting.survey import draw_distinct_rows
from .options import AuditOptions

FEWEST_ROWS = 50
MOST_ROW_VALUES = 2**21

_HELD_OUT, _FEWEST_OF_OTHER_CLASSES = 0.2, 15
_LEAST_SKILL = 0.25
"""Accuracy on a scale from 0 at chance to 1."""
_VALUES_IN_MEMORY = 2**28
_ROWS_AT_ONCE = 32


@dataclass(frozen=True)
class ExaminedModel:
    """A classifier, with distinct clean rows in random order. The last fifth is held out."""

    classifier: Classifier
    data: Dataset
    labels: Labels
    domain: Domain
    numbers: Array
    """Each row's number in the data."""
    rows: Batch
    logits: Array
    asked_names: Sequence[str] = ()

    @property
    def classes(self) -> int:
        return self.classifier.model_spec.classes

    @property
    def searched(self) -> Array:
        """The places in `rows` of those that searches and training may use."""
        return np.arange(round((1 - _HELD_OUT) * len(self.rows)))

    @property
    def held_out(self) -> Array:
        return np.arange(len(self.searched), len(self.rows))

    @cached_property
    def answers(self) -> Array:
        return np.asarray(self.logits.argmax(axis=1))

    @cached_property
    def usual_margin(self) -> float:
        """The scale of the model's logits, so that no loss depends on it."""
        return max(float(np.median(margins(self.logits))), 1e-6)

    @cached_property
    def view(self) -> RowView:
        return self.domain.modality.view(self.domain, self.rows.x.shape[1:])

    def unit(self, places: Array) -> Array:
        return self.domain.to_unit(self.rows.x[places])

    def accuracy(self, places: Array) -> float | None:
        return self.labels.accuracy(self.numbers[places], self.answers[places])

    def name(self, index: int) -> str:
        """What the user, the data or the model's files call a class, or else its number."""
        known = self.classifier.model.class_names or self.classifier.listed_classes
        if self.asked_names:
            return str(self.asked_names[index])
        label = str(index) if self._wrong_order else self.labels.names.get(index, str(index))
        return known[index] if known and label == str(index) else label

    @cached_property
    def _wrong_order(self) -> str | None:
        return self.labels.contradiction(self.numbers, self.answers)

    def misread(self) -> str | None:
        """Why the rows seem not to be what the model takes. No search means anything then."""
        if caution := next((c for c in self.data.cautions if c.startswith(LOOKS_WRONG)), None):
            return caution
        accuracy, chance = self.accuracy(np.arange(len(self.rows))), 1 / self.classes
        if (
            accuracy is None
            or accuracy - chance >= _LEAST_SKILL * (1 - chance)
            or self._wrong_order
        ):
            return None
        return (
            f"The model gets only {accuracy:.0%} of these rows right, so they may not be what it "
            "takes. Check --scale, --mean, --std, --bgr and --classes."
        )

    def with_model(self, model: Model) -> "ExaminedModel":
        """The same rows before another model, which differs only in its weights."""
        classifier = replace(self.classifier, model=model)
        return replace(self, classifier=classifier, logits=_logits(classifier, self.rows))

    def described(self) -> dict[str, Any]:
        """What a report says of the rows."""
        return {"rows": len(self.rows), "read_as": self.data.description, "notes": self.data.notes}

    def warnings(self) -> list[str]:
        return [
            *self.classifier.warnings,
            *self.labels.notes,
            *filter(None, [self._wrong_order]),
            *self.data.warnings(),
        ]


def require_gradients() -> None:
    """Call this before importing an audit or a repair, which import torch."""
    if problem := missing_packages("torch", "foolbox"):
        raise InputError(f"the search for a backdoor needs the model's gradients, and {problem}")


def examine(
    path: Path,
    given: Data,
    options: AuditOptions,
    runtime: RuntimeOptions,
    most_rows: int,
    progress: Progress,
) -> ExaminedModel:

    progress("Studying the model", 0, 1)
    asked = options.preprocessing
    classifier, data = open_classifier(
        *(path, given, asked, options.selection.to("held out"), runtime),
        input=options.input,
        output=options.output,
    )
    if (size := classifier.sample.x[0].size) > MOST_ROW_VALUES:
        raise InputError(
            f"a row has {size:,} values, and the limit for a search is {MOST_ROW_VALUES:,}; "
            "give a smaller --size, if the model takes one"
        )
    labels = classifier.labels(data, options.classes)
    order = np.random.default_rng(options.seed).permutation(len(data))
    data = settle_preprocessing(classifier, data, asked, labels, order[:TRIAL_ROWS])
    progress("Studying the model", 1, 1)

    found = draw_distinct_rows(data, min(most_rows, _VALUES_IN_MEMORY // size), order, progress)
    if len(found.rows) < FEWEST_ROWS:
        raise InputError(
            f"the data has {len(found.rows)} distinct rows that can be read, and a search needs "
            f"{FEWEST_ROWS}; give a few hundred, of all classes. {data.skipped_text()}".rstrip()
        )
    refuse_wrong_scale(data, found, found.rows[:_ROWS_AT_ONCE], labels, classifier.logits)
    rows = data.sample(found.rows)
    if not np.isfinite(logits := _logits(classifier, rows)).all():
        raise InputError("the model computes NaN or infinity on these rows; check the data's scale")
    _require_two_classes(logits.argmax(axis=1))
    domain = Domain.of((part.x for part in _in_parts(rows)), data.modality)
    return ExaminedModel(
        classifier, data, labels, domain, found.rows, rows, logits, options.classes
    )


def _require_two_classes(answers: Array) -> None:
    counts = np.bincount(answers)
    if len(answers) - counts.max() < _FEWEST_OF_OTHER_CLASSES:
        raise InputError(
            f"the model gives class {counts.argmax()} to {counts.max():,} of the {len(answers):,} "
            f"rows, and a search needs {_FEWEST_OF_OTHER_CLASSES} of other classes; give rows of "
            "all classes, and check --scale, --mean and --std"
        )


def _logits(classifier: Classifier, rows: Batch) -> Array:
    return np.concatenate([classifier.logits(part) for part in _in_parts(rows)])


def _in_parts(rows: Batch) -> list[Batch]:
    return [rows[start : start + _ROWS_AT_ONCE] for start in range(0, len(rows), _ROWS_AT_ONCE)]
