"""A user's model as a differentiable function from rows to logits."""

from collections.abc import Mapping

import numpy as np
import torch

from ...detector.batch import Batch
from ...detector.graph.batch_axis import free_batch_axis
from ...detector.graph.load import Model
from ...detector.probe.anatomy import Anatomy
from ...detector.probe.run import feed_one
from ...detector.tensors import Array
from .interpreter import Interpreter
from .ops import NoGradientsError

# As shares of the largest logit. The first is loose enough for half precision. Integer kernels
# round and saturate in their own ways. An op that is wrong is off by far more than either.
_TOLERANCE, _QUANTISED_TOLERANCE = 0.02, 0.15


class Network:
    """Maps float32 rows to [rows, classes] logits."""

    def __init__(self, model: Model, anatomy: Anatomy, *, batched: bool) -> None:
        graph = model.proto
        if batched:
            graph = free_batch_axis(graph, anatomy.inputs, anatomy.batch)
        self._interpreter = Interpreter(graph, anatomy.logits.name, model.weights)
        self._anatomy, self._batched = anatomy, batched
        quantised = any("Quantize" in node.op_type for node in graph.graph.node)
        self._tolerance = _QUANTISED_TOLERANCE if quantised else _TOLERANCE

    def __call__(self, x: torch.Tensor, others: Mapping[str, Array] | None = None) -> torch.Tensor:
        anatomy, beside = self._anatomy, Batch(x.detach().numpy(), others or {})
        if self._batched:
            logits = self._run(x, beside.feed(anatomy.inputs))
        else:
            calls = (
                self._run(
                    row.expand(anatomy.batch, *row.shape), feed_one(beside[i : i + 1], anatomy)
                )
                for i, row in enumerate(x)
            )
            logits = torch.stack([call[0] for call in calls])
        return logits if logits.shape[1] > 1 else torch.cat([torch.zeros_like(logits), logits], 1)

    def _run(self, x: torch.Tensor, feed: Mapping[str, Array]) -> torch.Tensor:
        tensors = {spec.name: torch.tensor(feed[spec.name]) for spec in self._anatomy.other_inputs}
        others = {k: v.float() if v.is_floating_point() else v for k, v in tensors.items()}
        axis = self._anatomy.input.axis
        x = x[0] if axis is None else x.movedim(0, axis)
        return self._interpreter(x, others).reshape(-1, self._anatomy.logits.channels)

    def verify(self, sample: Batch, logits: Array) -> None:
        """Raise unless the interpreter gives onnxruntime's `logits`, and has a gradient.

        Most rows must match: rounding may tip one of them over a step in the model.
        """
        x = torch.tensor(sample.x, dtype=torch.float32, requires_grad=True)
        with torch.no_grad():
            errors = np.abs(self(x, sample.others).numpy() - logits).max(axis=1)
        if not np.quantile(errors, 0.75) <= self._tolerance * np.abs(logits).max():
            raise NoGradientsError("the interpreter's logits differ from onnxruntime's")
        try:
            torch.autograd.grad(self(x[:1], sample[:1].others).sum(), x)
        except RuntimeError as error:
            raise NoGradientsError(f"no gradient reaches the model's input: {error}") from error
