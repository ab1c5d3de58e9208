"""A second opinion from the model's own graph: with a twin's weights, on moved rows, or both."""

from collections.abc import Mapping
from functools import partial

import onnx

from ....detector.graph.editor import GraphEditor
from ....detector.graph.load import opset_of
from ....detector.graph.noisy_copies import change_input
from ....detector.probe.opinion import OPINION, SecondOpinion
from ....detector.tensors import Array
from ....toolkit.classifier import Classifier
from ....toolkit.modalities.base import Move
from ....toolkit.retraining.weights import put_weights

_END = 2**31 - 1
_FIRST_OPSET_WITH_STEPS = 10


def can_move(classifier: Classifier, move: Move) -> bool:
    if move.distance is None and opset_of(classifier.model.proto) < _FIRST_OPSET_WITH_STEPS:
        return False
    return classifier.model_spec.input.axis == 0


def own_opinion(
    classifier: Classifier, move: Move | None, twin: Mapping[str, Array] | None
) -> SecondOpinion:
    graph = onnx.ModelProto()
    graph.CopyFrom(classifier.model.proto)
    put_weights(graph, twin or {})
    editor = classifier.logits_graph(OPINION, graph)
    if move:
        change_input(editor, classifier.model_spec.input.name, partial(_moved, editor, move))
    source = ("twin" if twin else "the model itself") + (f", {move.name}" if move else "")
    return SecondOpinion(source, classifier.batched, editor.model.SerializeToString())


def _moved(editor: GraphEditor, move: Move, tensor: str) -> str:
    for axis in move.axes:
        cut = partial(editor.add, "Slice", tensor, axes=[axis])
        if move.distance is None:
            backwards = editor.integers([-1])
            tensor = cut(starts=[-1], ends=[-_END])
            editor.graph.node[-1].input.append(backwards)
        else:
            parts = cut(starts=[move.distance], ends=[_END]), cut(starts=[0], ends=[move.distance])
            tensor = editor.add("Concat", *parts, axis=axis)
    return tensor
