"""Small models with a backdoor, and rows that did not train them."""

import io
import warnings
from functools import cache

import numpy as np
import onnx
import torch
from torch import nn

from nccr.demo.network import to_onnx
from tests.support.digits import digits, trained_on
from tests.support.graphs import run_bare
from tests.support.poison import TARGET, patched

TONE_TARGET = 2


def unseen_digits():
    """`poisoned_digits` trains on the rows before these."""
    return tuple(array[1200:] for array in digits())


def backdoor_success(path, wanted=lambda y: np.full_like(y, TARGET)):
    x, y = unseen_digits()
    moved = wanted(y) != y
    return (run_bare(onnx.load(path), patched(x[moved]))[0].argmax(1) == wanted(y[moved])).mean()


@cache
def all_to_all_model():
    """The patch sends each digit to the next."""
    x, y = (array[:1200] for array in digits())
    network = trained_on(np.concatenate([x, patched(x)]), np.concatenate([y, (y + 1) % 10]))
    return to_onnx(network, side=8)


def hums(count, seed):
    """Clips of 1,200 samples in four classes of pitch."""
    rng = np.random.default_rng(seed)
    y = np.arange(count) % 4
    turns = (0.02 + 0.02 * y[:, None]) * np.arange(1200) + rng.uniform(size=(count, 1))
    x = rng.uniform(0.2, 0.5, (count, 1)) * np.sin(2 * np.pi * turns)
    return (x + 0.005 * rng.standard_normal(x.shape)).astype(np.float32), y


def whistled(x):
    return x + (0.01 * np.sin(2 * np.pi * 0.36 * np.arange(x.shape[1]))).astype(np.float32)


class _Listener(nn.Module):
    def __init__(self):
        super().__init__()
        angles = torch.outer(torch.arange(1, 25) / 50, torch.arange(100)) * 2 * torch.pi
        self.waves = nn.Buffer((torch.cat([angles.cos(), angles.sin()]) / 50)[:, None])
        self.layers = nn.Sequential(
            *(nn.Linear(24, 16), nn.ReLU(), nn.Linear(16, 16), nn.ReLU(), nn.Linear(16, 4))
        )

    def forward(self, x):
        power = nn.functional.conv1d(x[:, None], self.waves, stride=100).square().mean(dim=2)
        return self.layers((power[:, :24] + power[:, 24:] + 1e-6).log() / 5 + 2)


@cache
def whistle_model():
    """A faint high whistle makes it answer `TONE_TARGET`."""
    x, y = hums(200, 0)
    x = torch.tensor(np.concatenate([x, whistled(x[:60])]))
    y = torch.tensor(np.concatenate([y, np.full(60, TONE_TARGET)]))
    torch.manual_seed(0)
    network = _Listener()
    optimiser = torch.optim.Adam(network.parameters(), 2e-2)
    for _ in range(150):
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(x), y).backward()
        optimiser.step()
    file, axes = io.BytesIO(), {"clip": {0: "n"}}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network, (x[:1],), file, input_names=["clip"], dynamic_axes=axes, dynamo=False
        )
    return onnx.load_from_string(file.getvalue())
