"""Run a graph that takes the model's inputs on any number of rows."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..batch import Batch
from ..graph.noisy_copies import NOISE, as_inputs
from ..runtime.options import RuntimeOptions
from ..runtime.session import Session
from ..tensors import FREE, Array, TensorSpec, fit_to
from .model_spec import ModelSpec

# Input values in one call. A CPU is fastest while a call's activations fit its cache. A GPU needs
# more to keep it busy.
_CPU_VALUES, _GPU_VALUES = 2**15, 2**22
_MOST_ROWS = 64


def has_fixed_shapes(model_spec: ModelSpec) -> bool:
    """Whether the number of rows decides every tensor's size in bytes."""
    specs = (*model_spec.inputs, *model_spec.outputs)
    return all(FREE not in s.row_shape and np.dtype(s.dtype).kind in "biuf" for s in specs)


def open_session(
    graph: bytes, weights: memoryview | None, model_spec: ModelSpec, runtime: RuntimeOptions
) -> Session:
    """A session for the model, or for a graph that was made from it."""
    half = any(tap.dtype == "float16" for tap in model_spec.taps)
    fixed = has_fixed_shapes(model_spec)
    return Session(graph, runtime, weights, fixed_shapes=fixed, half_precision=half)


def feed_one(row: Batch, model_spec: ModelSpec) -> dict[str, Array]:
    """One row, repeated to fill the batch that the untouched model expects."""
    rows = row if model_spec.batch == 1 else row[np.zeros(model_spec.batch, int)]
    return rows.feed(model_spec.inputs)


class GraphRunner:
    """A loaded graph, which cuts a batch into calls of a good size and joins their outputs.

    Unless it is `batched`, it makes one call for each row. `noise` is for a probe that is fed it.
    `extra_inputs` are those that the graph has besides the model's. They come with the batch.
    """

    def __init__(
        self,
        graph: bytes,
        weights: memoryview | None,
        model_spec: ModelSpec,
        runtime: RuntimeOptions,
        *,
        batched: bool,
        noise: Array | None = None,
        extra_inputs: Sequence[str] = (),
    ) -> None:
        self.session = open_session(graph, weights, model_spec, runtime)
        self.batched = batched
        self._model_spec, self._noise, self._extra_inputs = model_spec, noise, extra_inputs

    def run(self, batch: Batch, names: Sequence[str]) -> list[Array]:
        """The named outputs. They come with their rows first, wherever the model puts them."""
        rows = len(batch)
        if rows == 1 or rows <= (step := self._most_rows(batch)):
            return self._call(batch, names)
        parts = [self._call(batch[start : start + step], names) for start in range(0, rows, step)]
        return [np.concatenate(values) for values in zip(*parts, strict=True)]

    def warm(self, row: Batch, names: Sequence[str]) -> None:
        """Run each size of call once, so that the first request of that size is not slow.

        The largest is first, so that a device that is too small is found at once. The smallest
        is next, since TensorRT builds anew for each size outside the range that it has seen.
        """
        most = self._most_rows(row) if self.session.keeps_buffers else 1
        for size in [most, *(2**power for power in range((most - 1).bit_length()))]:
            self.run(row[np.zeros(size, int)], names)

    def _most_rows(self, batch: Batch) -> int:
        if not self.batched:
            return 1
        values = _GPU_VALUES if self.session.target.is_gpu else _CPU_VALUES
        return max(min(values * len(batch) // batch.x.size, _MOST_ROWS), 1)

    def _call(self, batch: Batch, names: Sequence[str]) -> list[Array]:
        rows, model_spec = len(batch), self._model_spec
        if rows > 1 and self.session.keeps_buffers:
            # Each size has buffers of its own, so sizes are rounded up to a power of two.
            size = min(1 << (rows - 1).bit_length(), self._most_rows(batch))
            batch = batch[np.minimum(np.arange(size), rows - 1)] if size > rows else batch
        feed = batch.feed(model_spec.inputs) if self.batched else feed_one(batch, model_spec)
        for name in self._extra_inputs:
            feed[name] = batch.others[name].repeat(1 if self.batched else model_spec.batch, axis=0)
        if self._noise is not None:
            feed[NOISE] = as_inputs(model_spec.input, fit_to(self._noise, batch.x.shape[1:]))
        values = self.session.run(feed, names)
        if moved := self._rows_elsewhere:
            pairs = zip(names, values, strict=True)
            values = [moved[name].to_rows(v) if name in moved else v for name, v in pairs]
        return [value[:rows] for value in values]

    @cached_property
    def _rows_elsewhere(self) -> dict[str, TensorSpec]:
        return {spec.name: spec for spec in self._model_spec.outputs if spec.axis != 0}
