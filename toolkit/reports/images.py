"""Plots and pictures as data URIs.

Pages show them in `img` elements, where a browser runs no script that a label might put in an SVG.
"""

import base64
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from ...detector.preprocessing.pictures import unit_image
from ...detector.tensors import Array

BLUE, ORANGE, GREY = "#2166ac", "#d6604d", "#8a8f98"


_TRACE_POINTS, _LONGEST_LABEL = 150, 16
_STYLE = {
    "font.size": 9,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "svg.fonttype": "none",
    "svg.hashsalt": "nccr",
}


@contextmanager
def house_style() -> Iterator[None]:
    """Draw plots in the pages' style, whatever the user's own matplotlibrc says."""
    with matplotlib.style.context(["default", _STYLE]):
        yield


def class_chart(names: Sequence[str]) -> tuple[Figure, Axes]:
    """An empty chart with a place for each class, numbered from 0 along the bottom."""
    figure = Figure(figsize=(min(4 + 0.3 * len(names), 11), 3))
    axes, labels = figure.subplots(), [_short(name) for name in names]
    crowded = max(map(len, labels)) > (2 if len(names) > 15 else 4)
    axes.set_xticks(range(len(names)), labels, rotation=90 * crowded)
    axes.set(xlabel="Class", xlim=(-0.7, len(names) - 0.3))
    return figure, axes


def plot_uri(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return _uri("image/svg+xml", buffer)


def picture_uri(unit: Array, longest_side: int = 128) -> str:
    """`unit` is [height, width, channels] in 0..1. Three channels or more are shown in colour."""
    image = unit_image(unit)
    image.thumbnail((longest_side, longest_side), Image.Resampling.NEAREST)
    buffer = io.BytesIO()
    image.save(buffer, "PNG")
    return _uri("image/png", buffer)


def trace_uri(after: Array, before: Array | None) -> str:
    """A flattened row as a line. Below it is its change from `before`, on a scale of its own."""
    series = [(after, BLUE)] if before is None else [(after, BLUE), (after - before, GREY)]
    figure = Figure((2.4, 0.5 * len(series)))
    for (axes,), (values, colour) in zip(
        figure.subplots(len(series), squeeze=False), series, strict=True
    ):
        parts = np.array_split(values.ravel(), min(_TRACE_POINTS, values.size))
        low, high = [part.min() for part in parts], [part.max() for part in parts]
        axes.fill_between(range(len(parts)), low, high, color=colour, linewidth=0.7)
        axes.set_axis_off()
    return plot_uri(figure)


def _short(label: str) -> str:
    shown = "".join(letter if letter.isprintable() else "?" for letter in label)
    return shown if len(shown) <= _LONGEST_LABEL else f"{shown[: _LONGEST_LABEL - 1]}…"


def _uri(kind: str, buffer: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"
