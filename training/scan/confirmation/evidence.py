"""The result of a confirmation test."""

from dataclasses import dataclass

from ....detector.tensors import Array


@dataclass(frozen=True)
class PoisonEvidence:
    """The result of one test of whether a cluster is poison or a natural subclass."""

    test: str
    strength: float
    """The test's weakest condition, scaled so that it is 1 where the condition is just met."""
    account: str
    """What was measured, for a reader."""
    part: Array | None = None
    """Which of the cluster's rows it is about, if not all."""


NO_EVIDENCE = PoisonEvidence("", 0, "")


def strongest(*found: PoisonEvidence) -> PoisonEvidence:
    return max((NO_EVIDENCE, *found), key=lambda evidence: evidence.strength)
