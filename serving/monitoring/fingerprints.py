"""A short fingerprint of a row, of which near-duplicates share most bits.

Each bit is the side of a secret random plane on which the row's steps lie, a step being the
difference between two neighbouring values. Two rows then differ in a share of bits that is the
angle between their steps over pi, whatever the rows' scale and offset. Steps tell pictures
apart far better than values do, since many pictures share a bright top and a dark bottom.
"""

import numpy as np

from ...detector.tensors import Array

BITS = 256

_LEAST_VALUES = 64
"""In fewer dimensions, unrelated rows often point the same way."""
_LEAST_FLAT_VALUES = 512
"""A shorter row with one axis is a table's, whose steps hardly vary from row to row."""
_BUCKETS = 256
_SIGNS = 2**16


def near_bits(values: int) -> int:
    """In how many bits near-duplicates may differ: about 20 degrees, or 8 for small rows."""
    return 28 if values >= 256 else 12


class Fingerprinter:
    def __init__(self, rng: np.random.Generator) -> None:
        self._signs = rng.choice(np.array([-1, 1], np.float32), _SIGNS)
        self._planes = rng.standard_normal((_BUCKETS, BITS), np.float32)

    @np.errstate(
        all="ignore"
    )  # Values near the largest float overflow, and get some bits or other.
    def __call__(self, x: Array) -> list[int | None]:
        """None for a row that is too short, or flat."""
        flat = x.reshape(len(x), -1)
        count = flat.shape[1] - 1
        if count + 1 < (_LEAST_FLAT_VALUES if x.ndim == 2 else _LEAST_VALUES):
            return [None] * len(x)
        # Adding signed steps into a few buckets keeps angles, at one pass over the row.
        steps = np.zeros((len(x), count + -count % _BUCKETS), np.float32)
        np.subtract(flat[:, 1:], flat[:, :-1], out=steps[:, :count], dtype=np.float32)
        for start in range(0, count, _SIGNS):
            part = steps[:, start : start + _SIGNS]
            part *= self._signs[: part.shape[1]]
        sides = steps.reshape(len(x), -1, _BUCKETS).sum(axis=1) @ self._planes > 0
        return [int.from_bytes(row.tobytes()) or None for row in np.packbits(sides, axis=1)]
