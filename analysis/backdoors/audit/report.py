"""What an audit's report.json holds."""

from math import exp
from pathlib import Path
from typing import Any

from ....toolkit.reports.folder import ReportKind, file_paths
from ..examined import ExaminedModel
from . import thresholds
from .findings import AuditFindings, Suspect
from .verdict import BLIND_SPOTS, AuditVerdict

AUDIT = ReportKind(command="audit", format=1, title="[A-Za-z ]+: nccr audit of ")

_ENOUGH_ROWS, _ENOUGH_CLASSES = 200, 5
_FEW_CLASSES = (
    "With so few classes there is little to compare each with, so either verdict is often wrong. "
    "Look at the triggers on the page."
)


def report_of(
    model: ExaminedModel,
    verdict: AuditVerdict,
    findings: AuditFindings | None,
    seed: int,
    path: Path | None,
    given: object,
) -> dict[str, Any]:
    few = f"There are only {len(model.rows)} rows. The thresholds were set with 500."
    report = {
        "verdict": verdict.word,
        "reason": verdict.reason,
        "targets": list(verdict.targets),
        "warnings": [
            *verdict.caveats,
            *[few] * (len(model.rows) < _ENOUGH_ROWS),
            *[_FEW_CLASSES] * (model.classes < _ENOUGH_CLASSES),
            *model.warnings(),
        ],
        "cannot_see": list(BLIND_SPOTS),
        **model.described(),
        "model_classes": model.classes,
        "threshold": findings and round(findings.threshold, 3),
        "classes": _classes(model, findings) if findings else [],
        "untargeted": findings
        and {
            "ratio": findings.untargeted_ratio and round(findings.untargeted_ratio, 3),
            "threshold": thresholds.UNTARGETED,
            "triggers": _triggers(findings.untargeted),
        },
        "seed": seed,
        "files": file_paths(model=path, data=given),
    }
    return AUDIT.versioned(report)


def _classes(model: ExaminedModel, findings: AuditFindings) -> list[dict[str, Any]]:
    tried = {suspect.target: _triggers(suspect) for suspect in findings.suspects}
    return [
        {
            "class": index,
            "label": model.name(index),
            "score": round(standing.score, 3),
            "searches": {
                name: {
                    "ratio": round(exp(excess), 3),
                    "deviations": round(standing.deviations[name], 3),
                }
                for name, excess in standing.excess.items()
            },
            "triggers": tried.get(index, []),
        }
        for index, standing in findings.standings.items()
    ]


def _triggers(suspect: Suspect) -> list[dict[str, Any]]:
    return [
        {
            "shape": shape,
            "size": float(f"{estimate.size:.3g}"),
            "rows": len(estimate.places),
            "success": round(estimate.success, 3),
        }
        for shape, estimate in suspect.estimates.items()
    ]
