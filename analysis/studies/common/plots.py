"""Plots that several studies draw."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from ....toolkit.reports.images import BLUE, house_style, plot_uri

Curve = tuple[Sequence[float], Sequence[float | None]]

_LONGEST_LABEL = 28
_DASHES = ("-", "--", ":")


def label(name: str) -> str:
    """Matplotlib hides a legend's entry that begins with an underscore."""
    text = "".join(letter if letter.isprintable() else "?" for letter in name)
    half = _LONGEST_LABEL // 2
    short = text if len(text) <= _LONGEST_LABEL else f"{text[: half - 1]}…{text[-half:]}"
    return f" {short}" if short.startswith("_") else short


def plain_ticks(axis: Axis) -> None:
    """A logarithmic axis would write its labels as formulas, which the house style turns off."""
    axis.set_major_formatter("{x:,.0f}")
    axis.set_minor_formatter("")


def curves(lines: Mapping[str, Curve], x: str, y: str, *, scale: str = "linear") -> str:
    with house_style():
        figure = Figure(figsize=(5.2, 3.3))
        axes = figure.subplots()
        for number, (name, (along, values)) in enumerate(lines.items()):
            style = _DASHES[number // 10 % len(_DASHES)]
            axes.plot(along, np.array(values, float), style, marker=".", label=label(name))
        axes.set(xlabel=x, ylabel=y, xscale=scale)
        if scale == "linear":
            axes.locator_params("x", integer=True, nbins=6)
        else:
            plain_ticks(axes.xaxis)
        axes.set_ylim(bottom=min(axes.get_ylim()[0], 0))
        figure.legend(loc="outside right upper")
        return plot_uri(figure)


def bars(values: Mapping[str, float | None], x: str) -> str:
    with house_style():
        figure = Figure(figsize=(5.2, 0.9 + 0.28 * len(values)))
        axes, places = figure.subplots(), range(len(values))
        drawn = axes.barh(places, np.array([*values.values()], float), color=BLUE)
        axes.bar_label(drawn, fmt="{:.4g}", padding=2)
        axes.set_yticks(places, [*map(label, values)])
        axes.invert_yaxis()
        axes.margins(x=0.12)
        axes.set_xlabel(x)
        return plot_uri(figure)
