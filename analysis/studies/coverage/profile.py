"""Record what a model's neurons do on its training data, which coverage is measured against."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ....detector.tensors import Array
from ..common.cache import Step, digest_of
from ..common.context import StudyContext
from ..common.model import StudiedModel
from ..common.rows import LabelledDataset
from .surprise import DistanceSurprise, LikelihoodSurprise

MOST_TRACES = 20_000
MOST_TRACE_VALUES = 2**24


@dataclass(frozen=True)
class TrainingProfile:
    """Each neuron's range in training, and a sample of activation traces for surprise."""

    widths: Sequence[int]
    """The number of neurons in each layer."""
    low: Array
    high: Array
    traces: Array
    """The last hidden layer, for a sample of the rows."""
    classes: Array
    """The classes that the model gave those rows."""

    @cached_property
    def likelihood(self) -> LikelihoodSurprise:
        return LikelihoodSurprise(self.traces, self.classes)

    @cached_property
    def distance(self) -> DistanceSurprise:
        return DistanceSurprise(self.traces, self.classes)

    @cached_property
    def digest(self) -> str:
        return digest_of([self.widths, self.low, self.high, self.traces, self.classes])


def training_profile(
    classifier: StudiedModel, train: LabelledDataset, context: StudyContext
) -> TrainingProfile:
    total = len(train.data)

    def batches() -> Iterable[tuple[Array, Array]]:
        most = min(MOST_TRACES, MOST_TRACE_VALUES // classifier.widths[-1])
        traced = context.rng("traces").permutation(total) < most
        for numbers, x in train.stream():
            yield x, traced[numbers]
            context.progress("Reading the training data", int(numbers[-1]) + 1, total)

    step = context.cached("profile", [classifier, train], lambda: observe(classifier, batches()))
    context.warn(*train.data.warnings())
    return TrainingProfile(**step)


def observe(classifier: StudiedModel, batches: Iterable[tuple[Array, Array]]) -> Step:
    """A profile's fields. With each batch comes a mask of the rows to keep traces of."""
    widths = classifier.widths
    low, high = (np.full(sum(widths), end, np.float32) for end in (np.inf, -np.inf))
    traces, classes = [], []
    for x, traced in batches:
        neurons, logits = classifier.neurons(x)
        low, high = np.minimum(low, neurons.min(axis=0)), np.maximum(high, neurons.max(axis=0))
        traces.append(neurons[traced, -widths[-1] :])
        classes.append(logits[traced].argmax(axis=1))
    kept = {"traces": np.concatenate(traces), "classes": np.concatenate(classes)}
    return {"widths": widths, "low": low, "high": high, **kept}
