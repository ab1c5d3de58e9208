"""An ONNX graph as a torch function of a model's rows."""

from collections.abc import Callable, Mapping

import numpy as np
import onnx
import torch
from torch import Tensor

from ...detector.batch import Batch
from ...detector.errors import NoGradientsError
from ...detector.graph.editor import GraphEditor
from ...detector.graph.symbols import Symbol, append
from ...detector.probe.calls import feed_one
from ...detector.probe.model_spec import ModelSpec
from ...detector.probe.opinion import OPINION
from ...detector.tensors import Array
from .categories import CategoryLookup
from .device import HOST
from .interpreter import Interpreter

_OUTPUT = "nccr/differentiated"

Feed = Callable[[Tensor], Mapping[str, Tensor]]
"""Gives the tensors that were taken out of a graph, such as weights in training, for some rows."""


class TorchGraph:
    """Maps float32 rows to `output`, a [rows, width] symbol of a graph with the model's inputs."""

    def __init__(
        self,
        graph: onnx.ModelProto,
        weights: memoryview | None,
        output: Symbol,
        model_spec: ModelSpec,
        *,
        batched: bool,
        feed: Feed | None = None,
        opinion: Callable[..., Tensor] | None = None,
        device: torch.device = HOST,
    ) -> None:
        """`opinion` is the second opinion as a `TorchGraph`, if `output` reads it."""
        append(editor := GraphEditor(graph), {_OUTPUT: output})
        self._categories = CategoryLookup(editor, weights, model_spec)
        self._interpreter = Interpreter(editor.model, _OUTPUT, weights, device)
        self._model_spec, self._batched = model_spec, batched
        self._feed, self._opinion, self.device = feed, opinion, device

    def __call__(
        self,
        x: Tensor,
        others: Mapping[str, Array] | None = None,
        fed: Mapping[str, Tensor] | None = None,
    ) -> Tensor:
        """`others` are the model's other inputs. `fed` stands in for what the feed would give."""
        spec, batch = self._model_spec, Batch(x.detach().numpy(), others or {})
        fed = fed or (self._feed(x) if self._feed else {})
        opinion = self._opinion(x, others) if self._opinion else None

        def call(rows: Tensor, place: slice, feed: Mapping[str, Array]) -> Tensor:
            numbers = self._categories({each.name: feed[each.name] for each in spec.other_inputs})
            beside = {name: torch.tensor(value) for name, value in numbers.items()}
            if opinion is not None:
                beside[OPINION] = opinion[place].expand(len(rows), -1)
            axis = spec.input.axis
            return self._interpreter(
                rows[0] if axis is None else rows.movedim(0, axis), {**beside, **fed}
            )

        if self._batched:
            return call(x, slice(None), batch.feed(spec.inputs))
        rows = (row.expand(spec.batch, *row.shape) for row in x)
        return torch.cat(
            [
                call(r, slice(i, i + 1), feed_one(batch[i : i + 1], spec))[:1]
                for i, r in enumerate(rows)
            ]
        )

    def verify(self, sample: Batch, expected: Array, *, atol: float, rtol: float = 0) -> None:
        """Raise `NoGradientsError` unless its first columns are `expected`, and have a gradient.

        Three rows in four must match, since rounding may tip one over a step in the model.
        """
        x = torch.tensor(sample.x, dtype=torch.float32, requires_grad=True)
        with torch.no_grad():
            got = self(x, sample.others).numpy()[:, : expected.shape[1]]
        if np.isclose(got, expected, rtol, atol).all(axis=1).mean() < 0.75:
            raise NoGradientsError("the interpreter's outputs differ from onnxruntime's")
        try:
            torch.autograd.grad(self(x[:1], sample[:1].others).sum(), x)
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:
            raise NoGradientsError(f"no gradient reaches the model's input: {error}") from error
