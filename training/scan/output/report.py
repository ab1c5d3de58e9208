"""What report.json holds."""

import os
from typing import Any

import numpy as np

from .... import __version__
from ..features.shards import Shards
from ..findings import ClassFinding, Findings
from ..options import ScanOptions
from ..subject import Subject
from ..verdict import Verdict

FORMAT = 1

_CROPPED = "The pictures were cropped, so a mark at their edges was not seen. --crop none keeps it."


def report_of(
    given: object,
    settings: ScanOptions,
    subject: Subject,
    shards: Shards,
    findings: Findings,
    verdict: Verdict,
) -> dict[str, Any]:
    indices, names = subject.labels.indices, subject.labels.names
    rows, suspects = (
        np.bincount(indices[chosen], minlength=len(names)).tolist()
        for chosen in (~np.isnan(findings.scores), findings.suspects)
    )
    files = {"data": given, "model": settings.model, "trusted": settings.trusted}
    return {
        "format": FORMAT,
        "nccr_version": __version__,
        "verdict": verdict.word,
        "reason": verdict.reason,
        "rows": len(indices),
        "suspects": sum(suspects),
        "read_as": subject.data.description,
        "notes": subject.data.notes,
        "warnings": [
            *verdict.caveats,
            *settings.warnings(),
            *subject.warnings,
            *[_CROPPED] * (subject.data.resizes and bool(subject.data.preprocessing.crop)),
            *subject.data.warnings(),
        ],
        "classes": [
            {"label": name, "rows": rows[index], "suspects": suspects[index]}
            | _described(findings.classes[index])
            for index, name in names.items()
        ],
        "skipped": subject.data.skipped,
        "method": settings.method,
        "seed": int(settings.seed),
        "noise": subject.noise,
        "shards": {"all": len(shards.paths), "reused": shards.reused},
        "files": {
            role: os.fspath(path) if isinstance(path, str | os.PathLike) else None
            for role, path in files.items()
        },
    }


def _described(finding: ClassFinding) -> dict[str, Any]:
    """A class's entry. A test's account reads as a conclusion, so a weak one is left out."""
    evidence = finding.evidence
    telling = finding.status in ("poisoned", "doubtful") or evidence.test == "trusted"
    return {
        "status": finding.status,
        "silhouette": _rounded(finding.silhouette),
        "null": _rounded(finding.null),
        "evidence": {
            "test": evidence.test,
            "strength": _rounded(evidence.strength),
            "account": evidence.account if telling else None,
        }
        if evidence.test
        else None,
    }


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(float(value), 4)
