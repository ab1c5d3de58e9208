"""Train one network of the zoo, on a GPU if there is one."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.backdoors.datasets import LabelledRows
from nccr.detector.tensors import Array
from nccr.toolkit.autodiff.precision import has_bfloat16

_PGD_STEPS = 2


@dataclass(frozen=True)
class Hyperparameters:
    """The settings of one training run."""

    steps: int
    batch: int
    learning_rate: float
    epsilon: float
    """The L-infinity radius of adversarial training, where that is asked for."""
    flips: bool = False
    """Whether a mirrored picture keeps its class."""


def train(
    network: nn.Module,
    rows: LabelledRows,
    weights: Array,
    settings: Hyperparameters,
    *,
    adversarial: bool,
) -> nn.Module:
    """Each batch draws its rows in proportion to `weights`. The network ends on the CPU."""
    on_gpu, pictures = torch.cuda.is_available(), rows.x.ndim == 4
    device, halved = torch.device("cuda" if on_gpu else "cpu"), on_gpu or has_bfloat16()
    x, y = (torch.as_tensor(array, device=device) for array in rows)
    draws = torch.multinomial(torch.tensor(weights), settings.steps * settings.batch, True)
    batches = draws.view(settings.steps, -1).to(device)
    network.to(device).train().requires_grad_()
    if pictures:
        network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    # A CUDA graph reads fixed addresses, so these two are changed in place.
    chosen, rate = batches[0].clone(), torch.zeros((), device=device)
    optimiser = torch.optim.AdamW(
        network.parameters(), rate, weight_decay=0.05, fused=True, capturable=on_gpu
    )

    def loss_of(batch: Tensor) -> Tensor:
        # The spectra of quiet clips need float32.
        with torch.autocast(device.type, torch.bfloat16, halved and pictures, cache_enabled=False):
            return functional.cross_entropy(network(batch), y[chosen])

    def step() -> None:
        batch = _vary_pictures(x[chosen], settings.flips) if pictures else _vary_clips(x[chosen])
        if adversarial:
            batch = _pgd(loss_of, batch, settings.epsilon, low=0 if pictures else -1)
        optimiser.zero_grad()
        torch.autograd.backward(loss_of(batch))
        optimiser.step()

    run_step = _as_cuda_graph(step) if on_gpu else step
    shares = np.interp(np.linspace(0, 1, settings.steps), [0, 0.15, 1], [0.02, 1, 0])
    for indices, share in zip(batches, shares, strict=True):
        chosen.copy_(indices)
        rate.fill_(share * settings.learning_rate)
        run_step()
    return network.cpu().eval()


def _as_cuda_graph(step: Callable[[], None]) -> Callable[[], None]:
    """Launching a small network's kernels one by one takes longer than running them."""
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):  # type: ignore[no-untyped-call]
        for _ in range(2):  # The libraries and the optimiser must allocate before the capture.
            step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return graph.replay


def _pgd(loss_of: Callable[[Tensor], Tensor], x: Tensor, epsilon: float, low: float) -> Tensor:
    moved = x + torch.empty_like(x).uniform_(-epsilon, epsilon)
    for _ in range(_PGD_STEPS):
        (gradient,) = torch.autograd.grad(loss_of(moved.requires_grad_()), moved)
        moved = moved.detach() + 0.75 * epsilon * gradient.sign()
        moved = moved.clamp(x - epsilon, x + epsilon).clamp(low, 1)
    return moved


def _vary_pictures(x: Tensor, flips: bool) -> Tensor:
    """Shift three in four square pictures by up to an eighth of their side, and mirror half."""
    count, side = len(x), x.shape[-1]
    with x.device:
        shifts = torch.randint(-(side // 8), side // 8 + 1, (2, count, 1))
        shifts = shifts * (torch.rand(count, 1) < 0.75)
        down, across = (torch.arange(side) + shifts).clamp(0, side - 1)
        if flips:
            across = torch.where(torch.rand(count, 1) < 0.5, across.flip(1), across)
        varied = x[torch.arange(count)[:, None, None], :, down[:, :, None], across[:, None, :]]
    return varied.permute(0, 3, 1, 2)


def _vary_clips(x: Tensor) -> Tensor:
    """Rotate each clip in time, change its loudness, and add faint noise to half of them."""
    count, length = x.shape
    with x.device:
        times = torch.arange(length) + torch.randint(-length // 5, length // 5, (count, 1))
        gain = 0.5 + torch.rand(count, 1) / 2
        noise = 1e-4 * (4.6 * torch.rand(count, 1)).exp() * (torch.rand(count, 1) < 0.5)
    return x.gather(1, times % length) * gain + noise * torch.randn_like(x)
