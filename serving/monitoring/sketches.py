"""Reduce each scored row to what the monitoring keeps of it: its verdict, a hash and a sketch.

The fingerprint's idea is Blacklight's (Li et al., USENIX Security 2022). Each of its bits is the
side of a secret random plane on which the row's steps lie, where a step is the difference between
two neighbouring values. The share of bits in which two rows differ is then the angle between their
steps over pi, whatever the rows' scale and offset. Steps tell pictures apart far better than values
do, since many pictures share a bright top and a dark bottom.

A picture is first averaged down to a thumbnail, which takes out most of any noise on it.
"""

import hashlib
from functools import lru_cache
from itertools import repeat
from math import isqrt

import numpy as np

from ...detector.batch import Batch
from ...detector.result import Result
from ...detector.tensors import Array
from ..records import ScoredRow, Sketch

BITS = 256
SKETCH_VALUES = 256

_MIN_VALUES = 64
"""In fewer dimensions than this, unrelated rows often point the same way."""
_MIN_VALUES_ON_ONE_AXIS = 512
"""A shorter row with one axis is taken for a table's, whose steps hardly vary from row to row."""
_MIN_SIDE, _MAX_CHANNELS = 8, 4
_SIGNS = 2**16


class Sketcher:
    """Makes rows' sketches. Those of one secret can be compared, in whichever process."""

    def __init__(self, secret: int) -> None:
        rng = np.random.default_rng(secret)
        self._signs = rng.choice(np.array([-1, 1], np.float32), _SIGNS)
        self._planes = rng.standard_normal((SKETCH_VALUES, BITS), np.float32)

    # Values near the largest float overflow, and then get arbitrary bits.
    @np.errstate(all="ignore")
    def __call__(self, x: Array) -> list[Sketch | None]:
        """A row that is too short, or is constant, has none."""
        if x.size < len(x) * (_MIN_VALUES_ON_ONE_AXIS if x.ndim == 2 else _MIN_VALUES):
            return [None] * len(x)
        if plan := _thumbnail_plan(x.shape[1:]):
            order, shape, down, across = plan
            pictures = x.astype(np.float32, copy=False).transpose(order).reshape(shape)
            narrow = (pictures.reshape(-1, len(across)) @ across).reshape(*pictures.shape[:2], -1)
            values = (down @ narrow).reshape(len(x), -1)
            steps = values[:, 1:] - values[:, :-1]
        else:
            values = steps = self._bucketed_steps(x.reshape(len(x), -1))
        sides = np.packbits(steps @ self._planes[: steps.shape[1]] > 0).tobytes()
        prints = (sides[start : start + BITS // 8] for start in range(0, len(sides), BITS // 8))
        return [
            Sketch(fingerprint, row.tobytes()) if fingerprint else None
            for fingerprint, row in zip(map(int.from_bytes, prints), values, strict=True)
        ]

    def _bucketed_steps(self, flat: Array) -> Array:
        """Adding the steps into a few buckets with random signs keeps angles, in one pass."""
        count = flat.shape[1] - 1
        steps = np.zeros((len(flat), count + -count % SKETCH_VALUES), np.float32)
        np.subtract(flat[:, 1:], flat[:, :-1], out=steps[:, :count], dtype=np.float32)
        for start in range(0, count, _SIGNS):
            part = steps[:, start : start + _SIGNS]
            part *= self._signs[: part.shape[1]]
        sums: Array = steps.reshape(len(flat), -1, SKETCH_VALUES).sum(axis=1)
        return sums


def scored_rows(
    batch: Batch, result: Result, sketcher: Sketcher | None, bundle: str, *, is_table: bool
) -> list[ScoredRow]:
    top = np.partition(result.logits, -2)[:, -2:].tolist()
    columns = (
        [hashlib.sha256(row).digest() for row in batch.row_bytes(whole=is_table)],
        sketcher(batch.x) if sketcher else repeat(None),
        result.prediction.tolist(),
        [first - second for second, first in top],
        result.reason.tolist(),
        result.p_value.tolist(),
        result.second_opinion.tolist(),
        result.columns.tolist(),
        repeat(bundle),
    )
    return list(map(ScoredRow._make, zip(*columns, strict=False)))


@lru_cache(16)
def _thumbnail_plan(
    row_shape: tuple[int, ...],
) -> tuple[tuple[int, ...], tuple[int, ...], Array, Array] | None:
    """How to lay a batch out as grey planes, and the two matrices that shrink each.

    None unless the row has two long axes and few values at each place.
    """
    by_length = sorted(range(len(row_shape)), key=row_shape.__getitem__)
    short, long = by_length[:-2], sorted(by_length[-2:])
    channels = int(np.prod([row_shape[axis] for axis in short]))
    if len(long) < 2 or channels > _MAX_CHANNELS or min(row_shape[a] for a in long) < _MIN_SIDE:
        return None
    height, width = (row_shape[axis] for axis in long)
    cells, order = isqrt(SKETCH_VALUES // channels), (0, *(axis + 1 for axis in short + long))
    return order, (-1, height, width), _averaging(height, cells), _averaging(width, cells).T.copy()


def _averaging(size: int, cells: int) -> Array:
    """[cells, size]: each line averages a run of two or more values, if the side is not tiny."""
    cells = max(min(cells, size // 2), _MIN_SIDE)
    inside = np.arange(size) * cells // size == np.arange(cells)[:, None]
    weights: Array = (inside / inside.sum(axis=1, keepdims=True)).astype(np.float32)
    return weights
