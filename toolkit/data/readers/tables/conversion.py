"""Turn a table into a model's arrays, in one pass. They lie in a temporary file, not in memory."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from .....detector.errors import InputError
from .....detector.preprocessing.columns import column_names, held_as, kind_of, width_of
from .....detector.tensors import FREE, MAX_CATEGORY_LENGTH, TEXT, Array, TensorSpec
from ....modalities.tables import could_be_pixels
from ...splits import choose_splits, find_split_column
from ..array_views import ConvertedArray
from ..sources import ArraySource, ReadRequest, RowArray, TableChunk, TableSource, require_few_rows
from ..stored_array import StoredArray, UnpackedFile
from .matching import match_columns

CELLS_AT_ONCE = 2**17
MAX_TABLE_COLUMNS, MAX_CATEGORIES = 10_000, 100_000


def require_few_columns(count: int, where: object) -> None:
    if count > MAX_TABLE_COLUMNS:
        raise InputError(
            f"{where} has {count:,} columns, and the limit is {MAX_TABLE_COLUMNS:,}; "
            "keep the ones that the model takes, or save the rows with numpy.savez"
        )


def table_as_arrays(
    table: TableSource, inputs: Sequence[TensorSpec], request: ReadRequest, *, scales: bool = False
) -> tuple[ArraySource, Sequence[str]]:
    """The rows, and the names of their columns. With `scales`, options describe them as pixels."""
    taken = column_names(inputs, request.columns)
    headings = ["" if name in taken else name for name in table.header]
    split_column, splits = find_split_column(headings, partial(column_texts, table))
    wanted, notes = _wanted_rows(splits, table.splits, request)
    match = match_columns(table, inputs, request, split_column)
    guarded = inputs[0]
    if FREE in guarded.row_shape:
        guarded = replace(guarded, row_shape=(len(match.values),))
    store, labels = _RowStore(table, [guarded, *inputs[1:]], match.values), list[Array]()
    label = [match.label] if match.label is not None and request.labels else []
    for chunk in _chosen(table, [*match.values, *label], wanted):
        store.add(chunk)
        labels += [_as_labels(chunk.columns[-1], table, place) for place in label]
    if not store.rows:
        raise InputError(f"{table.where} has no rows")
    x, *others = store.arrays()
    is_picture = scales or len(inputs[0].row_shape) > 1 or FREE in inputs[0].row_shape
    if is_picture and store.holds_bytes and could_be_pixels(x.shape[1]):
        x = ConvertedArray(x, lambda values: values.astype(np.uint8))
    given = table.labels if table.labels is None or wanted is None else table.labels[wanted]
    names = [table.header[place] for place in match.values]
    source = ArraySource(
        x,
        np.concatenate(labels) if labels else given,
        {spec.name: array for spec, array in zip(inputs[1:], others, strict=True)},
        numbers=None if wanted is None else np.flatnonzero(wanted),
        description=f"a table, of which the model takes {len(names):,} columns",
        notes=[*notes, *match.notes, *table.notes],
        skipped=table.skipped,
        documents=table.documents,
        class_order=table.class_names.get(table.header[label[0]], ()) if label else (),
        clean_copy=table.clean_copy,
    )
    return source, taken or (names if len(set(names) - {""}) == len(names) else [])


def _as_labels(cells: Array, table: TableSource, place: int) -> Array:
    """A class number becomes its name, if the table has names. A missing label becomes ""."""
    values, inverse = np.unique(cells, return_inverse=True)
    names = dict(enumerate(table.class_names.get(table.header[place], ())))
    texts = [
        "" if value != value else names.get(value, "") if names else str(value)
        for value in values.tolist()
    ]
    return np.array([text[:MAX_CATEGORY_LENGTH] for text in texts], str)[inverse]


def column_texts(table: TableSource, heading: str) -> list[str]:
    """A whole column of labels or splits. Rows with the same text share one object."""
    place = list(table.header).index(heading)
    parts = (_as_labels(chunk.columns[0], table, place) for chunk in table.chunks([place]))
    return [sys.intern(text) for part in parts for text in part.tolist()]


def _wanted_rows(
    by_row: list[str], by_file: Sequence[tuple[str, int]], request: ReadRequest
) -> tuple[Array | None, list[str]]:
    """Whether each row lies in a split that is read, or None if all do. And what to say of that."""
    runs, sizes = [(split, 1) for split in by_row] or by_file or [("", 0)], Counter[str]()
    for split, count in runs:
        sizes[split] += count
    chosen, notes = choose_splits(sizes, request.selection)
    if len(chosen) == len(sizes):
        return None, notes
    return np.repeat([split in chosen for split, _ in runs], [count for _, count in runs]), notes


def _chosen(table: TableSource, places: list[int], wanted: Array | None) -> Iterator[TableChunk]:
    start = 0
    for chunk in table.chunks(places):
        require_few_rows(end := start + chunk.rows, table.where)
        if wanted is None:
            yield chunk
        elif len(kept := np.flatnonzero(wanted[start:end])):
            places_in_file = list(map(chunk.place_of, kept.tolist()))
            columns = [cells[kept] for cells in chunk.columns]
            yield TableChunk(columns, len(kept), places_in_file.__getitem__)
        start = end


class _RowStore:
    """A temporary file of records, each with one row's values for all of a model's inputs."""

    def __init__(self, table: TableSource, inputs: Sequence[TensorSpec], places: list[int]) -> None:
        self._table, self._inputs, self._places = table, inputs, places
        # Text is stored as its number among the categories that were met.
        self._record = np.dtype(
            [(s.name, "int32" if s.dtype == TEXT else s.dtype, (width_of(s),)) for s in inputs]
        )
        self._slots = [
            (spec.name, place, spec.parts[place].dtype if spec.parts else spec.dtype)
            for spec in inputs
            for place in range(width_of(spec))
        ]
        self._file, self._categories = UnpackedFile(None, table.where), dict[str, int]()
        self.rows, self.holds_bytes = 0, True

    def add(self, chunk: TableChunk) -> None:
        records, faults = np.zeros(chunk.rows, self._record), []
        for (name, place, dtype), cells, column in zip(
            self._slots, chunk.columns, self._places, strict=False
        ):
            records[name][:, place], good = self._typed(cells, dtype)
            if not good.all():
                faults.append((row := int(good.argmin()), column, cells[row], dtype))
        if faults:
            raise self._fault(chunk, *min(faults, key=lambda fault: fault[:2]))
        self.holds_bytes &= bool(held_as(records[self._inputs[0].name], "uint8")[1].all())
        self._file.append(records.tobytes())
        self.rows += chunk.rows

    def arrays(self) -> Iterator[RowArray]:
        categories, size = np.array(list(self._categories), str), self._record.itemsize
        for spec in self._inputs:
            assert self._record.fields
            kind, offset, *_ = self._record.fields[spec.name]
            shape, strides = (self.rows, *kind.shape), (size, kind.base.itemsize)
            array = StoredArray(self._file, offset, kind.base, shape, strides=strides)
            yield ConvertedArray(array, categories.take) if spec.dtype == TEXT else array

    def _typed(self, cells: Array, dtype: str) -> tuple[Array, Array]:
        """The cells as they are stored, and whether each holds what the model takes."""
        if dtype != TEXT:
            return held_as(self._table.numbers(cells) if cells.dtype == TEXT else cells, dtype)
        texts = ["" if cell != cell else str(cell) for cell in cells.tolist()]
        codes = [self._categories.setdefault(text, len(self._categories)) for text in texts]
        if len(self._categories) > MAX_CATEGORIES:
            raise InputError(
                f"{self._table.where} has over {MAX_CATEGORIES:,} different categories, which is "
                "the limit; give a sample"
            )
        return np.array(codes), np.array([0 < len(text) <= MAX_CATEGORY_LENGTH for text in texts])

    def _fault(
        self, chunk: TableChunk, row: int, column: int, cell: object, dtype: str
    ) -> InputError:
        title = self._table.header[column]
        where = f"the column '{title}'" if title else f"column {column + 1}"
        found = "no value" if cell != cell or cell == "" else f"'{cell!s:.40}'"
        wanted = kind_of(dtype) + f" of at most {MAX_CATEGORY_LENGTH} characters" * (dtype == TEXT)
        return InputError(
            f"{chunk.place_of(row)} has {found} in {where}, where the model takes {wanted}; "
            "fill in what your clients would send, or drop such rows"
        )
