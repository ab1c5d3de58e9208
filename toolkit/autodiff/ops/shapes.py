"""Ops that make, move or pick values."""

from collections.abc import Sequence
from math import ceil, prod

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from .dtypes import to_tensor
from .registry import Node, op


@op("Constant")
def constant(node: Node) -> Tensor:
    ((kind, value),) = node.attributes.items()
    return to_tensor(value) if kind == "value" else torch.tensor(value)


@op("ConstantOfShape")
def constant_of_shape(node: Node, shape: Tensor) -> Tensor:
    value = to_tensor(node.get("value")) if "value" in node.attributes else torch.zeros(1)
    return value.to(shape.device).reshape(()).expand(shape.tolist())


@op("Range")
def number_range(node: Node, start: Tensor, limit: Tensor, delta: Tensor) -> Tensor:
    return torch.arange(start.item(), limit.item(), delta.item(), dtype=start.dtype)


@op("Shape")
def shape_of(node: Node, x: Tensor) -> Tensor:
    return torch.tensor(x.shape[node.get("start", 0) : node.get("end")], dtype=torch.int64)


@op("Size")
def size_of(node: Node, x: Tensor) -> Tensor:
    return torch.tensor(x.numel())


@op("Reshape")
def reshape(node: Node, x: Tensor, shape: Tensor) -> Tensor:
    copy_zeros = not node.get("allowzero")
    return x.reshape(
        [x.shape[i] if size == 0 and copy_zeros else size for i, size in enumerate(shape.tolist())]
    )


@op("Flatten")
def flatten(node: Node, x: Tensor) -> Tensor:
    return x.reshape(prod(x.shape[: node.get("axis", 1)]), -1)


@op("Squeeze")
def squeeze(node: Node, x: Tensor, axes: Tensor | None = None) -> Tensor:
    chosen = node.integers("axes", axes)
    return x.squeeze(chosen) if chosen else x.squeeze()


@op("Unsqueeze")
def unsqueeze(node: Node, x: Tensor, axes: Tensor | None = None) -> Tensor:
    chosen = node.integers("axes", axes)
    for axis in sorted(axis % (x.ndim + len(chosen)) for axis in chosen):
        x = x.unsqueeze(axis)
    return x


@op("Transpose")
def transpose(node: Node, x: Tensor) -> Tensor:
    return x.permute(node.get("perm", list(reversed(range(x.ndim)))))


@op("Expand")
def expand(node: Node, x: Tensor, shape: Tensor) -> Tensor:
    return x.expand(np.broadcast_shapes(x.shape, shape.tolist()))


@op("Tile")
def tile(node: Node, x: Tensor, repeats: Tensor) -> Tensor:
    return x.repeat(repeats.tolist())


@op("Concat")
def concat(node: Node, *parts: Tensor) -> Tensor:
    return torch.cat(parts, dim=node.get("axis"))


@op("Split")
def split(node: Node, x: Tensor, sizes: Tensor | None = None) -> Sequence[Tensor]:
    axis = node.get("axis", 0)
    return torch.split(x, node.integers("split", sizes) or ceil(x.shape[axis] / node.outputs), axis)


@op("Slice")
def take_slice(
    node: Node,
    x: Tensor,
    starts: Tensor | None = None,
    ends: Tensor | None = None,
    axes: Tensor | None = None,
    steps: Tensor | None = None,
) -> Tensor:
    firsts = node.integers("starts", starts)
    for start, end, axis, step in zip(
        firsts,
        node.integers("ends", ends),
        node.integers("axes", axes) or range(len(firsts)),
        node.integers("steps", steps) or [1] * len(firsts),
        strict=True,
    ):
        picked = range(x.shape[axis])[max(start, -x.shape[axis]) : end : step]
        if step > 0:
            x = x[(slice(None),) * (axis % x.ndim) + (slice(picked.start, picked.stop, step),)]
        else:  # torch has no negative steps.
            x = x.index_select(axis, torch.tensor(picked, dtype=torch.int64))
    return x


@op("Pad")
def pad(
    node: Node,
    x: Tensor,
    pads: Tensor | None = None,
    value: Tensor | None = None,
    axes: Tensor | None = None,
) -> Tensor:
    flat = node.integers("pads", pads)
    chosen = node.integers("axes", axes) or range(x.ndim)
    pairs = [(0, 0)] * x.ndim
    for i, axis in enumerate(chosen):
        pairs[axis] = (flat[i], flat[i + len(chosen)])
    mode = node.get("mode", "constant")
    if mode == "constant":
        return pad_axes(x, pairs, node.get("value", 0.0) if value is None else value.item())
    x = pad_axes(x, [(min(before, 0), min(after, 0)) for before, after in pairs])
    for axis, (before, after) in enumerate(pairs):
        if before > 0 or after > 0:
            # Unlike torch, NumPy pads any axis by any width, and has ONNX's names for the modes.
            positions = np.pad(np.arange(x.shape[axis]), (max(before, 0), max(after, 0)), mode)
            x = x.index_select(axis, torch.tensor(positions))
    return x


def pad_axes(x: Tensor, pairs: Sequence[tuple[int, int]], value: float = 0) -> Tensor:
    """Pad the last `len(pairs)` axes, each by (before, after)."""
    flat = [size for pair in reversed(pairs) for size in pair]
    return functional.pad(x, flat, value=value) if any(flat) else x
