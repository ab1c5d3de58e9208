"""The examined model in torch, as the searches call it."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from ....detector.errors import NoGradientsError
from ....detector.tensors import Array
from ....toolkit.attacks.base import Differentiable
from ....toolkit.autodiff.precision import has_bfloat16, mixed_precision
from ..examined import ExaminedModel

_ROUNDING = 0.1
"""How far bfloat16 may move a logit on average, as a share of the usual margin."""


class SearchedNetwork:
    """Maps unit-space rows to logits, in units of the model's usual margin."""

    def __init__(self, model: ExaminedModel, view: Differentiable) -> None:
        self._model, self._view = model, view
        # The spectra of quiet clips need float32.
        self._halved = model.view.is_picture and has_bfloat16()
        self._halved = self._halved and self._rounding() < _ROUNDING

    def __call__(
        self, unit: Tensor, places: Array, fed: Mapping[str, Tensor] | None = None
    ) -> Tensor:
        """`places` says which of the model's rows give any other inputs."""
        others = {name: values[places] for name, values in self._model.rows.others.items()}
        with mixed_precision(self._halved):
            logits = self._view.unrounded(unit, others=others, fed=fed)
        return logits.float() / self._model.usual_margin

    def _rounding(self) -> float:
        model, places = self._model, np.arange(4)
        unit = torch.tensor(model.unit(places), requires_grad=True)
        try:
            with torch.enable_grad():
                logits = self(unit, places)
                torch.autograd.grad(logits.sum(), unit)
        except (NoGradientsError, RuntimeError):  # Some ops take no bfloat16.
            return np.inf
        expected = model.logits[places] / model.usual_margin
        return float(np.abs(logits.detach().numpy() - expected).mean())


def lead(logits: Tensor, classes: Tensor) -> Tensor:
    """[rows]: how far the logit of each row's class is above the highest of the others."""
    own = classes[:, None]
    return logits.gather(1, own)[:, 0] - logits.scatter(1, own, -torch.inf).amax(dim=1)
