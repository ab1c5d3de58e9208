"""A model under study, run by onnxruntime. A neuron is one channel's mean, in any hidden layer."""

import hashlib
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ....detector.batch import Batch
from ....detector.errors import InputError
from ....detector.graph.inputs import read_inputs
from ....detector.graph.load import load_model
from ....detector.preprocessing.options import Preprocessing
from ....detector.probe.model_spec import trace
from ....detector.tensors import Array, fit_to
from ....toolkit.classifier import Classifier as Shared
from ....toolkit.data import opening
from ....toolkit.data.dataset import Dataset
from ....toolkit.data.domain import Domain
from ....toolkit.data.preprocessing_search import TRIAL_ROWS
from ....toolkit.data.readers.formats import Data
from ....toolkit.data.splits import Purpose
from ....training.scan.media import Pictures, medium_of
from .context import StudyContext
from .ranges import check_scale
from .rows import LabelledDataset, LabelledSample

_TRIAL_ROWS = 8
_POOR_ACCURACY = 0.5


class Classifier:
    def __init__(self, name: str, inner: Shared, context: StudyContext) -> None:
        assert inner.path
        self.name, self.inner, self._context, self.path = name, inner, context, inner.path
        self.model, self.runtime, self.batched = inner.model, inner.runtime, inner.batched
        self.model_spec = inner.model_spec
        self.widths = [tap.channels for tap in self.model_spec.taps]
        context.warn(*inner.warnings)

    @property
    def trial(self) -> Array:
        return self.inner.sample.x

    @property
    def preprocessing(self) -> Preprocessing:
        return self.inner.preprocessing

    @property
    def size(self) -> int:
        """The values in all its layers, for one row."""
        return sum(tap.before * tap.channels * tap.after for tap in self.model_spec.taps)

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256(self.model.proto.SerializeToString())
        digest.update(self.model.weights or b"")
        digest.update(self.model_spec.logits.name.encode())
        return digest.hexdigest()

    def logits(self, x: Array) -> Array:
        """From a graph without taps, since they can change a quantised model's answer."""
        return self._finite(self.inner.logits(Batch(x)))

    def read(self, x: Array) -> tuple[Array, Array]:
        """[rows, neurons], layer after layer, and the logits."""
        neurons, logits = map(self._finite, self.inner.neurons(Batch(x)))
        return neurons, logits

    def rows_of(self, given: Data, purpose: Purpose) -> LabelledDataset:
        selection = self._context.reading.selection.for_other_data(purpose)
        data = self.inner.open(given, selection, labels=True)
        data.notes = [f"For the {purpose.replace(' ', '-')} rows: {note}" for note in data.notes]
        return self._rows(data)

    def sample(self, rows: LabelledDataset, count: int, purpose: str = "rows") -> LabelledSample:
        """Where the data has no labels, the model's own answers stand for them."""
        sample = rows.sample(count, self._context.rng(purpose))
        predicted = self.logits(sample.x).argmax(axis=1)
        self._context.warn(*rows.data.warnings())
        if not rows.labelled:
            self._context.warn(
                f"The data has no labels, so the answers of {self.name} stand for them, and "
                "accuracy is only agreement with those."
            )
            return replace(sample, y=predicted)
        self.doubt_if_poor(float((predicted == sample.y).mean()))
        return sample

    def doubt_if_poor(self, accuracy: float) -> None:
        if accuracy < _POOR_ACCURACY:
            self._context.warn(
                f"{self.name} is right on {accuracy:.0%} of the rows. Check --scale, --mean, "
                "--std and --classes, and that the model was made for this data."
            )

    def pictures(self, domain: Domain) -> Pictures | None:
        """A way to see the rows as pictures, if they are."""
        medium = medium_of(domain, self.model_spec.input, self.trial.shape[1:])
        return medium if isinstance(medium, Pictures) and not medium.is_table else None

    def sibling(self, name: str, path: Path) -> "Classifier":
        """Another model that takes the same rows."""
        inner, output = self.inner, self._context.reading.output
        found = Shared.analyse(
            load_model(path), inner.sample, inner.runtime, output=output, every_layer=True
        )
        return Classifier(
            name, replace(found, preprocessing=inner.preprocessing, path=path), self._context
        )

    def _rows(self, data: Dataset) -> LabelledDataset:
        labels = self.inner.labels(data, self._context.reading.classes)
        self._context.warn(*data.notes, *labels.notes)
        check_scale(data, labels, lambda x: self.logits(fit_to(x, self.trial.shape[1:])))
        return LabelledDataset(data, labels, self.trial.shape[1:])

    def _finite(self, values: Array) -> Array:
        if not np.isfinite(values).all():
            raise InputError(
                f"{self.name} computes NaN or infinity on this data; check its weights, and that "
                "the data is scaled as in its training"
            )
        return values


def open_classifier(
    path: Path,
    given: Data,
    context: StudyContext,
    name: str | None = None,
    *,
    purpose: Purpose = "held out",
    trained: bool = True,
) -> tuple[Classifier, LabelledDataset]:
    """The answers of a model that is not `trained` say nothing of its preprocessing."""
    model, reading = load_model(path), context.reading
    trace(model, reading.output)  # A model without neurons is refused whatever the data.
    if len(inputs := read_inputs(model.proto)[0]) > 1:
        raise InputError(
            f"a study takes a model with one input, and this has {len(inputs)} "
            f"({', '.join(spec.name for spec in inputs)}); export it with the others fixed"
        )
    asked, selection = reading.preprocessing, reading.selection.to(purpose)
    inner, data = opening.open_classifier(
        path, given, asked, selection, context.runtime, output=reading.output, every_layer=True
    )
    if trained:
        few = context.rng("preprocessing").permutation(len(data))[:TRIAL_ROWS]
        data = opening.settle_preprocessing(
            inner, data, asked, inner.labels(data, reading.classes), few
        )
    classifier = Classifier(name or path.stem, inner, context)
    return classifier, classifier._rows(data)
