"""Draw every neuron's activation on every row of a sample."""

from itertools import accumulate
from math import ceil

import numpy as np
from matplotlib.figure import Figure

from ....toolkit.reports.images import house_style, plot_uri
from ..common.model import StudiedModel
from ..common.rows import LabelledSample

_MOST_ROWS, _MOST_NEURONS, _MOST_TICKS = 1000, 1000, 20


@house_style()
def activation_map(classifier: StudiedModel, sample: LabelledSample) -> str:
    """A heat map with the rows sorted by class, and a white line between layers."""
    few = sample[:_MOST_ROWS]
    few = few[np.argsort(few.y, kind="stable")]
    count = sum(classifier.widths)
    neurons = classifier.neurons(few.x)[0][:, :: ceil(count / _MOST_NEURONS)]
    neurons = (neurons - neurons.min(axis=0)) / np.maximum(np.ptp(neurons, axis=0), 1e-12)
    classes, starts, sizes = np.unique(few.y, return_index=True, return_counts=True)
    step = ceil(len(classes) / _MOST_TICKS)
    axes = (figure := Figure(figsize=(9, 3.4))).subplots()
    extent = (0, count, len(few), 0)
    image = axes.imshow(neurons, aspect="auto", extent=extent, interpolation="nearest")
    axes.vlines([*accumulate(classifier.widths)][:-1], 0, len(few), "white", linewidth=1)
    axes.set_yticks((starts + sizes / 2)[::step], [*map(str, classes[::step])])
    axes.set(xlabel="Neuron", ylabel="Class")
    figure.colorbar(image, label="Within the neuron's range")
    return plot_uri(figure)
