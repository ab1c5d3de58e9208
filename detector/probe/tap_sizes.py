"""Choose a few of the possible taps, and learn their layout from trial runs."""

from collections.abc import Mapping
from dataclasses import replace
from math import prod

from ..graph.reductions import Tap
from ..tensors import FREE
from .trial import Values

MAX_TAPS = 4
"""On a small ResNet each tap costs about 4% of the model's time, and more add little detection."""
MAX_CHANNELS = 4096
"""A wider layer's neurons are averaged in groups, which bounds the heads' size."""


def size_taps(
    axes: Mapping[str, int], seen: Values, batch: int, more: Values | None, longer: Values | None
) -> tuple[Tap, ...]:
    """Describe the tensors in `axes`, which gives their channel axes, from up to three trial runs.

    `seen` is a run of `batch` rows, `more` a run of two rows, and `longer` a run of a longer row.
    """
    taps = [_tap(name, axis, seen, batch, more) for name, axis in axes.items()]
    # Attention folds the rows and the tokens into one axis, in an order that shapes do not show.
    plain = [tap for tap in taps if tap.layout]
    if longer is None:
        return tuple(_narrowed(tap) for tap in plain or taps)
    open_ended = (_open_ended(tap, seen[tap.name].shape, longer[tap.name].shape) for tap in plain)
    return tuple(tap for tap in open_ended if tap)


def _tap(name: str, axis: int, seen: Values, batch: int, more: Values | None) -> Tap:
    shape = seen[name].shape or (1,)
    axis = min(axis, len(shape) - 1) % len(shape)
    rows = [i for i, size in enumerate(shape[:axis]) if size == batch]
    if more is not None and more[name].ndim == len(shape):
        rows = [i for i in rows if more[name].shape[i] == 2] or rows
    letters = ("n" if i in rows[:1] else "c" if i == axis else "s" for i in range(len(shape)))
    before = max(prod(shape[:axis]) // batch, 1)
    layout = "".join(letters) if rows else ""
    return Tap(name, seen[name].dtype.name, before, shape[axis], prod(shape[axis + 1 :]), layout)


def _open_ended(tap: Tap, shape: tuple[int, ...], longer: tuple[int, ...]) -> Tap | None:
    """The tap for rows of any length, or None if its number of channels depends on the length."""
    if shape == longer:
        return _narrowed(tap)
    if len(shape) != len(longer) or longer[tap.layout.index("c")] != tap.channels:
        return None
    return replace(tap, before=FREE, after=FREE)


def _narrowed(tap: Tap) -> Tap:
    """Group the channels of a wide tap, so that there are at most `MAX_CHANNELS`."""
    groups = max(n for n in range(1, min(tap.channels, MAX_CHANNELS) + 1) if not tap.channels % n)
    if groups < MAX_CHANNELS // 16:  # Small already, or without a useful divisor.
        return tap
    return replace(tap, channels=groups, after=tap.after * tap.channels // groups)


def spread(taps: tuple[Tap, ...]) -> tuple[Tap, ...]:
    """At most `MAX_TAPS`, evenly spaced, ending with the last."""
    if len(taps) <= MAX_TAPS:
        return taps
    return tuple(taps[round(i * len(taps) / MAX_TAPS) - 1] for i in range(1, MAX_TAPS + 1))
