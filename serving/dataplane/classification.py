"""Triton's `class_count`: an output's largest values as "value:index:label" texts."""

from collections.abc import Sequence
from math import prod

import numpy as np

from ...detector.errors import InputError
from ...detector.tensors import FREE, Array, TensorSpec
from ..limits import MAX_CLASSIFICATIONS


def checked_class_count(count: object, spec: TensorSpec, rows: int) -> int:
    """How many classes to give for each row, from what the client asked for."""
    if type(count) is not int or count < 0:
        raise InputError(f"the classification of '{spec.name}' must be a whole number from 0")
    if count and np.dtype(spec.dtype).kind not in "fiu":
        raise InputError(f"output '{spec.name}' holds no scores to rank; drop its class_count")
    if FREE not in spec.row_shape:
        count = min(count, prod(spec.row_shape))
    if rows * count > MAX_CLASSIFICATIONS:
        raise InputError(
            f"rows times class_count may be {MAX_CLASSIFICATIONS:,}, not {rows * count:,}; "
            "ask for fewer classes"
        )
    return count


def top_classes(rows: Array, count: int, labels: Sequence[str] = ()) -> Array:
    """From [rows, ...] to [rows, count]. Of equal values the lower index comes first.

    The labels are added if there is one for each of a row's values.
    """
    flat = rows.reshape(len(rows), -1)
    order = np.argsort(-flat.astype(np.float64), axis=1, kind="stable")[:, :count]
    form = "{:f}:{}" if flat.dtype.kind == "f" else "{}:{}"
    values = np.take_along_axis(flat, order, axis=1)
    texts = list(map(form.format, values.ravel().tolist(), order.ravel().tolist()))
    if len(labels) == flat.shape[1]:
        texts = [f"{t}:{labels[i]}" for t, i in zip(texts, order.ravel().tolist(), strict=True)]
    return np.array(texts, object).reshape(order.shape)


def listed_scores(texts: Array, size: int) -> tuple[Array, Array] | None:
    """Undo `top_classes`. Returns a tensor's `size` values, flat, and which of them were listed.

    Triton may add ":label" to a text, and ranks the whole tensor at once if the model does not
    batch. Returns None if the texts are no such ranking.
    """
    lists = len(texts) if texts.ndim > 1 else 1
    if not texts.size or size % lists:
        return None
    values = np.zeros((lists, size // lists))
    listed = np.zeros(values.shape, bool)
    try:
        for row, ranking in enumerate(texts.reshape(lists, -1).tolist()):
            for text in ranking:
                value, index = text.split(b":")[:2]
                values[row, int(index)], listed[row, int(index)] = float(value), True
    except (IndexError, ValueError):
        return None
    return values.ravel(), listed.ravel()
