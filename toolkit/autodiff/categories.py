"""Leave the lookup of categories to onnxruntime. It needs no gradient, and torch has no text."""

from collections.abc import Mapping

import onnx

from ...detector.graph.columns import is_category
from ...detector.graph.editor import GraphEditor
from ...detector.graph.index import GraphIndex, reads
from ...detector.probe.model_spec import ModelSpec
from ...detector.runtime.options import RuntimeOptions
from ...detector.runtime.session import Session
from ...detector.tensors import TEXT, Array


class CategoryLookup:
    """The nodes that need only a model's categories and its constants, taken out of its graph."""

    def __init__(self, editor: GraphEditor, weights: memoryview | None, spec: ModelSpec) -> None:
        graph, others = editor.graph, spec.other_inputs
        self._inputs = [s.name for s in others if s.dtype == TEXT or is_category(graph, s.name)]
        known = {*self._inputs, *(tensor.name for tensor in graph.initializer)}
        looked_up, rest = set(self._inputs), []
        for node in graph.node:
            if is_known := known.issuperset(reads(node)):
                known.update(node.output)
            if is_known and not looked_up.isdisjoint(reads(node)):
                looked_up.update(node.output)
            else:
                rest.append(node)
        made = looked_up.difference(self._inputs)
        self._outputs = sorted(made.intersection(name for node in rest for name in reads(node)))
        if self._outputs:
            self._session = Session(self._graph(editor.model), RuntimeOptions("cpu", 1), weights)
            del graph.node[:]
            graph.node.extend(rest)

    def __call__(self, feed: Mapping[str, Array]) -> dict[str, Array]:
        """The numbers that the rest of the graph reads, from the model's other inputs."""
        found = {name: value for name, value in feed.items() if value.dtype.kind in "biuf"}
        if self._outputs:
            values = self._session.run({name: feed[name] for name in self._inputs}, self._outputs)
            found.update(zip(self._outputs, values, strict=True))
        return found

    def _graph(self, model: onnx.ModelProto) -> bytes:
        editor, nodes = GraphEditor(model), GraphIndex(model.graph).upstream(*self._outputs)
        graph = editor.graph
        for part in (graph.node, graph.input, graph.output, graph.value_info):
            del part[:]
        graph.node.extend(nodes)
        graph.input.extend(value for value in model.graph.input if value.name in self._inputs)
        editor.expose(self._outputs)
        return bytes(editor.model.SerializeToString())
