"""Evaluate an ONNX graph with torch ops."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import onnx
import torch
from onnx import inliner
from torch import Tensor

from ...detector.errors import NoGradientsError
from ...detector.graph.index import GraphIndex, attributes, walk
from ...detector.graph.load import opset_of
from .device import HOST
from .ops import OPS, Node, key_of
from .ops.binarisation import find_binarisers, with_step_gradient
from .ops.dtypes import declared_types, to_tensor, widened

_Values = dict[str, Any]
"""Tensors by name. An ONNX sequence is a list of tensors."""
_FAILURES = (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError)


class Interpreter:
    """An ONNX model as a differentiable function that gives the tensors named in `output`.

    `weights` is the buffer of the model's external initializers.
    It works on `device`, but takes and gives tensors on the CPU, and gradients flow back there.
    """

    def __init__(
        self,
        model: onnx.ModelProto,
        output: str | Sequence[str],
        weights: memoryview | None = None,
        device: torch.device = HOST,
    ) -> None:
        if model.functions:
            model = inliner.inline_local_functions(model)
        outputs = [output] if isinstance(output, str) else [*output]
        nodes = GraphIndex(model.graph).upstream(*outputs)
        unknown = {key_of(inner) for node in nodes for inner in walk(node)} - OPS.keys()
        if unknown:
            raise NoGradientsError(f"the interpreter lacks these ops: {', '.join(sorted(unknown))}")
        self._input = model.graph.input[0].name
        self._program = _Program(model.graph, nodes, outputs, opset_of(model), weights, {})
        self._program.move_to(device)
        self._device = device

    def __call__(self, x: Tensor, others: Mapping[str, Tensor] | None = None) -> Tensor:
        return self.run(x, others)[0]

    def run(self, x: Tensor, others: Mapping[str, Tensor] | None = None) -> list[Tensor]:
        """`x` is the first input, as float32 whatever its declared type; `others` are the rest."""
        given = {name: widened(value) for name, value in (others or {}).items()}
        # Inside this block, the tensors that an op makes for itself are on the device too.
        with nullcontext() if self._device == HOST else self._device:
            results = self._program.run(_moved(given | {self._input: x}, self._device))
        if not all(isinstance(result, Tensor) for result in results):
            raise NoGradientsError("the output is a sequence, not a tensor")
        return [result.to(HOST) for result in results]


class _Program:
    """A graph, a branch or a loop body, with its constant part computed in advance."""

    def __init__(
        self,
        graph: onnx.GraphProto,
        nodes: Sequence[onnx.NodeProto],
        outputs: list[str],
        opset: int,
        weights: memoryview | None,
        outer_types: Mapping[str, int],
    ) -> None:
        types = declared_types(graph, outer_types)
        binarisers = find_binarisers(nodes)
        steps = [_Step(node, opset, weights, types, binarisers) for node in nodes]
        last_use = {name: step for step in steps for name in (*step.reads, *step.outputs)}
        for name, step in last_use.items():
            if name not in outputs:
                step.last_uses.append(name)
        self._parameters = [value.name for value in graph.input]
        self._outputs = outputs
        stored = {tensor.name: tensor for tensor in graph.initializer}
        made = {name for step in steps for name in step.outputs}
        self.outer_names: set[str] = {*last_use, *outputs} - {*made, *stored, *self._parameters}
        self._constants: _Values = {
            name: to_tensor(stored.pop(name), weights) for name in outputs if name in stored
        }
        self._steps = self._fold_constants(steps, stored, weights)

    def _fold_constants(
        self, steps: list["_Step"], stored: dict[str, onnx.TensorProto], weights: memoryview | None
    ) -> list["_Step"]:
        """Run the steps that read only constants, and return the others."""
        live, kept = [], set[str]()
        for step in steps:
            for name in stored.keys() & step.reads:
                self._constants[name] = to_tensor(stored.pop(name), weights)
            if all(name in self._constants for name in step.reads):
                step.run(self._constants)
                for name in set(step.last_uses) - kept:
                    self._constants.pop(name, None)
            else:
                live.append(step)
                kept.update(step.reads)
        return live

    def move_to(self, device: torch.device) -> None:
        self._constants = _moved(self._constants, device)
        for step in self._steps:
            for body in step.bodies.values():
                body.move_to(device)

    def run(self, given: _Values) -> list[Any]:
        values = given | self._constants
        for step in self._steps:
            step.run(values)
            for name in step.last_uses:
                values.pop(name, None)
        return [_read(values, name) for name in self._outputs]

    def call(self, scope: _Values, *arguments: Any) -> list[Any]:
        """Run as a branch or a loop body, which may also read the tensors in `scope`."""
        outer = {name: scope[name] for name in self.outer_names}
        return self.run(outer | dict(zip(self._parameters, arguments, strict=True)))


class _Step:
    """One node, ready to run."""

    def __init__(
        self,
        node: onnx.NodeProto,
        opset: int,
        weights: memoryview | None,
        types: Mapping[str, int],
        binarisers: Mapping[str, tuple[str, str]],
    ) -> None:
        self._key = key_of(node)
        self._inputs = list(node.input)
        self.outputs = list(node.output)
        declared = tuple(types.get(name, 0) for name in self._inputs)
        self._node = Node(attributes(node), opset, len(self.outputs), declared)
        self.bodies = {
            name: _Program(body, body.node, [v.name for v in body.output], opset, weights, types)
            for name, body in self._node.attributes.items()
            if isinstance(body, onnx.GraphProto)
        }
        self._compared = binarisers.get(self.outputs[0], ())
        outer = [name for body in self.bodies.values() for name in body.outer_names]
        self.reads: list[str] = [name for name in (*self._inputs, *self._compared, *outer) if name]
        self.last_uses: list[str] = []
        """The tensors that no later step reads, which can be freed after this one."""

    def run(self, values: _Values) -> None:
        node = self._node
        if self.bodies:
            bound = {name: partial(body.call, values) for name, body in self.bodies.items()}
            node = replace(node, attributes=node.attributes | bound)
        inputs = [_read(values, name) if name else None for name in self._inputs]
        try:
            results = OPS[self._key](node, *inputs)
            if self._compared and isinstance(results, Tensor):
                high, low = (values[name] for name in self._compared)
                results = with_step_gradient(results, high, low, inputs[1:])
        except torch.OutOfMemoryError:
            raise
        except _FAILURES as error:
            raise NoGradientsError(
                f"the interpreter cannot run this form of {self._key}: {error}"
            ) from error
        if isinstance(results, Tensor):
            results = (results,)
        # An op may leave out optional outputs that only training reads.
        values.update(zip(self.outputs, results, strict=False))


def _moved(values: _Values, device: torch.device) -> _Values:
    return {
        name: value.to(device) if isinstance(value, Tensor) else [v.to(device) for v in value]
        for name, value in values.items()
    }


def _read(values: _Values, name: str) -> Any:
    if name not in values:
        raise NoGradientsError(f"the interpreter has no value for the tensor {name!r}")
    return values[name]
