"""What the demo sends to the sidecar."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from ..detector.tensors import Array
from ..toolkit.attacks.base import Differentiable
from ..toolkit.attacks.descent import Planes
from ..toolkit.attacks.jsma import jsma
from ..toolkit.attacks.standard import deepfool, fgsm, pgd
from ..toolkit.attacks.unseen import eot
from ..toolkit.data.domain import Domain
from ..toolkit.progress import Progress
from .backdoor import TARGET, stamp

HELD_OUT = "EOT 0.2"
"""An attack of a kind that `fit` never runs."""

_ATTACKED_ROWS = 200


@dataclass(frozen=True)
class Traffic:
    name: str
    x: Array
    labels: Array
    predictions: Array


def make_traffic(
    network: Callable[[torch.Tensor], torch.Tensor], x: Array, y: Array, progress: Progress
) -> list[Traffic]:
    """The clean digits, then each attack's successes, then the trigger's."""

    def predict(rows: Array) -> Array:
        return network(torch.tensor(rows)).argmax(dim=1).numpy()

    def successes(name: str, rows: Array, labels: Array) -> Traffic:
        predictions = predict(rows)
        fooled = predictions != labels
        return Traffic(name, rows[fooled], labels[fooled], predictions[fooled])

    traffic = [Traffic("Clean", x, y, predict(x))]
    right = np.flatnonzero(traffic[0].predictions == y)
    sources, classes = x[right[:_ATTACKED_ROWS]], y[right[:_ATTACKED_ROWS]]
    model = Differentiable(network, Domain.of(x))
    methods = {
        HELD_OUT: eot(Planes(1), epsilon=0.2, steps=40),
        "FGSM 0.2": fgsm(epsilon=0.2),
        "PGD 0.2": pgd(epsilon=0.2, steps=40),
        "DeepFool": deepfool(),
        "JSMA": jsma(),
    }
    for done, (name, method) in enumerate(methods.items(), start=1):
        attacked = model.attack(method, sources, classes)
        traffic.append(successes(name, attacked, classes))
        progress("Attacking unseen digits", done, len(methods))
    others = right[y[right] != TARGET]
    return [*traffic, successes("Backdoor trigger", stamp(x[others]), y[others])]
