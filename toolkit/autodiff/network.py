"""A user's model as a differentiable function from rows to logits."""

from collections.abc import Iterator, Mapping

import numpy as np
import torch

from ...detector.batch import Batch
from ...detector.graph.batch_axis import free_batch_axis
from ...detector.graph.load import Model
from ...detector.probe.model_spec import ModelSpec
from ...detector.probe.run import feed_one
from ...detector.tensors import Array
from .device import HOST
from .interpreter import Interpreter
from .ops import NoGradientsError

# As shares of the largest logit. The first is loose enough for half precision. Integer kernels
# round and saturate in their own ways. An op that is wrong is off by far more than either.
_TOLERANCE, _QUANTISED_TOLERANCE = 0.02, 0.15


class Network:
    """Maps float32 rows to [rows, classes] logits."""

    def __init__(
        self, model: Model, model_spec: ModelSpec, *, batched: bool, device: torch.device = HOST
    ) -> None:
        graph = model.proto
        if batched:
            graph = free_batch_axis(graph, model_spec.inputs, model_spec.batch)
        self._interpreter = Interpreter(graph, model_spec.logits.name, model.weights, device)
        self._model_spec, self._batched = model_spec, batched
        quantised = any("Quantize" in node.op_type for node in graph.graph.node)
        self._tolerance = _QUANTISED_TOLERANCE if quantised else _TOLERANCE

    def __call__(self, x: torch.Tensor, others: Mapping[str, Array] | None = None) -> torch.Tensor:
        width = self._model_spec.logits.channels
        parts = [
            self._interpreter(rows, beside).reshape(-1, width)[:count]
            for rows, beside, count in calls(
                x, others or {}, self._model_spec, batched=self._batched
            )
        ]
        return two_or_more(torch.cat(parts))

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
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:
            raise NoGradientsError(f"no gradient reaches the model's input: {error}") from error


def calls(
    x: torch.Tensor, others: Mapping[str, Array], model_spec: ModelSpec, *, batched: bool
) -> Iterator[tuple[torch.Tensor, dict[str, torch.Tensor], int]]:
    """For each call of the graph, its first input, its others, and how many of its rows count."""
    beside, axis = Batch(x.detach().numpy(), others), model_spec.input.axis
    parts = (
        [(x, beside.feed(model_spec.inputs))]
        if batched
        else [
            (row.expand(model_spec.batch, *row.shape), feed_one(beside[i : i + 1], model_spec))
            for i, row in enumerate(x)
        ]
    )
    for rows, feed in parts:
        tensors = {spec.name: torch.tensor(feed[spec.name]) for spec in model_spec.other_inputs}
        floats = {k: v.float() if v.is_floating_point() else v for k, v in tensors.items()}
        yield rows[0] if axis is None else rows.movedim(0, axis), floats, len(x) if batched else 1


def two_or_more(logits: torch.Tensor) -> torch.Tensor:
    """One score decides between two classes."""
    return logits if logits.shape[-1] > 1 else torch.cat([torch.zeros_like(logits), logits], -1)
