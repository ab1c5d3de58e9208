"""Tell by their names which arrays of an .npz or a mapping are rows, labels and other inputs."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

import numpy as np

from ....detector.errors import InputError
from ....detector.tensors import Array
from ..labels import label_texts
from ..masks import is_mask
from ..splits import choose_splits, find_split_column, role_of
from .array_views import ArrayView
from .sources import ArraySource, ReadRequest, RowArray
from .stored_array import StoredArray

_ROW_KEYS = (
    *("x", "images", "image", "imgs", "data"),
    *("inputs", "input", "features", "audio", "arr_0"),
)
_LABEL_KEYS = ("y", "labels", "label", "targets", "target", "classes", "arr_1")
_ANNOTATIONS = re.compile("label|target|mask|seg|weight", re.IGNORECASE)
"""An array with such a name is not taken for rows, though it may have their shape."""
_SPLITS = (
    *("", "train", "training", "val", "valid", "validation", "dev"),
    *("test", "testing", "eval", "holdout"),
)

Read = Callable[[str], Array | StoredArray]


def pick_arrays(keys: list[str], read: Read, where: str, request: ReadRequest) -> ArraySource:
    """`read` opens the array with one of the `keys`. Errors call the data `where`."""
    read = cache(read)
    others = {key: read(key) for key in _other_inputs(keys, where, request.inputs)}
    row_keys, label_keys = _keys_by_split(keys, where, request)
    rest = [key for key in keys if key not in (*others, *row_keys.values())]
    rows = {split: read(key) for split, key in row_keys.items()}
    sizes = {split: sum(array.shape[:1]) for split, array in rows.items()}

    # The splits either have an array each, or share one, with a column that gives each row's.
    (first, like), *further = rows.items()
    _, column = find_split_column([] if further else rest, partial(_column, read, sizes[first]))
    chosen, notes = choose_splits(Counter(column or sizes), request.selection)
    used = [first] if column else chosen
    labels = {s: read(label_keys[s])[...] for s in used if request.labels and s in label_keys}

    unread = _arrays_like(like, [key for key in rest if key not in label_keys.values()], read)
    why = f"only {', '.join(row_keys.values())} was taken for rows; save the others with them"
    source = ArraySource(
        ArrayView({s or row_keys[s]: rows[s] for s in used}) if used[1:] else rows[used[0]],
        _joined_labels(labels, {split: sizes[split] for split in used}),
        others,
        sum(unread.values()),
        notes=notes,
        skipped={f"the array {key}": why for key in unread},
    )
    if set(column) <= set(chosen):
        return source
    numbers = np.flatnonzero(np.isin(column, chosen))

    def kept(array: Array | StoredArray) -> RowArray:
        """An input without an entry for each row has one value for them all."""
        return ArrayView({"": array}, numbers) if array.shape[:1] == like.shape[:1] else array

    return replace(
        source,
        x=kept(like),
        labels=label_texts(labels[first], len(column))[numbers] if labels else None,
        others={key: kept(array) for key, array in others.items()},
    )


def _other_inputs(keys: list[str], where: str, inputs: Sequence[str]) -> list[str]:
    """The model's inputs besides the guarded one. Only an attention mask may be missing."""
    if missing := [name for name in inputs[1:] if name not in keys and not is_mask(name)]:
        raise InputError(
            f"the model also takes {', '.join(missing)}, which {where} lacks {_listed(keys)}; "
            "give a table, or an .npz with one array for each input, under the input's name"
        )
    return [name for name in inputs[1:] if name in keys]


def _keys_by_split(
    keys: list[str], where: str, request: ReadRequest
) -> tuple[dict[str, str], dict[str, str]]:
    """For each split, the key of its rows. And for each that has labels, the key of those."""
    (guarded, *others), asked = request.inputs, request.selection.labels
    rows = _row_keys([key for key in keys if key not in others], where, guarded)
    rest = [key for key in keys if key not in (*others, *rows.values())]
    found = _find(rest, _LABEL_KEYS if asked is None else [str(asked)])
    labels = {split: found[split] for split in rows if split in found}
    if asked is not None and not labels:
        raise InputError(f"--labels names no array of {where} {_listed(keys)}")
    roles = set(map(role_of, rows)) - {None}
    # Beside x_test, a plain x holds the training rows.
    plain = "train" if roles and "train" not in roles else ""
    return {s or plain: k for s, k in rows.items()}, {s or plain: k for s, k in labels.items()}


def _row_keys(keys: list[str], where: str, guarded: str) -> dict[str, str]:
    found = _find(keys, (guarded, *_ROW_KEYS))
    if guarded in keys:
        found[""] = guarded
    # Failing that, a split's rows may have no other name than the split's own.
    if found := found or _find(keys, [""]):
        return found
    unknown = [key for key in keys if key.lower() not in _LABEL_KEYS]
    if len(unknown) != 1:
        raise InputError(
            f"{where} has no array named x {_listed(keys)}; "
            "save the rows with numpy.savez(path, x=rows)"
        )
    return {"": unknown[0]}


def _find(keys: list[str], names: Sequence[str]) -> dict[str, str]:
    """For each split, the key that joins it to the earliest of `names`, as x_test or TestX do."""
    by_spelling = {_plain(key): key for key in keys}
    found: dict[str, str] = {}
    for split in _SPLITS:
        for name in map(_plain, names):
            for spelling in (name + split, split + name, f"{split}set{name}"):
                if spelling in by_spelling:
                    found.setdefault(split, by_spelling[spelling])
    return found


def _column(read: Read, rows: int, key: str) -> list[str]:
    """The array as text, if it has one plain value for each row."""
    with suppress(ValueError):
        if read(key).shape == (rows,):
            return list(label_texts(read(key)[...], rows).tolist())
    return []


def _arrays_like(rows: Array | StoredArray, keys: list[str], read: Read) -> dict[str, int]:
    """The length of each array that could hold more such rows."""
    found = {}
    for key in keys:
        # A pickled array that nccr has no use for is no reason to refuse the file.
        with suppress(ValueError):
            shape = () if _ANNOTATIONS.search(key) else read(key).shape
            if len(shape) > 1 and shape[1:] == rows.shape[1:]:
                found[key] = shape[0]
    return found


def _joined_labels(labels: dict[str, Array], sizes: dict[str, int]) -> Array | None:
    """The labels of several splits become text, so that a split without any can have ""."""
    if len(sizes) == 1 or not labels:
        return next(iter(labels.values()), None)
    return np.concatenate(
        [label_texts(labels.get(split, np.full(size, "")), size) for split, size in sizes.items()]
    )


def _plain(name: str) -> str:
    return re.sub("[_ /-]", "", name.lower())


def _listed(keys: list[str]) -> str:
    return f"(it has: {', '.join(keys[:8])})"
