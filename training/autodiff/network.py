"""A user's model as a differentiable function from rows to logits."""

import onnx
import torch

from ...detector.graph.batch_axis import free_batch_axis
from ...detector.probe.anatomy import Anatomy
from ...detector.probe.verify import agree
from ...detector.tensors import Array
from .interpreter import Interpreter
from .ops import NoGradientsError

# Loose enough for half precision and int8 kernels. An op that is wrong is off by far more.
_TOLERANCE = 0.02


class Network:
    """Maps float32 rows to [rows, classes] logits."""

    def __init__(self, model: onnx.ModelProto, anatomy: Anatomy, *, batched: bool) -> None:
        graph = free_batch_axis(model, anatomy.batch) if batched else model
        self._interpreter = Interpreter(graph, anatomy.logits.name)
        self._batch = None if batched else anatomy.batch
        self._width = anatomy.logits.channels

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        if self._batch is None:
            logits = self._run(x)
        else:
            logits = torch.stack([self._run(row.expand(self._batch, *row.shape))[0] for row in x])
        return logits if self._width > 1 else torch.cat([torch.zeros_like(logits), logits], dim=1)

    def _run(self, x: torch.Tensor) -> torch.Tensor:
        return self._interpreter(x).reshape(-1, self._width)

    def verify(self, sample: Array, logits: Array) -> None:
        """Raise unless the interpreter gives onnxruntime's `logits`, and has a gradient."""
        x = torch.tensor(sample, dtype=torch.float32, requires_grad=True)
        got = self(x)
        if not agree(got.detach().numpy(), logits, _TOLERANCE):
            raise NoGradientsError("the interpreter's logits differ from onnxruntime's")
        try:
            torch.autograd.grad(got.sum(), x)
        except RuntimeError as error:
            raise NoGradientsError(f"no gradient reaches the model's input: {error}") from error
