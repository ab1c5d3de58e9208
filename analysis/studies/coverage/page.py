"""The page of a coverage study."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from ....toolkit.reports.images import BLUE, house_style, plot_uri
from ..common.cache import Step
from ..common.plots import Curve, curves, plain_ticks
from ..common.result import Record, Section, pivot

_MOST_BARS = 100


def sections(tables: Mapping[str, Sequence[Record]], found: Step) -> list[Section]:
    sizes, measures = zip(*found["growth"], strict=True)
    lines: dict[str, Curve] = {name: (sizes, [at[name] for at in measures]) for name in measures[0]}

    def growth(*starts: str, y: str = "Share covered", scale: str = "log") -> str:
        chosen = {name: line for name, line in lines.items() if name.startswith(starts)}
        return curves(chosen, "LabelledDataset", y, scale=scale)

    return [
        Section(
            "Coverage",
            "High coverage says that the rows vary. It does not say that the model is robust.",
            pivot(tables["coverage"], "measure", "model"),
            brief=True,
        ),
        Section(
            "Growth",
            "As the rows are added in the data's own order. Where a curve is flat, more rows of "
            "the same kind add nothing by that criterion.",
            plots={
                "Neuron coverage, by threshold": growth("NC"),
                "Ranges and strongest neurons": growth("KMNC", "NBC", "SNAC", "TKNC"),
                "Patterns": growth("TKNP", y="Distinct patterns", scale="linear"),
                "Surprise coverage": growth("LSC", "DSC"),
            },
        ),
        Section(
            "Surprise",
            "surprise.csv has each row's values. The highest are the least like the training "
            "data, and are good ones to look at or to label first.",
            plots={
                f"{name}; {found[name]['beyond']:,} rows lie beyond the last bucket": (
                    _histogram(name, found)
                )
                for name in ("LSA", "DSA")
            },
        ),
    ]


def _histogram(name: str, found: Step) -> str:
    counts, start, span = found[f"{name} counts"], found[name]["start"], found[name]["span"]
    used = np.flatnonzero(counts)
    first, last = (used[0], used[-1] + 1) if len(used) else (0, 1)
    cuts = np.arange(first, last, -((first - last) // _MOST_BARS))
    heights = np.add.reduceat(counts, cuts)
    edges = start + span * np.append(cuts, last) / len(counts)
    with house_style():
        figure = Figure(figsize=(5.2, 2.6))
        axes = figure.subplots()
        axes.stairs(heights, edges, fill=True, color=BLUE)
        axes.set(xlabel=name, ylabel="LabelledDataset")
        axes.set_ylim(0.7, 2 * max(heights.max(), 5))
        axes.set_yscale("log")
        plain_ticks(axes.yaxis)
        return plot_uri(figure)
