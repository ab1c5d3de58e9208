"""The page's plots."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ....detector.tensors import Array
from ....toolkit.reports.images import BLUE, GREY, ORANGE, class_chart, plot_uri
from ..findings import Scatter

_AMBER = "#d99a00"
_COLOURS = {"poisoned": ORANGE, "doubtful": _AMBER, "natural split": BLUE, "no split": GREY}


def silhouette_plot(classes: Sequence[Mapping[str, Any]]) -> str:
    """`classes` are the report's entries."""
    figure, axes = class_chart([entry["label"] for entry in classes])
    places = np.arange(len(classes))
    for status, colour in _COLOURS.items():
        if own := [place for place, entry in enumerate(classes) if entry["status"] == status]:
            axes.bar(own, [classes[i]["silhouette"] for i in own], color=colour, label=status)
    nulls = [entry["null"] for entry in classes]
    axes.hlines(nulls, places - 0.5, places + 0.5, color="black", label="null")
    axes.set(ylabel="Silhouette", ylim=(0, 1))
    figure.legend(loc="outside upper center", ncols=5)
    return plot_uri(figure)


def scatter_plot(scatter: Scatter, picked: Array, *, suspects: bool, along: str) -> str:
    """`picked` marks the scatter's rows that are suspects, or else in the group in question."""
    figure = Figure(figsize=(4.4, 3))
    axes = figure.subplots()
    groups = (
        (~picked, GREY, "the rest"),
        (picked, *((ORANGE, "suspects") if suspects else (BLUE, "the group"))),
    )
    for rows, colour, name in groups:
        axes.plot(
            scatter.positions[rows], scatter.nccr[rows], ".", color=colour, alpha=0.6, label=name
        )
    axes.set(xlabel=along, ylabel="NCCR")
    figure.legend(loc="outside upper center", ncols=2)
    return plot_uri(figure)
