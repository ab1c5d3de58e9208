"""Query attacks: many near-duplicates of one input in a short time, from whatever clients.

The idea is Blacklight's (Li et al., USENIX Security 2022). The fingerprint is not.
"""

from array import array
from math import exp

from .fingerprints import BITS

_CHAIN = 8
"""A row is probing if it ends a chain of this many near-duplicates."""
_FADE_SECONDS = 600
"""A chain's length falls by e in this time, so a common kind of row never adds up to one."""

_BAND_BITS = 16
_BAND_MASK = 2**_BAND_BITS - 1
_SHIFTS = range(0, BITS, _BAND_BITS)


class Probing:
    """Remembers the last `capacity` fingerprints.

    Each 16-bit band of a fingerprint indexes the latest row that had the same bits there. Near
    rows agree on some whole band, so a row is compared with 16 others and not with all.
    """

    def __init__(self, capacity: int) -> None:
        self._rows: list[tuple[int, float, float] | None] = [None] * capacity
        self._next = 0
        self._bands = [array("I", [0]) * 2**_BAND_BITS for _ in _SHIFTS]

    def sees(self, fingerprint: int, now: float, near: int) -> bool:
        """Remember a new row, and say whether it is probing. `near` is a number of bits."""
        longest = 0.0
        for shift, band in zip(_SHIFTS, self._bands, strict=True):
            key = fingerprint >> shift & _BAND_MASK
            earlier, band[key] = self._rows[band[key]], self._next
            if earlier and (earlier[0] ^ fingerprint).bit_count() <= near:
                _, when, length = earlier
                longest = max(longest, length * exp((when - now) / _FADE_SECONDS))
        self._rows[self._next] = fingerprint, now, longest + 1
        self._next = (self._next + 1) % len(self._rows)
        return round(longest + 1) >= _CHAIN
