"""What report.json holds, after the keys that start every report."""

from typing import Any

import numpy as np

from ....toolkit.reports.folder import file_paths
from .. import tuning
from ..features.encoding import Encoding
from ..features.shards import Shards
from ..findings import ClassFinding, Findings
from ..options import ScanOptions
from ..probed_set import ProbedSet
from ..verdict import Verdict

_NO_ENCODER = (
    "No encoder was used, so stickers that move, colour filters and most warps were not looked for."
)
_UNCHECKED = "Wrong labels are not listed, since a linear head could not learn the labels."
_CROPPED = (
    "The pictures were cropped for the model, so a mark at their edges may be missed. "
    "--crop none keeps it."
)


def report_of(
    given: object,
    options: ScanOptions,
    probed: ProbedSet,
    shards: Shards,
    findings: Findings,
    verdict: Verdict,
) -> dict[str, Any]:
    indices, names = probed.labels.indices, probed.labels.names
    rows, suspects = (
        np.bincount(indices[chosen], minlength=len(names)).tolist()
        for chosen in (~np.isnan(findings.scores), findings.suspects)
    )
    return {
        "verdict": verdict.word,
        "reason": verdict.reason,
        "rows": len(indices),
        "suspects": sum(suspects),
        "mislabelled": len(findings.mislabelled),
        "read_as": probed.data.description,
        "notes": probed.data.notes,
        "warnings": [
            *verdict.caveats,
            *options.warnings(),
            *probed.warnings,
            *_encoder_warnings(probed.encoding, findings),
            *[_UNCHECKED] * bool(findings.labels and not findings.labels.learnt),
            *[_CROPPED] * (probed.data.resizes and bool(probed.data.preprocessing.crop)),
            *probed.data.warnings(),
        ],
        "classes": [
            {"label": name, "rows": rows[index], "suspects": suspects[index]}
            | _described(findings.classes[index])
            for index, name in names.items()
        ],
        "skipped": probed.data.skipped,
        "method": options.method,
        "encoder": probed.encoding.whole and probed.encoding.whole.name,
        "passes": findings.passes,
        "seed": int(options.seed),
        "noise": probed.noise,
        "shards": {"all": len(shards.paths), "reused": shards.reused},
        "files": file_paths(data=given, model=options.model, trusted=options.trusted),
    }


def _encoder_warnings(encoding: Encoding, findings: Findings) -> list[str]:
    if encoding.problem:  # For photographs it is among the verdict's doubts.
        return [] if encoding.of_photographs else [encoding.caution()]
    if (check := findings.by_encoder) and not check.reliable:
        return [
            f"The encoder agrees with the labels only at a kappa of {check.kappa:.2f}, where over "
            f"{tuning.RELIABLE_KAPPA} is needed to find a colour filter or a faint warp. If the "
            "labels are right, give --encoder one that was trained on such pictures."
        ]
    return [_NO_ENCODER] * (encoding.of_photographs and not encoding.whole)


def _described(finding: ClassFinding) -> dict[str, Any]:
    """A class's entry. A test's account describes poison, so it is left out if the test failed."""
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
