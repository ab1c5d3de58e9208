"""The plots and the table of predictors on a correlation study's page."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from ....toolkit.reports.images import BLUE, GREY, ORANGE, plot_uri
from ..common.result import Record
from .analysis import TARGET
from .statistics import SIGNIFICANT

_KINDS = {
    "natural": ("natural", GREY),
    "retrained": ("retrained", BLUE),
    "adversarially trained": ("adversarial", ORANGE),
}
"""The legend's word and the colour for each kind of model."""


def predictor_table(predictors: Sequence[Record]) -> list[list[str]]:
    def interval(record: Record, prefix: str = "") -> str:
        low, high = record[f"{prefix}low"], record[f"{prefix}high"]
        return "-" if low is None else f"{low:.2f}…{high:.2f}"

    table = [["Measure", "Tau", "Interval", "p", "Strength", "NCCR's lead"]]
    for r in predictors:
        cells = ["-"] * 4
        if r["label"]:
            cells = [f"{r['coefficient']:.2f}", interval(r), f"{r['p_corrected']:.2g}", r["label"]]
        table.append([r["measure"], *cells, interval(r, "nccr_lead_")])
    return table


def scatter(name: str, family: Sequence[Record], measures: Sequence[Record]) -> str:
    """Each model's robustness against the measure `name`."""
    values = {(record["model"], record["measure"]): record["value"] for record in measures}
    axes = (figure := Figure(figsize=(3.5, 3))).subplots()
    for kind, (label, colour) in _KINDS.items():
        if models := [record["model"] for record in family if record["kind"] == kind]:
            x, y = np.array(
                [[values[m, measure] for m in models] for measure in (name, TARGET)], float
            )
            axes.plot(x, y, "o", color=colour, alpha=0.8, label=label)
    axes.set(xlabel=name, ylabel=TARGET)
    axes.locator_params("x", nbins=4)
    figure.legend(loc="outside upper center", ncols=3, columnspacing=0.6, handletextpad=0)
    return plot_uri(figure)


def heat_map(pairs: Sequence[Record]) -> str:
    """The matrix of coefficients, with a dot on each significant one."""
    names = list(dict.fromkeys(pair[end] for pair in pairs for end in ("first", "second")))
    count = len(names)
    values, significant = np.full((count, count), np.nan), np.zeros((count, count), bool)
    for pair in (pair for pair in pairs if pair["label"]):
        i, j = names.index(pair["first"]), names.index(pair["second"])
        values[[i, j, i, j], [j, i, i, j]] = pair["coefficient"], pair["coefficient"], 1, 1
        significant[[i, j], [j, i]] = pair["p_corrected"] < SIGNIFICANT
    side = 1.3 + 0.13 * count
    axes = (figure := Figure(figsize=(side + 0.5, side))).subplots()
    axes.set_facecolor("#c8ccd2")
    image = axes.imshow(values, "RdBu", vmin=-1, vmax=1, interpolation="nearest")
    rows, columns = np.nonzero(significant)
    axes.scatter(columns, rows, 3, [*np.where(np.abs(values[significant]) > 0.6, "white", "black")])
    axes.set_xticks(range(count), names, rotation=90, fontsize=7)
    axes.set_yticks(range(count), names, fontsize=7)
    figure.colorbar(image, shrink=0.6)
    return plot_uri(figure)
