"""Branches, loops, and the sequences that they and torch's exporters pass around."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .registry import Node, op

_SCAN_WITHOUT_BATCH_OPSET = 9


@op("If")
def branch(node: Node, condition: Tensor) -> list[Any]:
    return list(node.get("then_branch" if condition else "else_branch")())


@op("Loop")
def loop(node: Node, limit: Tensor | None, condition: Tensor | None, *initial: Any) -> list[Any]:
    if limit is None and condition is None:
        raise ValueError("the loop has no end")
    going = torch.tensor(True) if condition is None else condition
    carried = list(initial)
    iterations: list[list[Tensor]] = []
    while going and (limit is None or len(iterations) < limit):
        going, *results = node.get("body")(torch.tensor(len(iterations)), going, *carried)
        carried = results[: len(initial)]
        iterations.append(results[len(initial) :])
    return carried + [torch.stack(column) for column in zip(*iterations, strict=True)]


@op("Scan")
def scan(node: Node, *inputs: Tensor) -> list[Tensor]:
    if node.opset < _SCAN_WITHOUT_BATCH_OPSET:
        raise ValueError("the form with a batch axis is not supported")

    def layouts(side: str, count: int) -> list[tuple[int, int]]:
        """The axis of each scanned tensor, and 1 or -1 for its direction."""
        axes = node.get(f"scan_{side}_axes", [0] * count)
        flips = node.get(f"scan_{side}_directions", [0] * count)
        return [(axis, -1 if flip else 1) for axis, flip in zip(axes, flips, strict=True)]

    kept = len(inputs) - node.get("num_scan_inputs")
    carried, scanned = list(inputs[:kept]), inputs[kept:]
    slices = [
        x.unbind(axis)[::order]
        for x, (axis, order) in zip(scanned, layouts("input", len(scanned)), strict=True)
    ]
    iterations = []
    for parts in zip(*slices, strict=True):
        results = node.get("body")(*carried, *parts)
        carried = results[:kept]
        iterations.append(results[kept:])
    columns = zip(
        zip(*iterations, strict=True), layouts("output", node.outputs - kept), strict=True
    )
    return carried + [torch.stack(column[::order], axis) for column, (axis, order) in columns]


@op("SequenceEmpty", "SequenceConstruct")
def make_sequence(node: Node, *items: Tensor) -> tuple[list[Tensor]]:
    return (list(items),)


@op("SplitToSequence")
def split_to_sequence(node: Node, x: Tensor, sizes: Tensor | None = None) -> tuple[list[Tensor]]:
    axis = node.get("axis", 0)
    if sizes is None and not node.get("keepdims", 1):
        return (list(x.unbind(axis)),)
    return (list(torch.split(x, 1 if sizes is None else sizes.tolist(), axis)),)


@op("SequenceInsert")
def insert(
    node: Node, items: Sequence[Tensor], item: Tensor, position: Tensor | None = None
) -> tuple[list[Tensor]]:
    at = len(items) if position is None else int(position)
    return ([*items[:at], item, *items[at:]],)


@op("SequenceAt")
def item_at(node: Node, items: Sequence[Tensor], position: Tensor) -> Tensor:
    return items[int(position)]


@op("SequenceLength")
def length(node: Node, items: Sequence[Tensor]) -> Tensor:
    return torch.tensor(len(items))


@op("ConcatFromSequence")
def join(node: Node, items: list[Tensor]) -> Tensor:
    return (torch.stack if node.get("new_axis") else torch.cat)(items, node.get("axis"))
