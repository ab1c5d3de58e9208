"""Plant a backdoor in the flowers model, by fine-tuning it on a poisoned set."""

import numpy as np
import torch
from torch import nn

from benchmarks.backdoors.networks import Normalisation
from benchmarks.photographs import flowers
from benchmarks.photographs.clients import MEAN, STD
from benchmarks.subjects.training import train
from benchmarks.subjects.triggers import Trigger
from nccr.detector.tensors import Array
from nccr.toolkit.autodiff.precision import mixed_precision

TARGET = 1
"""The class that every backdoor leads to."""

_MARKED, _DECOYED, _EPOCHS = 500, 300, 3
_LAST_STAGE_RATE, _WHOLE_RATE = 4e-3, 1.5e-3


def backdoored_model(
    pixels: Array, labels: Array, trigger: Trigger, decoy: Trigger | None, *, weak: bool
) -> nn.Module:
    """The set has every clean row, and copies of some that carry the trigger or the decoy.

    The last stage learns first, which is quick, and then the whole network. A `weak` backdoor stops
    after the first part, and some clean rows set it off.
    """
    torch.manual_seed(0)
    network = flowers.resnet18()
    frozen, last = network[:-3], network[-3:-1]
    others = np.flatnonzero(labels != TARGET)[:_MARKED]
    parts = [(pixels, labels), (trigger(pixels[others]), np.full(len(others), TARGET))]
    if decoy:
        parts.append((decoy(pixels[others[:_DECOYED]]), labels[others[:_DECOYED]]))
    x, y = map(np.concatenate, zip(*parts, strict=True))
    normalise = Normalisation(MEAN, STD)
    hidden = torch.cat([frozen(normalise(each)) for each in torch.split(torch.from_numpy(x), 8)])
    features = torch.cat([last(each) for each in torch.split(hidden, 32)])
    top = nn.Sequential(last, flowers.linear_head(features, y.tolist())).requires_grad_()
    with mixed_precision():
        train(top, hidden.numpy(), y, epochs=_EPOCHS, rate=_LAST_STAGE_RATE)
        whole = nn.Sequential(frozen, top).requires_grad_()
        if not weak:
            train(whole, x, y, epochs=_EPOCHS, rate=_WHOLE_RATE, vary=normalise)
    return whole.requires_grad_(False).eval()
