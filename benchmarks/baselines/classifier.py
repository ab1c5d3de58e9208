"""Run the guarded model on one thread, a few rows at a time."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from scipy.special import logsumexp

from nccr.detector.tensors import Array

_CHUNK = 32


class OnnxNetwork:
    def __init__(self, model: Path | onnx.ModelProto) -> None:
        proto = onnx.load(model) if isinstance(model, Path) else model
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        # Each of the thirty mutants would otherwise hold on to its peak memory.
        options.enable_cpu_mem_arena = False
        self._session = onnxruntime.InferenceSession(
            proto.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
        self._input = self._session.get_inputs()[0].name

    @classmethod
    def tapped(cls, path: Path) -> "OnnxNetwork":
        """One whose `layers` has every ReLU's output before the logits."""
        proto = onnx.load(path)
        hidden = [node.output[0] for node in proto.graph.node if node.op_type == "Relu"]
        if not hidden:
            raise ValueError(f"the baselines read a model's Relu nodes, but {path} has none")
        names = [*hidden, proto.graph.output[0].name]
        del proto.graph.output[:]
        proto.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
        return cls(proto)

    def layers(self, chunk: Array) -> list[Array]:
        """Earliest first, from one call of the model."""
        outputs: list[Array] = self._session.run(None, {self._input: chunk.astype(np.float32)})
        return outputs

    def pooled(self, x: Array, pool: Callable[[Array], Array]) -> list[Array]:
        """`layers` for any number of rows, each shrunk by `pool` as it comes."""
        parts = [[pool(layer) for layer in self.layers(chunk)] for chunk in chunks(x)]
        return [np.concatenate(layer) for layer in zip(*parts, strict=True)]

    def logits(self, x: Array) -> Array:
        """In float64, so that a softmax of them saturates later."""
        return in_chunks(lambda chunk: self.layers(chunk)[-1], x).astype(np.float64)


def chunks(x: Array) -> list[Array]:
    return [x[start : start + _CHUNK] for start in range(0, len(x), _CHUNK)]


def in_chunks(function: Callable[[Array], Array], x: Array) -> Array:
    return np.concatenate([function(chunk) for chunk in chunks(x)])


def channel_means(layer: Array) -> Array:
    """[n, channels, ...] to [n, channels]."""
    means: Array = layer.reshape(*layer.shape[:2], -1).mean(axis=2)
    return means


def split(logits: Array, labels: Array) -> tuple[Array, Array]:
    """Each row's logit for its label [n], and its logits with that one at minus infinity."""
    own = np.arange(logits.shape[1]) == labels[:, None]
    return logits[own], np.where(own, -np.inf, logits)


def log_odds(logits: Array, labels: Array) -> Array:
    """log(p / (1 - p)) for each row's label."""
    own, others = split(logits, labels)
    odds: Array = own - logsumexp(others, axis=1)
    return odds
