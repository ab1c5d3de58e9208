"""Make index.html."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from ....toolkit.reports.folder import file_names
from ....toolkit.reports.images import house_style
from ....toolkit.reports.render import render
from ..clustering.silhouette import two_means
from ..findings import Findings
from ..probed_set import ProbedSet
from .gallery import thumbnails, trigger
from .plots import scatter_plot, silhouette_plot

_MOST_CLASSES, _MOST_PANELS, _NATURAL_PANELS = 60, 12, 2
_THUMBNAILS = 12
_URGENCY = ("poisoned", "doubtful", "natural split", "no split", "too small")


def page_of(probed: ProbedSet, findings: Findings, report: Mapping[str, Any]) -> bytes:
    entries = report["classes"]

    def rank(index: int) -> tuple[float, ...]:
        finding = findings.classes[index]
        urgency, strength = _URGENCY.index(finding.status), finding.evidence.strength
        return urgency, -entries[index]["suspects"], -strength, -(finding.silhouette or 0)

    ranked = sorted(findings.classes, key=rank)[:_MOST_CLASSES]
    alarming = sum(entries[index]["status"] in _URGENCY[:2] for index in ranked)
    drawn = [index for index in ranked if findings.classes[index].scatter]
    drawn = drawn[: min(alarming, _MOST_PANELS) or _NATURAL_PANELS]
    split = [entries[index] for index in sorted(ranked) if entries[index]["null"] is not None]
    with house_style(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # The browser's fonts draw the text.
        silhouettes = silhouette_plot(split) if split else None
        panels = [_panel(probed, findings, index, report) for index in drawn]
    return render(
        "scan.html",
        report=report,
        files=file_names(report),
        sound=probed.view.is_sound,
        photographs=probed.encoding.of_photographs,
        silhouettes=silhouettes,
        panels=panels,
        mislabelled=_mislabelled(probed, findings),
        undrawn=max(alarming - len(drawn), 0),
        classes=[entries[index] for index in ranked],
    )


def _mislabelled(probed: ProbedSet, findings: Findings) -> list[dict[str, Any]]:
    """The worst of the wrong labels."""
    if not (check := findings.labels):
        return []
    rows, labels = findings.mislabelled[:_THUMBNAILS], probed.labels
    return [
        shown
        | {
            "label": labels.names[labels.indices[row]],
            "looks_like": labels.names[check.looks_like[row]],
        }
        for row, shown in zip(rows.tolist(), thumbnails(probed, rows), strict=True)
    ]


def _panel(
    probed: ProbedSet, findings: Findings, index: int, report: Mapping[str, Any]
) -> dict[str, Any]:
    """What the page shows of one class: its group beside its other rows, and the trigger."""
    finding, rng = findings.classes[index], np.random.default_rng(0)
    scatter, suspects = finding.scatter, findings.suspects
    assert scatter is not None
    own, normal = probed.labels.indices == index, ~suspects & ~np.isnan(findings.scores)
    normal[findings.mislabelled] = False
    if poisoned := finding.status == "poisoned":
        picked = suspects[scatter.rows]
        group, rest = (rng.permutation(np.flatnonzero(own & rows)) for rows in (suspects, normal))
    else:
        picked = scatter.positions > two_means(scatter.positions)
        if finding.status != "doubtful" and picked.mean() > 0.5:
            picked = ~picked
        group, rest = scatter.rows[picked], scatter.rows[~picked]
    if finding.places:
        group = np.array(list(finding.places))
    # A stamp lies on the class's own rows, and other triggers on those of other classes.
    beneath = rng.permutation(np.flatnonzero(normal & (own == (finding.evidence.test == "stamp"))))
    along = "Place along the splitting direction" if report["method"] == "nccr" else "Score"
    if finding.evidence.test == "relabelled":
        along = "Strength of the mark, in deviations"
    # The mean of the suspects says nothing of a mark that moves.
    estimate = finding.status in _URGENCY[:2] and not finding.places and len(group) and len(beneath)
    return {
        **report["classes"][index],
        "scatter": scatter_plot(scatter, picked, suspects=poisoned, along=along),
        "points": len(picked),
        "share": float(picked.mean()),
        "group": thumbnails(probed, group[:_THUMBNAILS], finding.places),
        "placed": bool(finding.places),
        "rest": thumbnails(probed, rest[:_THUMBNAILS]),
        "trigger": trigger(probed, group, beneath) if estimate else [],
    }
