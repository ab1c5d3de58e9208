"""Run the model over a whole table, and describe its columns and its classes.

A random sample would hold too few rows of a rare class, which is the one that attackers start from.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ...detector.batch import Batch
from ...detector.errors import InputError
from ...detector.runtime.session import GraphError
from ...detector.table import TableColumns
from ...detector.tensors import Array
from ..modalities import Tables, modality_of
from ..progress import Progress
from .dataset import Dataset

if TYPE_CHECKING:
    from ..classifier import Classifier

MOST_ROWS = 1_000_000
"""A longer table is described by this many of its rows, drawn at random."""

_VALUES_TO_KEEP, _TRIAL_ROWS = 2**22, 32
_RIDGE = 1e-4
"""As a share of each column's variance. One column may be an exact sum or multiple of others."""


@dataclass(frozen=True)
class TableSurvey:
    """A table's columns, and the model's answer to each of its rows."""

    columns: TableColumns
    rows: Array
    """In random order."""
    predicted: Array

    @property
    def common_class(self) -> int:
        return int(np.bincount(self.predicted).argmax())

    def classes_of(self, rows: Array) -> Array:
        by_row = self.rows.argsort()
        return np.asarray(self.predicted[by_row[np.searchsorted(self.rows, rows, sorter=by_row)]])

    def rare_first(self) -> Array:
        """The rows, with the classes taking turns until each runs out."""
        turns = np.zeros(len(self.rows), int)
        for index in np.unique(self.predicted):
            turns[self.predicted == index] = np.arange(np.count_nonzero(self.predicted == index))
        return self.rows[np.argsort(turns, kind="stable")]


def survey_table(
    classifier: "Classifier", data: Dataset, order: Array, progress: Progress
) -> TableSurvey | None:
    """None unless the rows are a table's, with a number among them. `order` is random."""
    if not classifier.model_spec.input.could_be_a_table:
        return None
    _, first = next(data.scan(order))
    if not isinstance(modality_of(first.x, data.modality), Tables):
        return None
    rows, width = order[:MOST_ROWS], first.x.shape[1]
    # Sums are taken about a row, since a timestamp's squares would drown its variance.
    origin, total, squares = first.x[0].astype(float), np.zeros(width), np.zeros(width)
    lowest, highest, is_whole = origin.copy(), origin.copy(), np.ones(width, bool)
    answers, kept, done = [], [], 0
    for numbers, batch in data.scan(rows):
        x = batch.x.astype(float)
        answers.append(_answers(classifier, data, numbers, batch))
        total, squares = total + (x - origin).sum(0), squares + np.square(x - origin).sum(0)
        lowest, highest = np.minimum(lowest, x.min(0)), np.maximum(highest, x.max(0))
        is_whole &= (x == x.round()).all(0)
        kept += [x] * (done * width < _VALUES_TO_KEEP)
        progress("Reading the table", done := done + len(x), len(rows))
    predicted, x = np.concatenate(answers), np.concatenate(kept)
    spreads = np.sqrt(np.maximum(squares / done - np.square(total / done), 0))
    spreads = np.where(spreads > 0, spreads, 1)
    is_category = ((x == lowest) | (x == highest)).all(axis=0)
    is_category |= _is_looked_up(classifier, first[:_TRIAL_ROWS], is_whole & ~is_category)
    if is_category.all():
        return None
    own = [x[predicted[: len(x)] == index] for index in range(classifier.model_spec.classes)]
    means, medians = (
        np.array([average(part if len(part) else x, axis=0) for part in own])
        for average in (np.mean, np.median)
    )
    precision = precision_of((x - means[predicted[: len(x)]]) / spreads)
    residuals = precision / precision.diagonal() * spreads / spreads[:, None]
    columns = TableColumns(
        *(np.array(data.column_names(width)), origin + total / done, spreads, lowest, highest),
        *(is_whole, is_category, means, medians, residuals),
    )
    return TableSurvey(columns, rows, predicted)


def precision_of(standard: Array) -> Array:
    """The inverse covariance of centred rows, which are in standard deviations."""
    rows, width = standard.shape
    # Few rows seem to lie in a thinner slab than they do.
    ridge = max(_RIDGE, (width / rows) ** 2)
    return np.linalg.inv(standard.T @ standard / rows + ridge * np.eye(width))


def _answers(classifier: "Classifier", data: Dataset, rows: Array, batch: Batch) -> Array:
    try:
        return classifier.predict(batch)
    except GraphError as error:
        if len(batch) > 1:
            for place in range(len(batch)):
                _answers(classifier, data, rows[place:], batch[place : place + 1])
        raise InputError(
            f"the model cannot run on row {data.name(int(rows[0]))}, which may have a category "
            f"that it does not know; mend or drop such rows ({error})"
        ) from error


def _is_looked_up(classifier: "Classifier", trial: Batch, candidates: Array) -> Array:
    """A model that looks a column's codes up takes 2.2 and 2.4 alike, or refuses both."""
    spec, found = classifier.model_spec.input, np.zeros(len(candidates), bool)
    if spec.parts or trial.x.dtype.kind != "f":  # Then categories have inputs of their own.
        return found
    for column in np.flatnonzero(candidates):
        step = (np.arange(len(candidates)) == column).astype(trial.x.dtype)
        if np.abs(trial.x[:, column]).max() > 2**12:  # So small a step might be rounded away.
            continue
        try:
            near, far = (classifier.logits(trial.holding(trial.x + step * s)) for s in (0.2, 0.4))
            found[column] = np.array_equal(near, far)
        except GraphError:
            found[column] = True
    return found
