"""Notice query attacks: chains of near-duplicates, from whatever clients, that behave as a search.

The thresholds were chosen on other rows than those that `benchmarks.operations` measures.
"""

import struct
from array import array
from dataclasses import dataclass
from typing import NamedTuple

from ..records import Sketch
from .searches import SearchEvidence
from .sketches import BITS

_NEAR_BITS = 32
"""Near-duplicates differ in at most this many bits, which is an angle of about 22 degrees."""
_CHAIN_LENGTH = 8
"""From this length on, a chain's rows count as near-duplicates."""
_IDLE_SECONDS = 600
"""A chain ends when it has had no row for this long."""
_BAND_BITS = 16
_BANDS = struct.Struct(f"{BITS // _BAND_BITS}H")


class ChainFinding(NamedTuple):
    """What a row's chain says of it."""

    near_duplicate: bool
    probing: bool


_ALONE = ChainFinding(False, False)


@dataclass(slots=True)
class _Chain:
    """Rows that are each near the one before, or near the one with the narrowest lead."""

    latest: Sketch
    lead: float
    """The narrowest so far."""
    narrowest: int
    """The fingerprint of the row that had it."""
    time: float
    length: int = 1
    evidence: SearchEvidence | None = None


class QueryAttackDetector:
    """The chains of the last `capacity` rows, of which `followed` keep rows to judge a search by.

    Each 16-bit band of a fingerprint indexes the latest row that had the same bits there. Near
    rows agree on some whole band, so a row is compared with 16 chains and not with all.
    """

    def __init__(self, capacity: int, followed: int) -> None:
        self._chains: list[_Chain | None] = [None] * capacity
        self._next, self._most_followed = 0, followed
        self._bands = [array("I", [0]) * 2**_BAND_BITS for _ in range(BITS // _BAND_BITS)]
        self._followed: dict[int, _Chain] = {}
        """By their ids, with the one that has been idle longest first."""

    def add(self, sketch: Sketch, lead: float, prediction: int, now: float) -> ChainFinding:
        """Remember a new row. `lead` is how far its winning logit lies above the next."""
        fingerprint, place = sketch.fingerprint, self._next
        found = None
        keys = _BANDS.unpack(fingerprint.to_bytes(_BANDS.size))
        for key, band in zip(keys, self._bands, strict=True):
            chain, band[key] = self._chains[band[key]], place
            if (
                chain
                and (not found or chain.length > found.length)
                and now - chain.time < _IDLE_SECONDS
                and (
                    (chain.latest.fingerprint ^ fingerprint).bit_count() <= _NEAR_BITS
                    or (chain.narrowest ^ fingerprint).bit_count() <= _NEAR_BITS
                )
            ):
                found = chain
        self._chains[place] = found or _Chain(sketch, lead, fingerprint, now)
        self._next = (place + 1) % len(self._chains)
        return self._extend(found, sketch, lead, prediction, now) if found else _ALONE

    def _extend(
        self, chain: _Chain, sketch: Sketch, lead: float, prediction: int, now: float
    ) -> ChainFinding:
        if not chain.evidence:
            chain.evidence = SearchEvidence(chain.latest.values, chain.lead)
        self._followed[id(chain)] = self._followed.pop(id(chain), chain)
        is_search = chain.evidence.add(sketch.values, lead, prediction)
        if len(self._followed) > self._most_followed:
            self._followed.pop(next(iter(self._followed))).evidence = None
        chain.latest, chain.time = sketch, now
        chain.length += 1
        if lead < chain.lead:
            chain.lead, chain.narrowest = lead, sketch.fingerprint
        return ChainFinding(chain.length >= _CHAIN_LENGTH, is_search)
