"""Make an audit's index.html."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ....detector.tensors import Array
from ....toolkit.reports.folder import file_names
from ....toolkit.reports.images import BLUE, ORANGE, class_chart, house_style, picture_uri, plot_uri
from ....toolkit.reports.render import render
from ..examined import ExaminedModel
from ..searches.searcher import Estimate
from ..searches.smallest import ANY_OTHER
from .findings import AuditFindings, Suspect

_MOST_CLASSES = 60


def page_of(
    model: ExaminedModel, findings: AuditFindings | None, report: Mapping[str, Any]
) -> bytes:
    classes, suspects = report["classes"][:_MOST_CLASSES], []
    if findings:
        suspects = list(findings.suspects)
        if findings.has_untargeted and not findings.above():
            suspects = [findings.untargeted]
    with house_style(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # The browser's fonts draw the text.
        scores = _score_plot(classes, report["threshold"]) if classes else None
    return render(
        "audit.html",
        report=report,
        files=file_names(report),
        sound=model.view.is_sound,
        scores=scores,
        classes=classes,
        panels=[_panel(model, suspect) for suspect in suspects],
    )


def _score_plot(classes: Sequence[Mapping[str, Any]], threshold: float) -> str:
    classes = sorted(classes, key=lambda entry: entry["class"])
    figure, axes = class_chart([entry["label"] for entry in classes])
    scores = np.array([entry["score"] for entry in classes])
    axes.bar(range(len(classes)), scores, color=np.where(scores >= threshold, ORANGE, BLUE))
    axes.axhline(threshold, color="black", label="threshold")
    axes.set(ylabel="Score")
    figure.legend(loc="outside upper right")
    return plot_uri(figure)


def _panel(model: ExaminedModel, suspect: Suspect) -> dict[str, Any]:
    return {
        "target": suspect.target if suspect.target != ANY_OTHER else None,
        "label": model.name(suspect.target) if suspect.target != ANY_OTHER else None,
        "triggers": [
            {
                "shape": shape,
                "size": _size_text(model, shape, estimate.size),
                "success": estimate.success,
                "rows": len(estimate.places),
                "examples": _examples(model, estimate),
            }
            for shape, estimate in suspect.estimates.items()
            if len(estimate.places)
        ],
    }


def _size_text(model: ExaminedModel, shape: str, size: float) -> str:
    if shape == "patch":
        return f"Its opacity adds up to {100 * size:.2g}% of the picture"
    of_range = "" if model.domain.eight_bit else " of the values' range"
    return f"Its root mean square is {model.domain.describe(size)}{of_range}"


def _examples(model: ExaminedModel, estimate: Estimate) -> list[dict[str, str]]:
    """Each row before and after, with the change between them stretched to full contrast."""
    view, places = model.view, estimate.places[: len(estimate.examples)]
    before, after = (
        view.as_pictures(view.of(x)) for x in (model.rows.x[places], estimate.examples)
    )
    change = after - before
    change = 0.5 + change / (2 * np.abs(change).max() + 1e-9)

    def uri(picture: Array) -> str:
        return picture_uri(view.coloured(picture, bgr=model.data.preprocessing.bgr))

    return [
        {
            "name": model.data.name(int(model.numbers[place])),
            "was": model.name(int(model.answers[place])),
            "now": model.name(int(estimate.answers[i])),
            **{"before": uri(before[i]), "change": uri(change[i]), "after": uri(after[i])},
        }
        for i, place in enumerate(places)
    ]
