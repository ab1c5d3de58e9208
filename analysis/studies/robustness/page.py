"""The page of a robustness study."""

from collections.abc import Mapping, Sequence
from itertools import accumulate

import numpy as np
from matplotlib.figure import Figure

from ....detector.tensors import Array
from ....toolkit.reports.images import house_style, plot_uri
from ..common.classifier import Classifier
from ..common.plots import bars, label
from ..common.result import Record, Section, pivot
from ..common.rows import LabelledSample
from .measures import Assessment

_MAP_ROWS, _MAP_NEURONS, _MOST_TICKS = 1000, 1000, 20


def sections(
    tables: Mapping[str, Sequence[Record]],
    ranked: Mapping[str, Assessment],
    maps: Mapping[str, str],
) -> list[Section]:
    withstood = {name: own.measures["ER PGD"] for name, own in ranked.items()}
    parts = [
        Section(
            "Models, from the lowest NCCR to the highest",
            "NCCR needs no attack, but it is only a hint. ER PGD is the direct measure, and a "
            "stronger attack could lower that too.",
            pivot(tables["models"], "measure", "model"),
            {
                "NCCR of each row: quartiles, and the mean as a triangle": _boxes(
                    {name: own.nccr for name, own in ranked.items()}, "NCCR"
                ),
                "Relative NCCR of each row": _boxes(
                    {name: own.relative for name, own in ranked.items()}, "Relative NCCR"
                ),
                "The share of rows that withstand PGD": bars(withstood, "ER PGD"),
            },
            brief=True,
        )
    ]
    if defence := tables["defence"]:
        text = f"Each model against the first, {defence[0]['original']}, on the clean rows."
        parts.append(Section("What changed", text, pivot(defence, "model", "measure")))
    for name in ranked:
        own = [record for record in tables["attacks"] if record["model"] == name]
        parts.append(
            Section(
                name,
                "FGSM and PGD keep to the radius. The others seek a small change of any size, on "
                "fewer rows. A dash means no success, or a measure that needs pictures.",
                pivot(own, "attack", "measure") if own else None,
                {"Each neuron on each row, sorted by class": maps[name]},
            )
        )
    return parts


def heat_map(classifier: Classifier, sample: LabelledSample) -> str:
    few = sample[:_MAP_ROWS]
    few = few[np.argsort(few.y, kind="stable")]
    neurons = classifier.read(few.x)[0]
    count = neurons.shape[1]
    neurons = neurons[:, :: -(-count // _MAP_NEURONS)]
    neurons = (neurons - neurons.min(axis=0)) / np.maximum(np.ptp(neurons, axis=0), 1e-12)
    classes, starts, sizes = np.unique(few.y, return_index=True, return_counts=True)
    step = -(-len(classes) // _MOST_TICKS)
    with house_style():
        figure = Figure(figsize=(9, 3.4))
        axes = figure.subplots()
        extent = (0, count, len(few), 0)
        image = axes.imshow(neurons, aspect="auto", extent=extent, interpolation="nearest")
        axes.vlines([*accumulate(classifier.widths)][:-1], 0, len(few), "white", linewidth=1)
        axes.set_yticks((starts + sizes / 2)[::step], [*map(str, classes[::step])])
        axes.set(xlabel="Neuron", ylabel="Class")
        figure.colorbar(image, label="Within the neuron's range")
        return plot_uri(figure)


def _boxes(values: Mapping[str, Array], x: str) -> str:
    with house_style():
        figure = Figure(figsize=(5.2, 0.9 + 0.4 * len(values)))
        axes = figure.subplots()
        axes.boxplot(
            [*values.values()],
            orientation="horizontal",
            tick_labels=[*map(label, values)],
            showmeans=True,
            widths=0.6,
            flierprops={"markersize": 2},
        )
        axes.invert_yaxis()
        axes.set(xlabel=x, xlim=(0, None))
        return plot_uri(figure)
