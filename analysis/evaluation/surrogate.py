"""The network on which a transferred attack is made."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...detector.errors import InputError
from ...detector.graph.inputs import read_inputs
from ...detector.graph.load import load_model
from ...toolkit.classifier import Classifier
from .evaluation_set import EvaluationSet

if TYPE_CHECKING:
    from ...toolkit.attacks.base import Network

_WEIGHT_NOISE = 0.15
"""As a share of each weight."""


def open_surrogate(path: Path, guarded: Classifier) -> Classifier:
    spec, sample = guarded.model_spec, guarded.sample
    try:
        model = load_model(path)
        inputs, _ = read_inputs(model.proto)
        if len(inputs) > 1:
            raise InputError(f"it has {len(inputs)} inputs, and may have only one")
        inputs[0].validate(inputs[0].from_rows(sample.x[:1]))
        found = Classifier.analyse(model, sample, guarded.runtime)
        if found.model_spec.classes != spec.classes:
            raise InputError(f"it has {found.model_spec.classes} classes, and not {spec.classes}")
    except InputError as error:
        raise InputError(
            "--surrogate must be an ONNX model that takes the rows of the bundle's model, and has "
            f"its classes: {error}"
        ) from error
    if np.allclose(found.logits(sample), guarded.logits(sample), rtol=1e-3):
        raise InputError(
            f"--surrogate {path} answers as the bundle's own model does, so nothing would be "
            "transferred; give a model that was trained apart from it"
        )
    return found


def surrogate_network(eval_set: EvaluationSet, given: Classifier | None) -> "Network":
    """Raises `InputError` or `NoGradientsError` if there can be none."""
    import torch

    from ...toolkit.attacks.base import seeded
    from ...toolkit.retraining.tunable import TunableModel

    if eval_set.classifier.sample.others:
        raise InputError("the model has several inputs")
    if given:
        return given.differentiable(eval_set.domain)
    model = TunableModel(eval_set.classifier, eval_set.domain)
    with seeded(eval_set.rng):
        gains = {k: 1 + _WEIGHT_NOISE * torch.randn(w.shape) for k, w in model.start.items()}
    return model.with_weights({k: w * gains[k].to(w.device) for k, w in model.start.items()})
