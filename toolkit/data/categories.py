"""Notice a category that is spelt in another way than the model knows it."""

from collections import Counter

import numpy as np
import onnx

from ...detector.graph.columns import listed_categories
from ...detector.tensors import TEXT
from ..lists import first_few
from .dataset import Dataset

_ROWS_TO_READ, _VALUES_TO_NAME = 100_000, 4


def unknown_categories(graph: onnx.GraphProto, data: Dataset) -> list[str]:
    """A warning, since a model may take 'MALE' for none of its categories and still answer."""
    texts = (spec.name for spec in data.inputs if spec.dtype == TEXT)
    known = {name: listed for name in texts if (listed := listed_categories(graph, name))}
    if not known:
        return []
    unknown: Counter[tuple[str, str]] = Counter()
    for _, batch in data.scan(np.arange(min(len(data), _ROWS_TO_READ))):
        for name, listed in known.items():
            values = batch.others[name].ravel().tolist()
            unknown.update((name, value) for value in values if value not in listed)
    named = [f"'{value}' in {name} ({count:,})" for (name, value), count in unknown.most_common()]
    return [
        f"The model does not know these categories: {first_few(named, _VALUES_TO_NAME)}. They "
        "reach it as they are, so check their spelling."
    ] * bool(named)
