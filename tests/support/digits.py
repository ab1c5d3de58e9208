"""A small trained CNN on the 8-pixel digits that scikit-learn ships (Alpaydin and Kaynak)."""

from functools import cache

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import nn

from nccr.demo.network import to_onnx

MODEL_ROWS, FIT_ROWS = slice(0, 500), slice(500, 1400)
UNSEEN_ROWS = slice(1400, None)


@cache
def digits():
    data = load_digits()
    order = np.random.default_rng(0).permutation(len(data.target))
    return (data.images[order, None] / 16).astype(np.float32), data.target[order]


@cache
def network():
    return trained_on(*(array[MODEL_ROWS] for array in digits()))


def trained_on(x, y):
    x, y = torch.tensor(x), torch.tensor(y)
    torch.manual_seed(0)
    layers = nn.Sequential(
        *(nn.Conv2d(1, 8, 3), nn.ReLU(), nn.Conv2d(8, 8, 3), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(128, 24), nn.ReLU(), nn.Linear(24, 10)),
    )
    optimiser = torch.optim.Adam(layers.parameters(), 5e-3)
    for _ in range(400):
        rows = torch.randint(len(x), (64,))
        optimiser.zero_grad()
        nn.functional.cross_entropy(layers(x[rows]), y[rows]).backward()
        optimiser.step()
    return layers.requires_grad_(False)


def digits_model():
    return to_onnx(network(), side=8)


def plain_pgd(model, x, y, budget, steps=20):
    """Written apart from the project's attacks, so that tests do not grade them by themselves."""
    start, labels = torch.tensor(x), torch.tensor(y)
    moved = start.clone()
    for _ in range(steps):
        moved.requires_grad_()
        (slope,) = torch.autograd.grad(nn.functional.cross_entropy(model(moved), labels), moved)
        moved = moved.detach() + 2.5 * budget / steps * slope.sign()
        moved = moved.clamp(start - budget, start + budget).clamp(0, 1)
    return (moved * 255).round().numpy() / np.float32(255)
