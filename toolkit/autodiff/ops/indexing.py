"""Ops that read or write values at given positions."""

from math import prod

import torch
from torch import Tensor

from .registry import Node, op

_SCATTER_REDUCTIONS = {"add": "sum", "max": "amax", "min": "amin", "mul": "prod"}


def _positions(indices: Tensor, size: int) -> Tensor:
    """ONNX counts a negative index from the end."""
    return torch.where(indices < 0, indices + size, indices).long()


@op("Gather")
def gather(node: Node, x: Tensor, indices: Tensor) -> Tensor:
    axis = node.get("axis", 0) % x.ndim
    if indices.ndim == 0:
        return x.select(axis, int(indices))
    picked = x.index_select(axis, _positions(indices, x.shape[axis]).flatten())
    return torch.unflatten(picked, axis, indices.shape)


@op("GatherElements")
def gather_elements(node: Node, x: Tensor, indices: Tensor) -> Tensor:
    axis = node.get("axis", 0)
    return x.gather(axis, _positions(indices, x.shape[axis]))


@op("GatherND")
def gather_nd(node: Node, x: Tensor, indices: Tensor) -> Tensor:
    shared = [
        torch.arange(size).reshape(-1, *[1] * (indices.ndim - axis - 2))
        for axis, size in enumerate(x.shape[: node.get("batch_dims", 0)])
    ]
    return x[(*shared, *indices.long().unbind(-1))]


@op("Scatter", "ScatterElements")
def scatter_elements(node: Node, x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    axis = node.get("axis", 0)
    return _scattered(node, x, axis, _positions(indices, x.shape[axis]), updates)


@op("ScatterND")
def scatter_nd(node: Node, x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    depth = indices.shape[-1]
    rows = torch.zeros(indices.shape[:-1], dtype=torch.int64)
    for size, column in zip(x.shape, indices.unbind(-1), strict=False):
        rows = rows * size + _positions(column, size)
    width = prod(x.shape[depth:])
    positions = rows.reshape(-1, 1).expand(-1, width)
    flat = _scattered(node, x.reshape(-1, width), 0, positions, updates.reshape(-1, width))
    return flat.reshape(x.shape)


def _scattered(node: Node, x: Tensor, axis: int, positions: Tensor, updates: Tensor) -> Tensor:
    dtype = torch.result_type(x, updates)
    x, updates = x.to(dtype), updates.to(dtype)
    reduction = node.get("reduction", "none")
    if reduction == "none":
        return x.scatter(axis, positions, updates)
    if reduction not in _SCATTER_REDUCTIONS:
        raise ValueError(f"the reduction {reduction} is not supported")
    return x.scatter_reduce(axis, positions, updates, _SCATTER_REDUCTIONS[reduction])


@op("Trilu")
def triangle(node: Node, x: Tensor, diagonal: Tensor | None = None) -> Tensor:
    keep = torch.triu if node.get("upper", 1) else torch.tril
    return keep(x, 0 if diagonal is None else int(diagonal))


@op("NonZero")
def non_zero(node: Node, x: Tensor) -> Tensor:
    return x.nonzero().T


@op("DepthToSpace")
def depth_to_space(node: Node, x: Tensor) -> Tensor:
    block = node.get("blocksize")
    if node.get("mode", "DCR") == "DCR":
        x = torch.unflatten(x, 1, (block * block, -1)).transpose(1, 2).flatten(1, 2)
    return torch.pixel_shuffle(x, block)


@op("SpaceToDepth")
def space_to_depth(node: Node, x: Tensor) -> Tensor:
    block = node.get("blocksize")
    y = torch.pixel_unshuffle(x, block)
    if node.get("mode", "DCR") == "DCR":
        return torch.unflatten(y, 1, (-1, block * block)).transpose(1, 2).flatten(1, 2)
    return y
