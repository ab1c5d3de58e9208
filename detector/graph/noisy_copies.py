"""Pass: run the model's nodes on noisy copies of the input as well.

Leaves true: each watched tensor has a counterpart that holds the clean rows and then each
noisy copy's rows along its first axis, and the model's outputs begin with the clean rows.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import onnx

from ..tensors import FREE, Array, TensorSpec
from .editor import GraphEditor
from .index import GraphIndex, renamed, walk
from .picture_filter import PictureFilter, append_filter

NOISE = "nccr/noise"
"""The result of `as_inputs`, in float32. Where rows vary in length it is fed, and no constant."""


@dataclass(frozen=True)
class Perturbation:
    """What turns a row into its copies: the filter, if there is one, and then the noise."""

    noise: Array
    """[copies, *one row's shape]."""
    filter: PictureFilter | None = None
    depth: int | None = None
    """How many taps the copies are run through, if not the whole model."""

    @property
    def copies(self) -> int:
        return len(self.noise)


def stack_copies(
    editor: GraphEditor, inputs: Sequence[TensorSpec], perturbation: Perturbation
) -> None:
    """Send the copies through the same nodes as further rows. Needs a free batch axis."""
    nodes = _take_nodes(editor)
    stacked = {}
    for spec in inputs:
        copies = (
            _noisy_inputs(editor, spec, perturbation)
            if spec is inputs[0]
            else [spec.name] * perturbation.copies
        )
        stacked[spec.name] = editor.add("Concat", spec.name, *copies, axis=spec.axis)
    editor.graph.node.extend(renamed(node, stacked) for node in nodes)


def twin_copies(
    editor: GraphEditor, spec: TensorSpec, perturbation: Perturbation, watched: Sequence[str]
) -> dict[str, str]:
    """Give each copy nodes of its own, on shared weights. Returns the counterparts' names."""
    nodes = list(editor.graph.node)
    if perturbation.depth:
        nodes = GraphIndex(editor.graph).upstream(*watched)
    produced = [name for node in nodes for inner in walk(node) for name in inner.output if name]
    versions = {name: [name] for name in watched}
    for copy, noisy in enumerate(_noisy_inputs(editor, spec, perturbation)):
        names = {name: f"nccr/copy_{copy}/{name}" for name in produced} | {spec.name: noisy}
        editor.graph.node.extend(renamed(node, names) for node in nodes)
        for name in versions:
            versions[name].append(names[name])
    return {name: editor.add("Concat", *parts, axis=0) for name, parts in versions.items()}


def change_input(editor: GraphEditor, name: str, change: Callable[[str], str]) -> None:
    """Make the graph read a changed input. `change` adds nodes, and returns their result's name."""
    nodes = _take_nodes(editor)
    changed = {name: change(name)}
    editor.graph.node.extend(renamed(node, changed) for node in nodes)


def as_inputs(spec: TensorSpec, noise: Array) -> Array:
    """[copies, *row shape] with a batch axis of 1 added, wherever the model has it."""
    return noise if spec.axis is None else np.expand_dims(noise, 1 + spec.axis)


def take_noise(probe: onnx.GraphProto) -> dict[str, Array]:
    """Remove a probe's constant noise patterns, and return them. They must then be fed."""
    added = {node.input[1] for node in probe.node if node.name.startswith("nccr/Add_")}
    places = [place for place, tensor in enumerate(probe.initializer) if tensor.name in added]
    taken = (probe.initializer.pop(place) for place in reversed(places))
    return {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in taken}


def _take_nodes(editor: GraphEditor) -> list[onnx.NodeProto]:
    nodes = list(editor.graph.node)
    del editor.graph.node[:]
    return nodes


def _noisy_inputs(editor: GraphEditor, spec: TensorSpec, perturbation: Perturbation) -> list[str]:
    whole_numbers = np.dtype(spec.dtype).kind != "f"
    dtype = "float32" if whole_numbers or perturbation.filter else spec.dtype
    if perturbation.filter:
        start = append_filter(editor, spec, perturbation.filter)
    else:
        start = editor.cast(spec.name, spec.dtype, dtype)
    copies = [
        editor.add("Add", start, n) for n in _patterns(editor, spec, perturbation.noise, dtype)
    ]
    if whole_numbers:  # They would wrap round.
        low, high = float(np.iinfo(spec.dtype).min), float(np.iinfo(spec.dtype).max)
        copies = [editor.add("Clip", copy, min=low, max=high) for copy in copies]
    return [editor.cast(copy, dtype, spec.dtype) for copy in copies]


def _patterns(editor: GraphEditor, spec: TensorSpec, noise: Array, dtype: str) -> list[str]:
    if FREE not in spec.row_shape:
        return [editor.constant(pattern) for pattern in as_inputs(spec, noise.astype(dtype))]
    fed = editor.cast(editor.add_input(NOISE), "float32", dtype)
    return [
        editor.add("Gather", fed, editor.constant(np.array(copy))) for copy in range(len(noise))
    ]
