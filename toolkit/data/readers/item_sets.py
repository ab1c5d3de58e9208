"""Read a data set that gives one item at a time, as torch's do."""

import io
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import EllipsisType
from typing import IO, Any, Protocol, runtime_checkable

import numpy as np
from PIL import Image

from ....detector.errors import InputError
from ....detector.preprocessing.columns import plain_name
from ....detector.preprocessing.sound import is_sound
from ....detector.tensors import Array
from ...modalities import Pictures, Sound
from ..labels import label_texts
from .delimited import LABEL_HEADERS
from .file_kinds import open_file
from .sources import ArraySource, FileSource, ReadRequest

_ROW_KEYS = ("x", "pixel_values", "input_values", "image", "img", "audio", "input", "features")
_ITEMS_TO_CHECK = 8


@runtime_checkable
class ItemSet(Protocol):
    """Its items are rows, pairs of a row and a label, or mappings that hold those."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> Any: ...


def read_items(items: ItemSet, request: ReadRequest) -> ArraySource | FileSource:
    """Tensors keep their values. Pillow's images, files' bytes and paths are read as files."""
    if not len(items):
        raise InputError("the data set has no items")
    first = items[0]
    row_key, label_key = _keys(first, request)
    rows = _ItemField(items, row_key)
    checked = np.linspace(0, len(items) - 1, _ITEMS_TO_CHECK).astype(int).tolist()
    if not all(np.array_equal(_plain(rows.of(i)), _plain(rows.of(i))) for i in checked):
        raise InputError(
            "the data set gives another row each time that it is asked for the same item; "
            "give it without its random augmentation"
        )
    labels, order = None, _class_names(items)
    if request.labels and label_key is not None:
        labels = _labels(items, _ItemField(items, label_key), checked, order)
    if isinstance(rows.of(0), Image.Image | bytes | str | os.PathLike):
        with _as_file(rows.of(0)) as file:
            kind = Sound if is_sound(file) else Pictures
        return FileSource(
            *(list(map(str, range(len(items)))), lambda name: _as_file(rows.of(int(name)))),
            labels=None if labels is None else label_texts(labels, len(items)).tolist(),
            kind=kind,
            class_order=order,
        )
    keys = [name for name in request.inputs[1:] if isinstance(first, Mapping) and name in first]
    others = {name: _ItemRows(_ItemField(items, name)) for name in keys}
    return ArraySource(_ItemRows(rows), labels, others, class_order=order)


@dataclass(frozen=True)
class _ItemField:
    """One part of each item, or with no `key` the whole of it."""

    items: ItemSet
    key: int | str | None

    def of(self, index: int) -> Any:
        return self.items[index] if self.key is None else self.items[index][self.key]


class _ItemRows:
    """A field's tensors as one array, which reads only the items that it is asked for."""

    def __init__(self, field: _ItemField) -> None:
        self._field, first = field, _plain(field.of(0))
        self.dtype, self.shape = first.dtype, (len(field.items), *first.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Array | slice | EllipsisType) -> Array:
        numbers = (rows if isinstance(rows, np.ndarray) else np.arange(len(self))[rows]).tolist()
        values = [_plain(self._field.of(number)) for number in numbers]
        for number, value in zip(numbers, values, strict=True):
            if value.shape != self.shape[1:]:
                raise InputError(
                    f"item {number} of the data set has shape {list(value.shape)}, and the first "
                    f"{list(self.shape[1:])}; give it a transform that brings all to one size"
                )
        return np.stack(values)


def _keys(item: Any, request: ReadRequest) -> tuple[int | str | None, int | str | None]:
    """Where an item has its row, and where its label."""
    asked = request.selection.labels
    replace(request, selection=replace(request.selection, labels=None)).refuse_selection()
    if isinstance(item, tuple) or (isinstance(item, list) and not np.isscalar(item[0])):
        if asked is not None and not (str(asked).isdecimal() and 1 < int(asked) <= len(item)):
            raise InputError(f"labels is a place in the data set's items, from 2 to {len(item)}")
        if asked is None and len(item) > 2 and request.labels:
            raise InputError(
                f"the data set's items have {len(item)} parts; name the label's, as in labels=2"
            )
        return 0, int(asked or 2) - 1 if len(item) > 1 else None
    if not isinstance(item, Mapping):
        request.refuse_selection()
        return None, None
    row = next((key for key in (request.inputs[0], *_ROW_KEYS) if key in item), None)
    if row is None or (asked is not None and asked not in item):
        wanted = asked if row else f"{request.inputs[0]}, x or image"
        raise InputError(
            f"the data set's items lack {wanted} (they have: {', '.join(map(str, item))})"
        )
    headed = (key for key in item if plain_name(str(key)) in LABEL_HEADERS)
    return row, asked or ("label" if "label" in item else next(headed, None))


def _labels(items: ItemSet, field: _ItemField, checked: list[int], names: Sequence[str]) -> Array:
    """torchvision's sets list their labels, which saves decoding every picture for them."""
    listed = _plain(getattr(items, "targets", ()))
    if listed.shape != (len(items),) or any(
        (listed[i] != _plain(field.of(i))).any() for i in checked
    ):
        listed = np.stack([_plain(field.of(index)) for index in range(len(items))])
    is_numbered = listed.ndim == 1 and listed.dtype.kind in "iu" and listed.min() >= 0
    return np.array(names)[listed] if is_numbered and listed.max() < len(names) else listed


def _class_names(items: Any) -> list[str]:
    """A transform of the labels may have made the set's own names wrong."""
    while not hasattr(items, "classes") and hasattr(items, "dataset"):  # As a Subset has.
        items = items.dataset
    names = None if getattr(items, "target_transform", None) else getattr(items, "classes", None)
    return list(map(str, names)) if isinstance(names, list | tuple) else []


def _plain(value: Any) -> Array:
    return np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)


def _as_file(value: Any) -> IO[bytes]:
    if not isinstance(value, Image.Image):
        return io.BytesIO(value) if isinstance(value, bytes) else open_file(Path(value))
    # A bare copy has no EXIF tag by which it would be turned once more.
    bare, file = value.copy(), io.BytesIO()
    bare.info.pop("exif", None)
    bare.save(file, "TIFF" if bare.mode in ("CMYK", "F", "I", "YCbCr") else "PNG", compress_level=0)
    file.seek(0)
    return file
