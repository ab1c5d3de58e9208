"""An evaluation as one HTML page."""

from typing import Any

import numpy as np

from ...detector.tensors import Array
from ...toolkit.reports.images import house_style, picture_uri
from ...toolkit.reports.render import render
from ...toolkit.shares import FEWEST_FOR_A_SHARE
from ...training.fitting.report import Report
from . import plots
from .bench import Bench
from .evaluate import Evaluation
from .headlines import ATTACKERS, headlines, key, worst_classes
from .outcomes import Example, Outcome

_CLASSES = 50


def page_of(found: Evaluation, report: Report, *, bundle: str, data: str) -> bytes:
    """`bundle` and `data` are names to show."""
    bench, rates, fpr = found.bench, [key(rate) for rate in report["rates"]], key(report["fpr"])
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
            kind="picture" if bench.domain.picture_axis else "trace",
            panels=[
                _panel(outcome, bench) | {"number": number}
                for number, outcome in enumerate([*found.outcomes, *strongest], 1)
                if len(outcome.successes)
            ],
        )


def _panel(outcome: Outcome, bench: Bench) -> dict[str, Any]:
    calibration, hits, size = bench.bundle.calibration, outcome.successes, ""
    if median := outcome.gallery.median_size:
        linf, l2, l0 = median.values()
        size = f"median change: L∞ {bench.domain.describe(linf)}, L2 {l2:.2g}, {l0:,.0f} values"
    threshold = calibration.threshold()
    return {
        "name": outcome.name,
        "size": size,
        "plot": plots.roc_and_scores(bench.clean.score, hits.score, threshold),
        "examples": [
            {
                "images": _images(example, bench),
                "taken_for": bench.class_name(int(hits.prediction[row])),
                "head": hits.head[row] if hits.p_value[row] <= calibration.fpr else "",
            }
            for row, example in enumerate(outcome.gallery.examples)
        ],
    }


def _images(example: Example, bench: Bench) -> list[str]:
    axis, before, after = bench.domain.picture_axis, example.before, example.after
    if axis is None:
        return [plots.trace(after, before)]

    def picture(unit: Array) -> str:
        pixels = np.moveaxis(unit, axis - 1, -1)
        return picture_uri(pixels[..., ::-1] if bench.data.preprocessing.bgr else pixels)

    if before is None:
        return [picture(after)]
    change = after - before
    enlarged = 0.5 + change / (2 * np.abs(change).max() or 1)
    return [picture(before), picture(enlarged), picture(after)]
