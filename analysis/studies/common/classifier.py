"""A model under study, run by onnxruntime. A neuron is one channel's mean, in any hidden layer."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from ....detector.batch import Batch
from ....detector.errors import InputError
from ....detector.graph.batch_axis import free_batch_axis
from ....detector.graph.editor import GraphEditor
from ....detector.graph.inputs import read_inputs
from ....detector.graph.load import Model, load_model
from ....detector.graph.noisy_copies import Perturbation
from ....detector.graph.reductions import ACTIVATION, LOGITS, Tap, append_means, rows_first
from ....detector.preprocessing.preprocessing import Preprocessing
from ....detector.probe.build import build_probe
from ....detector.probe.calls import Calls
from ....detector.probe.model_spec import analyse_model, model_warnings, trace
from ....detector.probe.run import feed_one, two_or_more
from ....detector.runtime.session import Session
from ....detector.tensors import Array, fit_to
from ....toolkit.data.dataset import Dataset, open_dataset
from ....toolkit.data.domain import Domain
from ....toolkit.data.labels import Labels
from ....toolkit.data.opening import label_for_model, open_for_model
from ....toolkit.data.preprocessing_search import TRIAL_ROWS, choose_preprocessing
from ....toolkit.data.readers.formats import Data
from ....toolkit.data.splits import Purpose
from ....training.scan.media import Pictures, medium_of
from .context import StudyContext
from .ranges import check_scale
from .rows import LabelledDataset, LabelledSample

_TRIAL_ROWS = 8
_POOR_ACCURACY = 0.5


class Classifier:
    def __init__(
        self,
        name: str,
        path: Path,
        model: Model,
        trial: Array,
        preprocessing: Preprocessing,
        context: StudyContext,
    ) -> None:
        """`trial` is a few real rows. All others must have their shape."""
        self.preprocessing = preprocessing
        self.name, self.model, self.trial, self.runtime = name, model, trial, context.runtime
        self.path, self._context, rows = path, context, Batch(trial)
        self.model_spec = analyse_model(
            model, rows, output=context.reading.output, every_layer=True
        )
        self.widths = [tap.channels for tap in self.model_spec.taps]
        still = Perturbation(np.zeros_like(trial[:1]))
        self.batched = build_probe(
            model, self.model_spec, still, rows, context.runtime
        ).route.batched
        context.warn(*model_warnings(model, self.model_spec))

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
        return self._run(self._untapped, x)[1]

    def read(self, x: Array) -> tuple[Array, Array]:
        """[rows, neurons], layer after layer, and the logits."""
        return self._run(self._tapped, x)

    def rows_of(self, given: Data, purpose: Purpose) -> LabelledDataset:
        selection = self._context.reading.selection.for_other_data(purpose)
        inputs = read_inputs(self.model.proto)[0]
        data = open_dataset(given, inputs, self.preprocessing, selection, labels=True)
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
        return Classifier(
            name, path, load_model(path), self.trial, self.preprocessing, self._context
        )

    def _labels(self, data: Dataset) -> Labels:
        asked = self._context.reading.classes
        return label_for_model(data, self.model, self.path, self.model_spec.classes, asked)[0]

    def _preprocessed(self, data: Dataset) -> Dataset:
        """Choose what the options leave open, for these rows and all others."""
        few = self._context.rng("preprocessing").permutation(len(data))[:TRIAL_ROWS]
        asked, labels, shape = (
            self._context.reading.preprocessing,
            self._labels(data),
            self.trial.shape,
        )
        data = choose_preprocessing(
            data, asked, labels, few, lambda batch: self.logits(fit_to(batch.x, shape[1:]))
        )
        self.preprocessing, self.trial = data.preprocessing, _trial_rows(data)
        return data

    def _rows(self, data: Dataset) -> LabelledDataset:
        labels = self._labels(data)
        self._context.warn(*data.notes, *labels.notes)
        check_scale(data, labels, lambda x: self.logits(fit_to(x, self.trial.shape[1:])))
        return LabelledDataset(data, labels, self.trial.shape[1:])

    @cached_property
    def _tapped(self) -> Session:
        return self._session(self.model_spec.taps)

    @cached_property
    def _untapped(self) -> Session:
        return self._session([self.model_spec.logits])

    def _session(self, taps: Sequence[Tap]) -> Session:
        model_spec, graph = self.model_spec, self.model.proto
        if self.batched:
            graph = free_batch_axis(graph, model_spec.inputs, model_spec.batch)
        editor = GraphEditor(graph)
        tensors = {tap.name: rows_first(editor, tap) for tap in (*taps, model_spec.logits)}
        append_means(editor, taps, model_spec.logits, tensors)
        return Session(editor.model.SerializeToString(), self.runtime, self.model.weights)

    def _run(self, session: Session, x: Array) -> tuple[Array, Array]:
        parts = []
        for part in (Calls.batched_on(session) if self.batched else Calls()).parts(Batch(x)):
            feed = (
                part.feed(self.model_spec.inputs)
                if self.batched
                else feed_one(part, self.model_spec)
            )
            parts.append([value[: len(part)] for value in session.run(feed, [ACTIVATION, LOGITS])])
        neurons, logits = map(np.concatenate, zip(*parts, strict=True))
        if not (np.isfinite(neurons).all() and np.isfinite(logits).all()):
            raise InputError(
                f"{self.name} computes NaN or infinity on this data; check its weights, and that "
                "the data is scaled as in its training"
            )
        return neurons, two_or_more(logits)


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
    data = open_for_model(given, model, path, reading.preprocessing, reading.selection.to(purpose))
    classifier = Classifier(
        name or path.stem, path, model, _trial_rows(data), data.preprocessing, context
    )
    return classifier, classifier._rows(classifier._preprocessed(data) if trained else data)


def _trial_rows(data: Dataset) -> Array:
    firsts = [batch.x for _, batch in islice(data.scan(limit=1), _TRIAL_ROWS)]
    shape = max(firsts, key=np.size).shape[1:]
    return np.concatenate([fit_to(x, shape) for x in firsts])
