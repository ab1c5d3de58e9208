"""The plots that the studies' templates draw from tidy tables. Each returns a data URI."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from ....detector.tensors import Array
from ....toolkit.reports.images import BLUE, plot_uri

_Records = Iterable[Mapping[str, Any]]

_WIDTH, _LONGEST_LABEL, _MOST_BARS = 5.2, 28, 100
_DASHES = ("-", "--", ":")
"""Matplotlib has ten colours, so each further ten curves get another kind of line."""


def curves(
    records: _Records, by: str, x: str, xlabel: str, ylabel: str, scale: str = "linear"
) -> str:
    """One curve of the values against the column `x`, for each name in the column `by`."""
    axes = (figure := Figure(figsize=(_WIDTH, 3.3))).subplots()
    for number, (name, points) in enumerate(_grouped(records, by, x, "value")):
        axes.plot(*points, _DASHES[number // 10 % len(_DASHES)], marker=".", label=name)
    axes.set(xlabel=xlabel, ylabel=ylabel, xscale=scale)
    if scale == "linear":
        axes.locator_params("x", integer=True, nbins=6)
    else:
        _plain_ticks(axes.xaxis)
    axes.set_ylim(bottom=min(axes.get_ylim()[0], 0))
    figure.legend(loc="outside right upper")
    return plot_uri(figure)


def bars(records: _Records, by: str, xlabel: str) -> str:
    """One bar for each record, named by the column `by`."""
    names, values = zip(*((_label(r[by]), r["value"]) for r in records), strict=True)
    axes = (figure := Figure(figsize=(_WIDTH, 0.9 + 0.28 * len(names)))).subplots()
    drawn = axes.barh(range(len(names)), np.array(values, float), color=BLUE, tick_label=names)
    axes.bar_label(drawn, fmt="{:.4g}", padding=2)
    axes.invert_yaxis()
    axes.margins(x=0.12)
    axes.set_xlabel(xlabel)
    return plot_uri(figure)


def boxes(records: _Records, by: str, x: str, xlabel: str) -> str:
    """One box plot of the column `x`, for each name in the column `by`."""
    groups = _grouped(records, by, x)
    axes = (figure := Figure(figsize=(_WIDTH, 0.9 + 0.4 * len(groups)))).subplots()
    axes.boxplot(
        [values for _, (values,) in groups],
        orientation="horizontal",
        tick_labels=[name for name, _ in groups],
        showmeans=True,
        widths=0.6,
        flierprops={"markersize": 2},
    )
    axes.invert_yaxis()
    axes.set(xlabel=xlabel, xlim=(0, None))
    return plot_uri(figure)


def histogram(counts: Array, start: float, span: float, xlabel: str) -> str:
    """`counts` are of equal buckets over the span. Empty ends are cut, and the rest merged."""
    used = np.flatnonzero(counts)
    first, last = (used[0], used[-1] + 1) if len(used) else (0, 1)
    cuts = np.arange(first, last, -((first - last) // _MOST_BARS))
    heights = np.add.reduceat(counts, cuts)
    axes = (figure := Figure(figsize=(_WIDTH, 2.6))).subplots()
    axes.stairs(heights, start + span * np.append(cuts, last) / len(counts), fill=True, color=BLUE)
    axes.set(xlabel=xlabel, ylabel="Rows", ylim=(0.7, 2 * max(heights.max(), 5)), yscale="log")
    _plain_ticks(axes.yaxis)
    return plot_uri(figure)


def _grouped(records: _Records, by: str, *columns: str) -> list[tuple[str, Array]]:
    """For each name in the column `by`, its label and its values as [columns, records]."""
    groups: dict[str, list[list[float | None]]] = {}
    for record in records:
        groups.setdefault(record[by], []).append([record[column] for column in columns])
    return [(_label(name), np.array(rows, float).T) for name, rows in groups.items()]


def _label(name: str) -> str:
    """A short, printable name. Matplotlib would leave "_name" out of a legend."""
    text = "".join(letter if letter.isprintable() else "?" for letter in name)
    half = _LONGEST_LABEL // 2
    short = text if len(text) <= _LONGEST_LABEL else f"{text[: half - 1]}…{text[-half:]}"
    return f" {short}" if short.startswith("_") else short


def _plain_ticks(axis: Axis) -> None:
    """A logarithmic axis would write its labels as formulas, which the house style turns off."""
    axis.set_major_formatter("{x:,.0f}")
    axis.set_minor_formatter("")
