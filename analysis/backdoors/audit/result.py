"""What `nccr.audit` returns."""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True, kw_only=True)
class AuditResult:
    """The verdict on a model."""

    verdict: Literal["backdoored", "no evidence", "inconclusive"]
    reason: str
    """The grounds for the verdict, for a reader."""
    targets: list[int]
    """The numbers of the classes that a backdoor leads to. Empty unless "backdoored"."""
    report: dict[str, Any] = field(repr=False)
    """What report.json holds."""

    @staticmethod
    def of(report: dict[str, Any]) -> "AuditResult":
        keys = ("verdict", "reason", "targets")
        return AuditResult(**{key: report[key] for key in keys}, report=report)
