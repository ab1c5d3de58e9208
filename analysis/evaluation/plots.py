"""The plots of the evaluation's page."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from ...detector.tensors import Array
from ...toolkit.reports.images import BLUE, GREY, ORANGE, plot_uri
from ...training.fitting.report import Report
from .headlines import ATTACKERS

_BINS = 36
_PERCENT = FuncFormatter(lambda share, _: f"{100 * share:g}%")


def roc_and_scores(clean: Array, attacked: Array, threshold: float) -> str:
    figure = Figure((5.4, 2.1))
    curve, scores = figure.subplots(1, 2)
    # Flagging all above the k-th highest clean score gives k false alarms.
    alarms = np.unique(np.geomspace(1, len(clean), 120).round().astype(int))
    cuts = np.append(np.sort(clean)[::-1], -np.inf)[alarms]
    rates = alarms / len(clean)
    curve.plot(rates, rates, color=GREY, linewidth=0.7, label="chance")
    curve.step(rates, (attacked > cuts[:, None]).mean(axis=1), where="post", color=ORANGE)
    # The axis is logarithmic, so no false alarms are drawn as one.
    point = max((clean > threshold).mean(), rates[0]), (attacked > threshold).mean()
    curve.plot(*point, "o", color="black", markersize=4, clip_on=False, label="threshold")
    curve.legend(ncols=2, loc="lower center", bbox_to_anchor=(0.5, 0.97))
    curve.set(xscale="log", xlabel="False alarms", ylabel="Caught", ylim=(0, 1.03))
    curve.xaxis.set_major_formatter(_PERCENT)
    curve.xaxis.set_minor_formatter(NullFormatter())
    curve.yaxis.set_major_formatter(_PERCENT)

    both = np.concatenate([clean, attacked, [threshold]])
    finite = both[np.isfinite(both)]
    # The far tail of a blatant attack would squeeze the part that matters into one bar.
    low = min(finite.min(), threshold - 1)
    edges = np.linspace(low, min(finite.max() + 1, threshold + 3 * (threshold - low)), _BINS)
    for values, colour, label in ((clean, BLUE, "clean"), (attacked, ORANGE, "attacked")):
        shares = np.histogram(values.clip(edges[0], edges[-1]), edges)[0] / len(values)
        scores.stairs(shares, edges, fill=True, alpha=0.6, color=colour, label=label)
    scores.axvline(threshold, color="black", linestyle="--", linewidth=0.7)
    scores.set(xlabel="Score (the last bar holds all beyond)", yticks=[])
    scores.legend(ncols=2, loc="lower center", bbox_to_anchor=(0.5, 0.97))
    return plot_uri(figure)


def evasion(entries: Sequence[Report], rates: Sequence[str]) -> str:
    figure = Figure((3.6 * len(rates), 2.7))
    ticks = {entry["budget"]: entry["name"] for entry in entries}
    for axes, rate in zip(figure.subplots(1, len(rates), squeeze=False)[0], rates, strict=True):
        for (attacker, label), colour, marker in zip(
            ATTACKERS.items(), (ORANGE, GREY, BLUE), "osx", strict=True
        ):
            if own := [entry for entry in entries if entry["attacker"] == attacker]:
                budgets, shares = [e["budget"] for e in own], [e["evaded"][rate] for e in own]
                axes.plot(budgets, [s["rate"] for s in shares], marker + "-", c=colour, label=label)
                low, high = np.transpose([s["interval"] for s in shares])
                axes.fill_between(budgets, low, high, color=colour, alpha=0.12, linewidth=0)
        axes.set(xscale="log", xlabel="Epsilon", ylim=(0, 1.04))
        axes.set_ylabel(f"Evaded at {100 * float(rate):g}% false alarms")
        axes.set_xticks(list(ticks), list(ticks.values()))
        axes.minorticks_off()
        axes.yaxis.set_major_formatter(_PERCENT)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=len(rates))
    return plot_uri(figure)
