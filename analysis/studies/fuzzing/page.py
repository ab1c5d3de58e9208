"""The page of a fuzzing study."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from ....detector.tensors import Array
from ....toolkit.reports.images import house_style, plot_uri
from ..common.cache import Step
from ..common.classifier import Classifier
from ..common.plots import bars, curves
from ..common.result import Record, Section, pivot
from ..common.rows import LabelledSample

SEEDS = "Seeds alone"

_EXAMPLES = 6


def sections(
    tables: Mapping[str, Sequence[Record]],
    found: Mapping[str, Step],
    seeds: LabelledSample,
    classifier: Classifier,
) -> list[Section]:
    growth = {title: [r for r in tables["growth"] if r["method"] == title] for title in found}
    lines = {
        title: ([r["passes"] for r in own], [r["value"] for r in own])
        for title, own in growth.items()
    }
    broken = {title: step["measures"]["seeds broken"] for title, step in found.items()}
    parts = [
        Section(
            "Faults",
            "DeepXplore and DeepHunter make their own kinds of change, which may go far beyond "
            "the radius, and may leave a row that no person would give the seed's label. The "
            "others stay within it.",
            pivot(tables["faults"], "method", "measure"),
            {
                "Faults found as the budget is spent": curves(lines, "Passes per seed", "Faults"),
                "Seeds with a fault": bars(broken, "Share of seeds"),
            },
            brief=True,
        ),
        Section(
            "Coverage",
            "Of the seeds together with every test that the generator ran, failing or not.",
            pivot(tables["coverage"], "method", "measure"),
        ),
    ]
    if pictures := classifier.pictures(seeds.domain):
        plots = {}
        for title, step in found.items():
            if count := len(step["x"]):
                some = np.unique(np.linspace(0, count - 1, _EXAMPLES).astype(int))
                own, x = seeds[step["owners"][some]], step["x"][some]
                classes = own.y, classifier.logits(x).argmax(axis=1)
                plots[title] = _examples([pictures.view(own.x), pictures.view(x)], classes)
        text = "Seeds above and their faults below, with the model's answers. All are in the files."
        parts.append(Section("Examples", text, plots=plots))
    return parts


def _examples(views: Sequence[Array], classes: Sequence[Array]) -> str:
    with house_style():
        figure = Figure(figsize=(5.2, 2.1))
        for line, view, answers in zip(figure.subplots(2, _EXAMPLES), views, classes, strict=True):
            for axes in line:
                axes.set_axis_off()
            for axes, picture, answer in zip(line, view, answers, strict=False):
                planes = np.moveaxis(picture[:3], 0, -1) if len(picture) >= 3 else picture[0]
                axes.imshow(planes, "gray", vmin=0, vmax=1, interpolation="nearest")
                axes.set_title(str(answer), fontsize=9, pad=2)
        return plot_uri(figure)
