"""What tells poison from a natural subclass, which splits a class just as well.

The tests' limits lie between what poison and natural clusters gave on sets that the reported
figures do not use.
"""

from dataclasses import dataclass

from ....detector.tensors import Array

CONFIRMED, DOUBTFUL = 1.0, 0.9
"""A doubt is enough for a further cluster, in a class where one has been confirmed."""


@dataclass(frozen=True)
class Evidence:
    test: str
    strength: float
    """1 where the test's weakest condition is just met."""
    account: str
    """What was measured, for a reader."""
    part: Array | None = None
    """Which of the cluster's rows it is about, if not all."""


NONE = Evidence("", 0, "")


def strongest(*found: Evidence) -> Evidence:
    return max((NONE, *found), key=lambda evidence: evidence.strength)
