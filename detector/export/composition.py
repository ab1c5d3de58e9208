"""Join several ONNX models into one graph, with one opset and one copy of each weight."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from itertools import count

import numpy as np
import onnx
from onnx import helper, version_converter

from ..errors import InputError
from ..graph.editor import GraphEditor
from ..graph.index import GraphIndex, reads, renamed, walk
from ..graph.load import opset_of
from ..graph.weights import bytes_in_buffer

_LEAST_OPSET = 11
"""It brought Range and ScatterND, which the nodes between the parts need."""


class Composition(GraphEditor):
    """An empty graph that can take in any of `parts`. `weights` is the buffer that they share."""

    def __init__(self, parts: Sequence[onnx.ModelProto], weights: memoryview | None) -> None:
        versions = {"": max(_LEAST_OPSET, *map(opset_of, parts))}
        for entry in (entry for part in parts for entry in part.opset_import):
            if entry.domain not in ("", "ai.onnx"):
                versions[entry.domain] = max(entry.version, versions.get(entry.domain, 0))
        opsets = [helper.make_opsetid(*entry) for entry in versions.items()]
        ir_version = max(
            helper.find_min_ir_version_for(opsets, ignore_unknown=True),
            *(part.ir_version for part in parts),
        )
        graph = helper.make_graph([], "nccr", [], [])
        super().__init__(helper.make_model(graph, opset_imports=opsets, ir_version=ir_version))
        self._weights, self._parts = weights, count()
        self._stored: dict[bytes, str] = {}

    def include(
        self, part: onnx.ModelProto, inputs: Mapping[str, str], outputs: Sequence[str]
    ) -> list[str]:
        """Add the nodes that give a part's outputs, and return what those are now called.

        `inputs` says which tensor of this graph feeds each input of the part.
        """
        part, prefix = self._in_own_opset(part), f"nccr/part_{next(self._parts)}/"
        nodes = GraphIndex(part.graph).upstream(*outputs)
        produced = (name for node in nodes for inner in walk(node) for name in inner.output)
        names = {name: prefix + name for name in produced if name} | dict(inputs)
        used = {*outputs, *(name for node in nodes for name in reads(node))}
        for tensor in part.graph.initializer:
            if tensor.name in used:
                names[tensor.name] = self._store(tensor, prefix)
        self.graph.node.extend(renamed(node, names) for node in nodes)
        return [names[name] for name in outputs]

    def branch(self, build: Callable[[], Sequence[str]], types: Sequence[int]) -> onnx.GraphProto:
        """The nodes that `build` adds, as a branch of an If. It returns tensors of these types."""
        start = len(self.graph.node)
        outputs = [self.add("Identity", tensor) for tensor in build()]
        values = map(helper.make_tensor_value_info, outputs, types, [None] * len(types))
        graph = helper.make_graph(self.graph.node[start:], outputs[0], [], list(values))
        del self.graph.node[start:]
        return graph

    def size_of(self, tensor: str, axis: int) -> str:
        """int64, [1]."""
        return self.add("Gather", self.add("Shape", tensor), self.integers([axis]))

    def first_rows(self, tensor: str, rows: str, axis: int) -> str:
        return self.add("Gather", tensor, self.counting_to(rows), axis=axis)

    def counting_to(self, size: str) -> str:
        """0, 1 and so on, up to a size that `size_of` has given."""
        start, step = (self.constant(np.array(number, np.int64)) for number in (0, 1))
        return self.add("Range", start, self.reshape(size, []), step)

    def _store(self, tensor: onnx.TensorProto, prefix: str) -> str:
        whole = onnx.TensorProto()
        whole.CopyFrom(tensor)
        if (raw := bytes_in_buffer(tensor, self._weights)) is not None:
            whole.raw_data = bytes(raw)
            whole.ClearField("external_data")
        for field in ("name", "data_location"):
            whole.ClearField(field)
        digest = hashlib.sha256(whole.SerializeToString()).digest()
        if digest not in self._stored:
            self._stored[digest] = whole.name = prefix + tensor.name
            self.graph.initializer.append(whole)
        return self._stored[digest]

    def _in_own_opset(self, part: onnx.ModelProto) -> onnx.ModelProto:
        if opset_of(part) == self._opset:
            return part
        try:
            return version_converter.convert_version(part, self._opset)
        except (RuntimeError, version_converter.ConvertError) as error:
            raise InputError(
                f"one file has one opset, and ONNX cannot convert the model from {opset_of(part)} "
                f"to {self._opset}; export the model at opset {self._opset} and fit it again "
                f"({error})"
            ) from error
