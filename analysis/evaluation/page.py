"""An evaluation as one HTML page."""

from typing import Any

from ...toolkit.reports.images import house_style
from ...toolkit.reports.render import render
from ...toolkit.shares import FEWEST_FOR_A_SHARE
from ...training.fitting.report import Report
from . import plots
from .evaluate import Evaluation
from .evaluation_set import EvaluationSet
from .headlines import ATTACKERS, headlines, key, worst_classes
from .outcomes import AttackOutcome

_CLASSES = 50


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
            kind="picture" if eval_set.domain.modality.channel_axis else "trace",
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
        size = f"median change: L∞ {eval_set.domain.describe(linf)}, L2 {l2:.2g}, {l0:,.0f} values"
    threshold = calibration.threshold()
    return {
        "name": outcome.name,
        "size": size,
        "plot": plots.roc_and_scores(eval_set.clean.score, hits.score, threshold),
        "examples": [
            {
                "images": eval_set.domain.modality.draw(
                    example.after, example.before, bgr=eval_set.data.preprocessing.bgr
                ),
                "taken_for": eval_set.class_name(int(hits.prediction[row])),
                "head": hits.head[row] if hits.p_value[row] <= calibration.fpr else "",
            }
            for row, example in enumerate(outcome.gallery.examples)
        ],
    }
