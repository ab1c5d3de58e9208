"""Resize and Upsample, one axis at a time."""

from math import ceil, floor

import torch
from torch import Tensor

from .dtypes import is_integer
from .registry import Node, op, straight_through

_MODES_OPSET = 11
"""From this opset on, attributes say how coordinates are mapped and rounded."""


@op("Resize", "Upsample")
def resize(node: Node, x: Tensor, *settings: Tensor | None) -> Tensor:
    given = (*settings, None, None, None)
    scales, sizes = (given[1], given[2]) if node.opset >= _MODES_OPSET else (given[0], None)
    axes = [axis % x.ndim for axis in node.get("axes", range(x.ndim))]
    old = [x.shape[axis] for axis in axes]
    nearest = node.get("mode", "nearest") == "nearest"
    y = x
    for axis, scale, size in zip(axes, *_targets(node, old, scales, sizes), strict=True):
        if scale == 1 and size == x.shape[axis]:
            continue
        coordinates = _coordinates(node, x.shape[axis], size, scale)
        if nearest:
            y = y.index_select(axis, _nearest(node, coordinates, scale).clamp(0, x.shape[axis] - 1))
        else:
            y = _interpolated(node, y, axis, coordinates, scale)
    return straight_through(y, y.trunc()) if is_integer(node, 0, x) and not nearest else y


def _targets(
    node: Node, old: list[int], scales: Tensor | None, sizes: Tensor | None
) -> tuple[list[float], list[int]]:
    """The scale and the new size of each axis."""
    if sizes is None or not sizes.numel():
        scales = torch.tensor(node.get("scales")) if scales is None else scales
        return scales.tolist(), (scales * torch.tensor(old)).long().tolist()
    ratios = [new / size for new, size in zip(sizes.tolist(), old, strict=True)]
    policy = node.get("keep_aspect_ratio_policy", "stretch")
    if policy == "stretch":
        return ratios, sizes.tolist()
    ratio = min(ratios) if policy == "not_larger" else max(ratios)
    return [ratio] * len(old), [floor(ratio * size + 0.5) for size in old]


def _coordinates(node: Node, old: int, new: int, scale: float) -> Tensor:
    """Where each output lies along the input. In float32, so that ties fall as in onnxruntime."""
    steps = torch.arange(new, dtype=torch.float32)
    default = "half_pixel" if node.opset >= _MODES_OPSET else "asymmetric"
    match mode := node.get("coordinate_transformation_mode", default):
        case "asymmetric":
            return steps / scale
        case "align_corners":
            return steps * (old - 1) / max(new - 1, 1)
        case "pytorch_half_pixel" if new == 1:
            return steps
        case "half_pixel" | "pytorch_half_pixel":
            return (steps + 0.5) / scale - 0.5
        case "half_pixel_symmetric":
            return (old - new / scale) / 2 + (steps + 0.5) / scale - 0.5
        case "tf_half_pixel_for_nn":
            return (steps + 0.5) / scale
    raise ValueError(f"{mode} is not supported")


def _nearest(node: Node, coordinates: Tensor, scale: float) -> Tensor:
    before_modes = "ceil" if scale < 1 else "floor"
    mode = node.get("nearest_mode", "round_prefer_floor" if node.opset >= _MODES_OPSET else None)
    return {
        "ceil": coordinates.ceil(),
        "floor": coordinates.floor(),
        "round_prefer_ceil": (coordinates + 0.5).floor(),
        "round_prefer_floor": (coordinates - 0.5).ceil(),
    }[mode or before_modes].long()


def _interpolated(node: Node, x: Tensor, axis: int, coordinates: Tensor, scale: float) -> Tensor:
    cubic = node.get("mode") == "cubic"
    shrink = min(scale, 1) if node.get("antialias") else 1
    reach = ceil((2 if cubic else 1) / shrink)
    taps = coordinates.floor().long() + torch.arange(1 - reach, reach + 1)[:, None]
    distance = (taps - coordinates).abs() * shrink
    weights = _cubic(node, distance) if cubic else (1 - distance).clamp(min=0)
    inside = taps.clamp(0, x.shape[axis] - 1)
    if node.get("exclude_outside"):
        weights = weights * (taps == inside)
    weights = (weights / weights.sum(0)).reshape(*taps.shape, *[1] * (x.ndim - axis - 1))
    picked = torch.unflatten(x.index_select(axis, inside.flatten()), axis, taps.shape)
    return (picked * weights).sum(axis)


def _cubic(node: Node, d: Tensor) -> Tensor:
    a = node.get("cubic_coeff_a", -0.75)
    near = ((a + 2) * d - (a + 3)) * d * d + 1
    far = a * (((d - 5) * d + 8) * d - 4)
    return torch.where(d <= 1, near, far) * (d < 2)
