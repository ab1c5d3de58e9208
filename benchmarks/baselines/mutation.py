"""The label change rate over mutants of the model (Wang et al., 2019).

Every row meets thirty mutants, where the paper's sequential test draws on up to 500. They come
from its four operators in turn. Each operator's rate is not fixed, but follows the strongest that
keeps 90% of the accuracy. Ties are broken by the probability that the mutants give to other labels.
"""

from collections.abc import Callable, Iterator
from copy import deepcopy
from itertools import cycle, islice

import numpy as np
import onnx
from onnx import numpy_helper
from scipy.special import expit

from benchmarks.baselines.base import Lesson
from benchmarks.baselines.classifier import OnnxNetwork, log_odds
from benchmarks.baselines.learning import spread
from nccr.detector.graph.index import attributes
from nccr.detector.tensors import Array

_MUTANTS, _ATTEMPTS, _ROWS = 30, 600, 200
_KEPT_ACCURACY = 0.9

Operator = Callable[[Array, Array, float, np.random.Generator], None]
"""Changes a layer's weights [neurons, ...] and biases [neurons] in place, at a rate."""


class ModelMutation:
    passes = 1.0 + _MUTANTS

    def __init__(self, lesson: Lesson) -> None:
        self._model = OnnxNetwork(lesson.model)
        self.mutants = list(islice(self._breed(lesson), _MUTANTS))

    def score(self, x: Array) -> Array:
        labels = self._model.logits(x).argmax(axis=1)
        changes, doubt = np.zeros(len(x)), np.zeros(len(x))
        for mutant in self.mutants:
            logits = mutant.logits(x)
            changes += logits.argmax(axis=1) != labels
            doubt += expit(-log_odds(logits, labels))
        return (changes + doubt / _MUTANTS) / _MUTANTS

    def _breed(self, lesson: Lesson) -> Iterator[OnnxNetwork]:
        rows = spread(len(lesson.clean), _ROWS)

        def accuracy(model: OnnxNetwork) -> float:
            answers = model.logits(lesson.clean[rows]).argmax(axis=1)
            return float(np.mean(answers == lesson.labels[rows]))

        proto, rng = onnx.load(lesson.model), np.random.default_rng(0)
        least = _KEPT_ACCURACY * accuracy(self._model)
        rates = dict.fromkeys((fuzz, shuffle, switch, invert), 0.01)
        for operator in islice(cycle(rates), _ATTEMPTS):
            mutant = OnnxNetwork(mutate(proto, operator, rates[operator], rng))
            fit = accuracy(mutant) >= least
            rates[operator] *= 1.4 if fit else 0.6
            if fit:
                yield mutant
        raise RuntimeError(f"fewer than {_MUTANTS} of {_ATTEMPTS} mutants kept their accuracy")


def mutate(
    model: onnx.ModelProto, operator: Operator, rate: float, rng: np.random.Generator
) -> onnx.ModelProto:
    mutant = deepcopy(model)
    stored = {tensor.name: tensor for tensor in mutant.graph.initializer}
    layers = [n for n in mutant.graph.node if n.op_type in ("Conv", "Gemm", "MatMul")]
    # The last layer is spared: a change to one of its neurons would only remove a class.
    for node in [n for n in layers if n.input[1] in stored][:-1]:
        arrays = {n: numpy_helper.to_array(stored[n]).copy() for n in node.input[1:] if n in stored}
        weights, *biases = arrays.values()
        if node.op_type != "Conv" and not attributes(node).get("transB"):
            weights = weights.T
        operator(weights, biases[0] if biases else np.zeros(len(weights)), rate, rng)
        for name, array in arrays.items():
            stored[name].CopyFrom(numpy_helper.from_array(array, name))
    return mutant


def fuzz(weights: Array, biases: Array, rate: float, rng: np.random.Generator) -> None:
    """Gaussian fuzzing, of single weights."""
    chosen = rng.random(weights.shape) < rate
    weights[chosen] += rng.normal(0, weights.std(), chosen.sum())


def shuffle(weights: Array, biases: Array, rate: float, rng: np.random.Generator) -> None:
    """Weight shuffling, within a neuron."""
    for neuron in np.flatnonzero(rng.random(len(weights)) < rate):
        weights[neuron] = rng.permuted(weights[neuron])


def switch(weights: Array, biases: Array, rate: float, rng: np.random.Generator) -> None:
    """Neuron switch. It changes two neurons at a time."""
    for _ in np.flatnonzero(rng.random(len(weights)) < rate / 2):
        pair = rng.permutation(len(weights))[:2]
        weights[pair], biases[pair] = weights[pair[::-1]], biases[pair[::-1]]


def invert(weights: Array, biases: Array, rate: float, rng: np.random.Generator) -> None:
    """Neuron activation inverse."""
    chosen = rng.random(len(weights)) < rate
    weights[chosen] *= -1
    biases[chosen] *= -1
