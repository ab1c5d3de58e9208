"""Run a model on a row or two to learn its shapes, which exporters often leave out or misstate."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..batch import Batch
from ..errors import InputError
from ..graph.editor import GraphEditor
from ..graph.load import Model
from ..runtime.options import RuntimeOptions
from ..runtime.session import GraphError, Session
from ..tensors import FREE, Array, TensorSpec, fit_to

Values = dict[str, Array]
"""Tensors by name."""

_VERSION_ERROR = re.compile(
    "opset|IR version|domain_version|not find an implementation", re.IGNORECASE
)


class Trial:
    """A CPU session of a model that also outputs the inner tensors in `names`."""

    def __init__(self, model: Model, inputs: Sequence[TensorSpec], names: Sequence[str]) -> None:
        editor = GraphEditor(model.proto)
        editor.expose(names)
        self._inputs, self._names = inputs, list(dict.fromkeys(names))
        try:
            graph = editor.model.SerializeToString()
            self._session = Session(graph, RuntimeOptions("cpu"), model.weights, optimise=False)
        except GraphError as error:
            remedy = (
                "if its opset or IR version is too new, upgrade onnxruntime or export an older one"
                if _VERSION_ERROR.search(str(error))
                else "export it again, and try the file in onnxruntime alone"
            )
            raise InputError(f"onnxruntime cannot load the model; {remedy} ({error})") from error

    def run(self, row: Batch, copies: int) -> Values:
        """The named tensors, for a batch of `copies` of one row. Raises `GraphError`."""
        feed = row[np.zeros(copies, int)].feed(self._inputs)
        return dict(zip(self._names, self._session.run(feed, self._names), strict=True))

    def attempt(self, row: Batch, copies: int) -> Values | None:
        try:
            return self.run(row, copies)
        except GraphError:
            return None


def doubled(row: Batch, inputs: Sequence[TensorSpec], axes: Sequence[int]) -> Batch:
    """The row, twice as long on these axes. Other inputs of its length, such as masks, grow too."""
    shape = row.x.shape[1:]
    lengths = {shape[axis] for axis in axes}
    others = {}
    for spec in inputs[1:]:
        value = row.others[spec.name]
        sizes = zip(value.shape[1:], spec.row_shape, strict=True)
        wanted = tuple(2 * n if free == FREE and n in lengths else n for n, free in sizes)
        others[spec.name] = fit_to(value, wanted)
    longer = tuple(2 * size if axis in axes else size for axis, size in enumerate(shape))
    return Batch(fit_to(row.x, longer), others)


def with_free_axes(spec: TensorSpec, shape: Sequence[int], axes: Sequence[int]) -> TensorSpec:
    return replace(spec, row_shape=tuple(FREE if i in axes else n for i, n in enumerate(shape)))
