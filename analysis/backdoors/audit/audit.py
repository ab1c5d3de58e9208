"""Run a whole audit: open the model, search each class, judge, and write the results."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from ....detector.errors import NoGradientsError
from ....detector.runtime.devices import choose
from ....detector.runtime.options import RuntimeOptions
from ....toolkit.autodiff.device import reporting_a_full_gpu
from ....toolkit.data.readers.formats import Data
from ....toolkit.progress import Progress
from ....toolkit.reports.folder import OutputFolder
from ....training.fitting.budget import TimeBudget
from ..examined import ExaminedModel, examine
from ..options import AuditOptions
from ..searches.searcher import Searcher
from ..searches.smallest import ANY_OTHER
from .findings import AuditFindings, findings_of
from .page import page_of
from .report import AUDIT, report_of
from .sweep import sweep_classes
from .verdict import AuditVerdict, judge

MOST_ROWS = 500


@dataclass(frozen=True)
class Audit:
    """A finished audit. It has no findings if the model could not be searched."""

    verdict: AuditVerdict
    findings: AuditFindings | None = None


def audit_model(
    path: Path,
    given: Data,
    options: AuditOptions,
    folder: Path | None,
    runtime: RuntimeOptions,
    progress: Progress,
) -> dict[str, Any]:
    """Returns the report."""
    budget = TimeBudget(options.budget)
    with OutputFolder(folder, AUDIT, [path, given]) as output:
        model = examine(path, given, options, runtime, MOST_ROWS, progress)
        audit = run_audit(model, options.seed, budget, progress)
        report = report_of(model, audit.verdict, audit.findings, options.seed, path, given)
        if folder:
            output.write(report, page_of(model, audit.findings, report))
    return report


def run_audit(model: ExaminedModel, seed: int, budget: TimeBudget, progress: Progress) -> Audit:
    try:
        with torch.enable_grad(), reporting_a_full_gpu(choose(model.classifier.runtime.device)):
            progress("Searching for a trigger without a target", 0, 1)
            searcher = Searcher(model, seed)
            untargeted = searcher.search_shape(searcher.shapes[0], ANY_OTHER)
            progress("Searching for a trigger without a target", 1, 1)
            sweep = sweep_classes(searcher, model.classes, budget, seed, progress)
            findings = findings_of(model, searcher, sweep, untargeted)
    except NoGradientsError as error:
        reason = f"An audit needs the model's gradients, and {error}."
        return Audit(AuditVerdict("inconclusive", reason))
    return Audit(judge(model, findings), findings)
