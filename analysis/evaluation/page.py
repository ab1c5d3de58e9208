"""An evaluation as one HTML page."""

from typing import Any

import numpy as np

from ...toolkit.data.domain import Domain
from ...toolkit.data.table_domain import TableDomain
from ...toolkit.reports.images import house_style
from ...toolkit.reports.render import render
from ...toolkit.shares import FEWEST_FOR_A_SHARE
from ...training.fitting.report import Report
from . import plots
from .evaluate import Evaluation
from .evaluation_set import EvaluationSet
from .headlines import ATTACKERS, headlines, key, worst_classes
from .outcomes import AttackExample, AttackOutcome

_CLASSES, _FIELDS = 50, 4


def page_of(found: Evaluation, report: Report, *, bundle: str, data: str) -> bytes:
    """`bundle` and `data` are names to show."""
    eval_set, rates, fpr = (
        found.eval_set,
        [key(rate) for rate in report["rates"]],
        key(report["fpr"]),
    )
    # Of each attacker's budgets, the one at which most rows evaded, and of those the least.
    strongest = [
        max(
            own,
            key=lambda outcome: (outcome.successes.p_value > report["fpr"]).sum() / outcome.tried,
        )
        for attacker in ATTACKERS
        if (own := [each.outcome for each in found.evasions if each.attacker == attacker])
    ]
    with house_style():
        return render(
            "evaluation.html",
            bundle=bundle,
            data=data,
            report=report,
            rates=rates,
            fpr=fpr,
            fewest=FEWEST_FOR_A_SHARE,
            attackers=ATTACKERS,
            headlines=headlines(report),
            classes=worst_classes(report)[:_CLASSES],
            evasion_plot=report["adaptive"] and plots.evasion(report["adaptive"], rates),
            kind=_kind(eval_set.domain),
            panels=[
                _panel(outcome, eval_set) | {"number": number}
                for number, outcome in enumerate([*found.outcomes, *strongest], 1)
                if len(outcome.successes)
            ],
        )


def _panel(outcome: AttackOutcome, eval_set: EvaluationSet) -> dict[str, Any]:
    calibration, hits, size = eval_set.bundle.calibration, outcome.successes, ""
    if median := outcome.gallery.median_size:
        linf, l2, l0 = median.values()
        largest = eval_set.domain.describe(linf / eval_set.domain.stated(1))
        size = f"median change: L∞ {largest}, L2 {l2:.2g}, {l0:,.0f} values"
    threshold = calibration.threshold()
    return {
        "name": outcome.name,
        "size": size,
        "plot": plots.roc_and_scores(eval_set.clean.score, hits.score, threshold),
        "examples": [
            {
                **_shown(example, eval_set),
                "taken_for": eval_set.class_name(int(hits.prediction[row])),
                "head": hits.head[row] if hits.p_value[row] <= calibration.fpr else "",
            }
            for row, example in enumerate(outcome.gallery.examples)
        ],
    }


def _kind(domain: Domain) -> str:
    if isinstance(domain, TableDomain):
        return "table"
    return "picture" if domain.modality.channel_axis else "trace"


def _shown(example: AttackExample, eval_set: EvaluationSet) -> dict[str, list[str]]:
    """A table's row is shown by the fields that changed most, or else that lie furthest out."""
    domain, after, before = eval_set.domain, example.after, example.before
    if not isinstance(domain, TableDomain):
        bgr = eval_set.data.preprocessing.bgr
        return {"images": domain.modality.draw(after, before, bgr=bgr), "fields": []}
    moved = np.abs(after - (0.5 if before is None else before))
    changed = [column for column in np.argsort(-moved, kind="stable") if moved[column] > 1e-6]
    # Unit space keeps about four digits of a standard deviation.
    step = 10.0 ** (np.floor(np.log10(domain.table.spreads)) - 3)
    rows = [
        (domain.from_unit(r)[0] / step).round() * step for r in (before, after) if r is not None
    ]
    fields = [
        f"{domain.table.names[column]}: {' → '.join(f'{row[column]:.6g}' for row in rows)}"
        for column in changed[:_FIELDS]
    ]
    more = len(changed) - _FIELDS
    return {"images": [], "fields": fields + [f"and {more} more"] * (more > 0)}
