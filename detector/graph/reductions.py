"""Pass: reduce each tap to two numbers a channel, so that only small vectors leave the device.

Needs: each tensor holds the clean rows and then each noisy copy's rows along its first axis.
Leaves true: the graph has the three outputs named here, in float32.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from ..tensors import FREE
from .editor import GraphEditor

ACTIVATION = "nccr/activation"
"""[1 + copies, rows, channels]: each channel's mean, on the clean rows first."""
CHANGE = "nccr/change"
"""[rows, channels]: the RMS change of each channel that the copies reach. This is the NCCR."""
LOGITS = "nccr/logits"
"""[1 + copies, rows, width]: the clean logits, then each noisy copy's."""


@dataclass(frozen=True)
class Tap:
    """A watched tensor. One row of it is viewed as [before, channels, after]."""

    name: str
    dtype: str
    before: int
    channels: int
    after: int
    """This and `before` are FREE where they grow with the row's length."""
    layout: str = ""
    """A letter for each axis: n for rows, c for channels, s for the rest. Empty if unknown."""


def rows_first(editor: GraphEditor, tap: Tap) -> str:
    """The tap with its batch axis first. A recurrent layer has time there."""
    axis = tap.layout.find("n")
    if axis <= 0:
        return tap.name
    order = sorted(range(len(tap.layout)), key=lambda other: other != axis)
    return editor.add("Transpose", tap.name, perm=order)


def append_reductions(
    editor: GraphEditor,
    taps: Sequence[Tap],
    logits: Tap,
    tensors: Mapping[str, str],
    copies: int,
    depth: int,
) -> None:
    """`tensors` says where a tap's rows and copies are. The copies reach the first `depth` taps."""

    @cache
    def as_float(tap: Tap) -> str:
        return editor.cast(tensors[tap.name], tap.dtype, "float32")

    # One product takes the clean rows from every copy. It is exact, and unlike Slice and Sub
    # it copies nothing.
    less_clean = editor.constant(np.hstack([-np.ones((copies, 1)), np.eye(copies)], dtype="f"))
    means = [_channel_means(editor, as_float(tap), tap) for tap in taps]
    squares = []
    for tap in taps[:depth]:
        tensor = as_float(tap)
        change = editor.add("MatMul", less_clean, editor.reshape(tensor, [1 + copies, -1]))
        if tap.before == FREE:
            change = _shaped_like(editor, change, tensor, len(tap.layout))
        # Mul and ReduceMean are vectorised in onnxruntime; ReduceSumSquare is not.
        squares.append(_channel_means(editor, editor.add("Mul", change, change), tap))

    width, reached = (sum(tap.channels for tap in some) for some in (taps, taps[:depth]))
    editor.reshape(editor.add("Concat", *means, axis=1), [1 + copies, -1, width], name=ACTIVATION)
    by_copy = editor.reshape(editor.add("Concat", *squares, axis=1), [copies, -1, reached])
    editor.add("Sqrt", editor.mean(by_copy, [0]), name=CHANGE)
    editor.reshape(as_float(logits), [1 + copies, -1, logits.channels], name=LOGITS)
    editor.expose([ACTIVATION, CHANGE, LOGITS])


def append_means(
    editor: GraphEditor, taps: Sequence[Tap], logits: Tap, tensors: Mapping[str, str]
) -> None:
    """For a graph without copies: `ACTIVATION` and `LOGITS` alone, without their first axis."""
    *hidden, scores = (editor.cast(tensors[t.name], t.dtype, "float32") for t in (*taps, logits))
    means = [_channel_means(editor, *pair) for pair in zip(hidden, taps, strict=True)]
    editor.add("Concat", *means, axis=1, name=ACTIVATION)
    editor.reshape(scores, [-1, logits.channels], name=LOGITS)
    editor.expose([ACTIVATION, LOGITS])


def _shaped_like(editor: GraphEditor, flat: str, tensor: str, rank: int) -> str:
    row = editor.add("Gather", editor.add("Shape", tensor), editor.integers(range(1, rank)))
    return editor.add("Reshape", flat, editor.add("Concat", editor.integers([-1]), row, axis=0))


def _channel_means(editor: GraphEditor, tensor: str, tap: Tap) -> str:
    """[rows of `tensor`, channels]."""
    if tap.before == FREE:
        after_rows = enumerate(tap.layout.replace("n", ""), 1)
        return editor.mean(tensor, [axis for axis, letter in after_rows if letter == "s"])
    if tap.before == tap.after == 1:
        return editor.reshape(tensor, [-1, tap.channels])
    if tap.before == 1:
        return editor.mean(editor.reshape(tensor, [-1, tap.channels, tap.after]), [2])
    return editor.mean(editor.reshape(tensor, [-1, tap.before, tap.channels, tap.after]), [1, 3])
