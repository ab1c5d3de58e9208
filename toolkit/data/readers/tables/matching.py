"""Tell which columns of a table the model takes, and which has the labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .....detector.errors import InputError
from .....detector.preprocessing.columns import column_names, places_of, plain_name, width_of
from .....detector.tensors import FREE, TEXT, TensorSpec, as_sent
from ....lists import first_few
from ..delimited import COUNTER_HEADERS, LABEL_HEADERS
from ..sources import ReadRequest, TableSource

_NAMES_TO_SHOW = 6


@dataclass(frozen=True)
class ColumnMatch:
    """The places in a table of what a model needs."""

    values: list[int]
    """One for each of a row's values, in the model's order."""
    label: int | None
    notes: Sequence[str] = ()


def match_columns(
    table: TableSource, inputs: Sequence[TensorSpec], request: ReadRequest, split: int | None
) -> ColumnMatch:
    """`split` is the place of the column that gives each row's split, if there is one."""
    places = [place for place in range(len(table.header)) if place != split]
    if not (names := column_names(inputs, request.columns)):
        return _by_order(table, inputs, request, places)
    values = places_of(names, table.header, table.where)
    rest = [place for place in places if place not in values]
    label = label_column(table, rest, request)
    unused = [
        name for place in rest if plain_name(name := table.header[place]) not in COUNTER_HEADERS
    ]
    if label is None and request.labels and table.labels is None and unused:
        return ColumnMatch(values, None, [no_labels_note(unused)])
    return ColumnMatch(values, label)


def no_labels_note(unused: Sequence[str]) -> str:
    return f"No column is headed as labels. Name one with --labels; unused are: {_few(unused)}."


def label_column(table: TableSource, places: Sequence[int], request: ReadRequest) -> int | None:
    """The column that `--labels` names, or the one of these that is headed or typed as labels."""
    header = table.header
    if (asked := request.selection.labels) is not None:
        if str(asked) not in header and str(asked).isdecimal() and 0 < int(asked) <= len(header):
            return int(asked) - 1
        return places_of([str(asked)], header, f"--labels: {table.where}")[0]
    for found in (
        [place for place in places if plain_name(header[place]) == "label"],
        [place for place in places if header[place] in table.class_names],
        [place for place in places if plain_name(header[place]) in LABEL_HEADERS - {"category"}],
        [place for place in places if plain_name(header[place]) == "category"],
    ):
        if len(found) > 1 and request.labels:
            raise InputError(
                f"{table.where} could have its labels in {_few([header[i] for i in found])}; "
                "name the column with --labels"
            )
        if found:
            return found[0]
    return None


def _by_order(
    table: TableSource, inputs: Sequence[TensorSpec], request: ReadRequest, places: list[int]
) -> ColumnMatch:
    """For a model that does not name its columns. Columns are left out until the count is right."""
    sent, header = as_sent(inputs), table.header
    if len(sent) > 1:
        raise InputError(
            f"the model takes {' and '.join(map(str, sent))}, and does not name their columns; "
            "list those of each input in turn with --columns"
        )
    label = None if table.labels is not None else label_column(table, places, request)
    first = next(table.chunks(places), None)
    text = {
        place
        for place, cells in zip(places, first.columns if first else (), strict=False)
        if cells.dtype == TEXT and np.isnan(table.numbers(cells)).mean() > 0.5
    }
    if label is None and table.labels is None and places[-1] in text:
        label = places[-1]
    counters = {i for i in places if any(header) and plain_name(header[i]) in COUNTER_HEADERS}
    width, is_sure = width_of(sent[0]), request.selection.labels is not None
    options = [{label, *counters, *text}, {label, *text}, {label, *counters}, {label}]
    for left_out in options + [counters | text, counters, set()] * (not is_sure):
        values = [place for place in places if place not in left_out]
        if len(values) == width or (FREE in sent[0].row_shape and values):
            named = [header[place] for place in values]
            note = (
                f"The model does not name its columns, so they were taken in order: {_few(named)}."
            )
            return ColumnMatch(values, label if label in left_out else None, [note] * any(named))
    usable = [header[i] or str(i + 1) for i in places if i not in options[0]]
    remedy = "list the model's columns, in its order, with --columns"
    if len(usable) == width + 1 and label is None:
        remedy = f"name the column of labels, as in --labels {usable[-1]}, or {remedy}"
    elif not request.takes_table:
        remedy = "if it lists files by their ids, give their folder as the data, and it as --labels"
    raise InputError(
        f"{table.where} has {len(usable):,} columns of numbers ({_few(usable)}), and the model "
        f"takes {sent[0].shape_text}; {remedy}"
    )


def _few(names: Sequence[str]) -> str:
    return first_few(names, _NAMES_TO_SHOW)
