"""Everything that must be known about a model before it is rewritten."""

from dataclasses import dataclass, replace
from math import prod

import numpy as np
import onnx

from ..errors import InputError
from ..graph.editor import GraphEditor
from ..graph.index import GraphIndex
from ..graph.logits import choose_output, find_logits
from ..graph.reductions import Tap
from ..graph.signature import output_names, read_input
from ..graph.taps import choose_taps
from ..runtime.session import GraphError, Placement, Session
from ..tensors import Array, TensorSpec


@dataclass(frozen=True)
class Anatomy:
    input: TensorSpec
    batch: int
    """The rows that the untouched model takes in one call; 1 where it takes any number."""
    outputs: tuple[TensorSpec, ...]
    class_output: str
    logits: Tap
    taps: tuple[Tap, ...]

    @property
    def classes(self) -> int:
        return max(self.logits.channels, 2)

    @property
    def output_names(self) -> list[str]:
        return [spec.name for spec in self.outputs]


def dissect(model: onnx.ModelProto, sample: Array, *, output: str | None = None) -> Anatomy:
    """Run the passes that only read, and take the sizes from a trial run on `sample[0]`."""
    spec, batch = read_input(model)
    spec.validate(sample)
    index = GraphIndex(model.graph)
    class_output = choose_output(model, output)
    logits = find_logits(index, class_output)
    axes = choose_taps(index, logits)
    outputs = output_names(model)
    trial = _trial_run(model, [*outputs, logits, *axes], np.repeat(sample[:1], batch, axis=0))
    return Anatomy(
        input=replace(spec, row_shape=sample.shape[1:]),
        batch=batch,
        outputs=tuple(_output_spec(name, trial[name], batch) for name in outputs),
        class_output=class_output,
        logits=_logits_tap(logits, trial[logits], batch, class_output),
        taps=tuple(_tap(name, trial[name], axis, batch) for name, axis in axes.items()),
    )


def _trial_run(model: onnx.ModelProto, names: list[str], x: Array) -> dict[str, Array]:
    editor = GraphEditor(model)
    editor.expose(names)
    try:
        session = Session(editor.model.SerializeToString(), Placement("cpu"))
        return dict(zip(names, session.run(x, names), strict=True))
    except GraphError as error:
        raise InputError(
            f"onnxruntime cannot run the model on rows of shape {list(x.shape[1:])}: {error}"
        ) from error


def _output_spec(name: str, value: Array, batch: int) -> TensorSpec:
    if value.shape[:1] != (batch,):
        raise InputError(
            f"output '{name}' has shape {list(value.shape)} for a batch of {batch}; "
            "export the model with the batch as the first axis of every output"
        )
    return TensorSpec(name, value.dtype.name, value.shape[1:])


def _logits_tap(name: str, value: Array, batch: int, output: str) -> Tap:
    if value.dtype.kind != "f" or sum(size > 1 for size in value.shape[1:]) > 1:
        raise InputError(
            f"output '{output}' comes from a {value.dtype} tensor of shape {list(value.shape)}, "
            "not from one score for each class; nccr guards classifiers only"
        )
    return Tap(name, value.dtype.name, 1, value.size // batch, 1)


def _tap(name: str, value: Array, axis: int, batch: int) -> Tap:
    axis = min(axis, value.ndim - 1) % value.ndim
    before = max(prod(value.shape[:axis]) // batch, 1)
    return Tap(name, value.dtype.name, before, value.shape[axis], prod(value.shape[axis + 1 :]))
