"""DeepHunter (Xie et al., 2019): change pictures at random, and breed from those that raise KMNC.

A mutant and its ancestors get at most one affine change between them. The other changes are clipped
to stay near the mutant's reference, which is its seed with that affine change applied.
"""

from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from .target import FuzzTarget, by_row

_LARGEST_CHANGE = 0.2
_PATIENCE, _LEAST_CHANCE = 20, 0.05
"""A parent's chance of being drawn falls to `_LEAST_CHANCE` over `_PATIENCE` uses."""
_QUEUE_PER_SEED = 16


def deephunter(target: FuzzTarget) -> None:
    count = len(target.seeds)
    room = count * _QUEUE_PER_SEED
    owners = torch.arange(room) % count
    queue, references = (target.as_pictures(target.seeds)[owners] for _ in range(2))
    moved, uses, added = torch.zeros(room, dtype=torch.bool), torch.zeros(room), 0
    while target.passes_left:
        chances = (1 - uses[: min(count + added, room)] / _PATIENCE).clamp(min=_LEAST_CHANCE)
        parents = torch.multinomial(chances, count, replacement=True)
        uses += torch.bincount(parents, minlength=room)
        x, reference = queue[parents], references[parents]
        moves = (torch.rand(count) < 0.5) & ~moved[parents] & bool(target.pictures)
        grid = functional.affine_grid(affine_changes(count), [*x.shape], align_corners=False)
        warp = partial(
            functional.grid_sample, grid=grid, padding_mode="border", align_corners=False
        )
        x = torch.where(by_row(moves, x), warp(x), value_changes(x))
        reference = torch.where(by_row(moves, x), warp(reference), reference)
        x = x.clamp(reference - _LARGEST_CHANGE, reference + _LARGEST_CHANGE).clamp(0, 1)
        with torch.no_grad():
            kept = target.run(target.as_rows(x), owners[parents]).raised_kmnc
        # Once the queue is full, the oldest mutants make way. Seeds never do.
        slots = count + (added + torch.arange(int(kept.sum()))) % (room - count)
        owners[slots], moved[slots] = owners[parents][kept], (moved[parents] | moves)[kept]
        queue[slots], references[slots], uses[slots] = x[kept], reference[kept], 0
        added += len(slots)


def value_changes(x: Tensor) -> Tensor:
    """One of contrast, brightness, blur and noise for each row."""
    size = by_row(2 * torch.rand(len(x)) - 1, x)
    blurred = functional.avg_pool2d(functional.pad(x, (1, 1, 1, 1), "replicate"), 3, 1)
    changes = [
        x * (1 + 0.4 * size),
        x + 0.15 * size,
        x + size.abs() * (blurred - x),
        x + 0.08 * size * torch.randn_like(x),
    ]
    return torch.stack(changes)[torch.randint(len(changes), (len(x),)), torch.arange(len(x))]


def affine_changes(count: int) -> Tensor:
    """[count, 2, 3]: one of a shift by 10%, a scaling by 20%, a shear by 0.3 and a turn by 20°."""
    kinds, (size, other) = torch.randint(4, (count,)), 2 * torch.rand(2, count) - 1
    shift, scale, shear, turn = (size * (kinds == kind) for kind in range(4))
    cos, sin = (0.35 * turn).cos() * (1 + 0.2 * scale), (0.35 * turn).sin()
    entries = [cos, 0.3 * shear - sin, 0.2 * shift, sin, cos, 0.2 * other * (kinds == 0)]
    return torch.stack(entries, dim=1).reshape(count, 2, 3)
