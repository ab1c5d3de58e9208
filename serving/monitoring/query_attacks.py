"""Notice query attacks: many near-duplicates of one input in a short time, from whatever clients.

The idea is Blacklight's (Li et al., USENIX Security 2022), with another fingerprint. Each of its
bits is the side of a secret random plane on which the row's steps lie, where a step is the
difference between two neighbouring values. The share of bits in which two rows differ is then the
angle between their steps over pi, whatever the rows' scale and offset. Steps tell pictures apart
far better than values do, since many pictures share a bright top and a dark bottom.

The thresholds were chosen on other rows than those that `benchmarks.operations` measures.
"""

from array import array
from math import exp

import numpy as np

from ...detector.tensors import Array

BITS = 256

_MIN_VALUES = 64
"""In fewer dimensions than this, unrelated rows often point the same way."""
_MIN_VALUES_ON_ONE_AXIS = 512
"""A shorter row with one axis is taken for a table's, whose steps hardly vary from row to row."""
_BUCKETS = 256
_SIGNS = 2**16

_CHAIN_LENGTH = 8
"""A row is probing if it ends a chain of this many near-duplicates."""
_FADE_SECONDS = 600
"""A chain's length falls by a factor of e in this time, so common rows never add up to a chain."""
_BAND_BITS = 16
_BAND_MASK = 2**_BAND_BITS - 1
_BAND_SHIFTS = range(0, BITS, _BAND_BITS)


def near_bits(values: int) -> int:
    """In how many bits near-duplicates may differ: about 20 degrees, or 8 for small rows."""
    return 28 if values >= 256 else 12


class Fingerprinter:
    """A secret hash of rows, under which near-duplicates share most of their bits."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._signs = rng.choice(np.array([-1, 1], np.float32), _SIGNS)
        self._planes = rng.standard_normal((_BUCKETS, BITS), np.float32)

    # Values near the largest float overflow, and then get arbitrary bits.
    @np.errstate(all="ignore")
    def __call__(self, x: Array) -> list[int | None]:
        """Each row's fingerprint, or None for a row that is too short or is constant."""
        flat = x.reshape(len(x), -1)
        count = flat.shape[1] - 1
        if count + 1 < (_MIN_VALUES_ON_ONE_AXIS if x.ndim == 2 else _MIN_VALUES):
            return [None] * len(x)
        # Adding the steps into a few buckets with random signs keeps angles, and takes one pass.
        steps = np.zeros((len(x), count + -count % _BUCKETS), np.float32)
        np.subtract(flat[:, 1:], flat[:, :-1], out=steps[:, :count], dtype=np.float32)
        for start in range(0, count, _SIGNS):
            part = steps[:, start : start + _SIGNS]
            part *= self._signs[: part.shape[1]]
        sides = steps.reshape(len(x), -1, _BUCKETS).sum(axis=1) @ self._planes > 0
        return [int.from_bytes(row.tobytes()) or None for row in np.packbits(sides, axis=1)]


class QueryAttackDetector:
    """The last `capacity` fingerprints, each with its time and the length of the chain it ends.

    Each 16-bit band of a fingerprint indexes the latest row that had the same bits there. Near
    rows agree on some whole band, so a row is compared with 16 others and not with all.
    """

    def __init__(self, capacity: int) -> None:
        self._rows: list[tuple[int, float, float] | None] = [None] * capacity
        self._next = 0
        self._bands = [array("I", [0]) * 2**_BAND_BITS for _ in _BAND_SHIFTS]

    def add(self, fingerprint: int, now: float, near: int) -> bool:
        """Remember a new row, and say whether it is probing. `near` comes from `near_bits`."""
        longest = 0.0
        for shift, band in zip(_BAND_SHIFTS, self._bands, strict=True):
            key = fingerprint >> shift & _BAND_MASK
            earlier, band[key] = self._rows[band[key]], self._next
            if earlier and (earlier[0] ^ fingerprint).bit_count() <= near:
                _, when, length = earlier
                longest = max(longest, length * exp((when - now) / _FADE_SECONDS))
        self._rows[self._next] = fingerprint, now, longest + 1
        self._next = (self._next + 1) % len(self._rows)
        return round(longest + 1) >= _CHAIN_LENGTH
