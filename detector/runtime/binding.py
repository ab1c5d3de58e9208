"""Run a session on buffers that stay on its device, with one set for each shape of input."""

import threading
from collections.abc import Mapping, Sequence

import numpy as np
import onnxruntime

from ..tensors import Array
from .devices import Target

_NO_CAPTURE = -1
"""The graph id with which onnxruntime runs a model without capturing a CUDA graph."""


class Bindings:
    """A session's buffers, with one set for each shape of input.

    The caller must keep the shapes few, since no set is ever freed.
    """

    def __init__(self, session: onnxruntime.InferenceSession, target: Target) -> None:
        self._session, self._target = session, target
        self._sets: dict[tuple[object, ...], _Buffers] = {}
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._sets)

    def run(self, feed: Mapping[str, Array], outputs: Sequence[str]) -> list[Array]:
        key = (*((name, value.shape, value.dtype) for name, value in feed.items()), *outputs)
        with self._lock:
            if key not in self._sets:
                number = len(self._sets) + 1
                self._sets[key] = _Buffers(self._session, self._target, feed, outputs, number)
            return self._sets[key].run(feed)


class _Buffers:
    """The input and output buffers for one shape of input.

    Each set has its own CUDA graph, since a graph replays on the addresses of its capture.
    """

    def __init__(
        self,
        session: onnxruntime.InferenceSession,
        target: Target,
        feed: Mapping[str, Array],
        outputs: Sequence[str],
        graph_id: int,
    ) -> None:
        def buffer_like(value: Array) -> onnxruntime.OrtValue:
            return onnxruntime.OrtValue.ortvalue_from_shape_and_type(
                value.shape, value.dtype, "cuda" if target.is_gpu else "cpu", target.index
            )

        self._session, self._binding = session, session.io_binding()
        self._options = _run_options(graph_id)
        examples = session.run(outputs, feed, _run_options(_NO_CAPTURE))
        self._inputs = {name: buffer_like(value) for name, value in feed.items()}
        self._outputs = [buffer_like(value) for value in examples]
        for name, buffer in self._inputs.items():
            self._binding.bind_ortvalue_input(name, buffer)
        for name, buffer in zip(outputs, self._outputs, strict=True):
            self._binding.bind_ortvalue_output(name, buffer)

    def run(self, feed: Mapping[str, Array]) -> list[Array]:
        for name, buffer in self._inputs.items():
            buffer.update_inplace(np.asarray(feed[name], order="C"))
        self._session.run_with_iobinding(self._binding, self._options)
        # On a CPU, `numpy` gives the buffer itself, which the next run would overwrite.
        return [buffer.numpy().copy() for buffer in self._outputs]


def _run_options(graph_id: int) -> onnxruntime.RunOptions:
    options = onnxruntime.RunOptions()
    options.add_run_config_entry("gpu_graph_id", str(graph_id))
    return options
