"""What `nccr.repair` returns."""

from dataclasses import dataclass, field
from typing import Any

from ..audit.result import AuditResult


@dataclass(frozen=True, kw_only=True)
class RepairResult:
    """What a repair did. Nothing in it shows that the new model is clean."""

    targets: list[int]
    """The numbers of the classes whose triggers were unlearnt."""
    accuracy_before: float | None
    """On rows held out. None if the data has no labels."""
    accuracy_after: float | None
    agreement: float
    """The share of those rows on which the two models give the same answer."""
    before: AuditResult
    after: AuditResult
    report: dict[str, Any] = field(repr=False)
    """What `nccr repair --json` prints."""

    @staticmethod
    def of(report: dict[str, Any]) -> "RepairResult":
        keys = ("targets", "accuracy_before", "accuracy_after", "agreement")
        before, after = (AuditResult.of(report[when]) for when in ("before", "after"))
        return RepairResult(
            **{k: report[k] for k in keys}, before=before, after=after, report=report
        )
