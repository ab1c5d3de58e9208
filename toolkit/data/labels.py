"""Turn labels, as numbers or names, into the model's class indices."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...detector.errors import InputError
from ...detector.tensors import Array
from ..lists import first_few

UNKNOWN = -1

_WHOLE_NUMBER = re.compile(r"(-?[0-9]{1,18})(?:[.,]0*)?")
_SCIENTIFIC = re.compile(r"-?[0-9](?:\.[0-9]+)?[eE]\+0[0-9]")
"""As spreadsheets and `numpy.savetxt` write numbers. A name such as 1e5 does not match."""
_ROWS_TO_CONTRADICT, _SHARE_TO_CONTRADICT = 5, 0.5
"""The model steadily gives a label one class if that gets this many of its rows, and this share."""


@dataclass(frozen=True)
class Labels:
    """The labels of a data set, as class indices."""

    indices: Array
    """One for each row, or UNKNOWN where it has no label."""
    names: dict[int, str]
    """What the data calls each class that it has."""
    notes: Sequence[str] = ()

    def accuracy(self, rows: Array, predicted: Array) -> float | None:
        known = self.indices[rows] != UNKNOWN
        return float((predicted == self.indices[rows])[known].mean()) if known.any() else None

    def contradiction(self, rows: Array, predicted: Array) -> str | None:
        """A warning, if the model's answers suggest that the labels are in the wrong order."""
        given, favourites = self.indices[rows], {}
        for label in self.names:
            votes = np.bincount(predicted[given == label], minlength=1)
            most = votes.max()
            if most >= _ROWS_TO_CONTRADICT and most > _SHARE_TO_CONTRADICT * votes.sum():
                favourites[label] = int(votes.argmax())
        # Several labels that all go to one class show a poor model, and not a wrong order.
        taken = list(favourites.values())
        moved = {k: v for k, v in favourites.items() if k != v and taken.count(v) == 1}
        if len(moved) < min(2, len(self.names)) or not moved:
            return None
        examples = "; ".join(
            f"'{self.names[k]}' is taken as class {k}, but the model says {v}"
            for k, v in list(moved.items())[:3]
        )
        return (
            f"The model's answers contradict the mapping of {len(moved)} labels ({examples}). "
            "Give the class names in the model's order with --classes."
        )


def map_labels(
    raw: Array | None,
    rows: int,
    classes: int,
    names: Sequence[str],
    known: Sequence[str] = (),
    order: Sequence[str] = (),
) -> Labels:
    """Map labels by `names` if there are any, else by number, else by `known`, else sorted.

    `names` are binding. `known` came with the model, and the data need not use them. `order`
    is the data set's own numbering of its labels, which comes before their sorted order.
    """
    if names and len(names) != classes:
        raise InputError(
            f"--classes has {len(names)} names, but the model has {classes} classes; "
            "name them all, in the model's order"
        )
    if raw is None:
        return Labels(np.full(rows, UNKNOWN), {})
    values, inverse = np.unique(_one_per_row(raw, rows, classes), return_inverse=True)
    texts = [_text(value) for value in values.tolist()]
    found = sorted(set(texts) - {""})
    numeric = all(map(_WHOLE_NUMBER.fullmatch, found))
    listed = [_text(name) for name in names]
    own = [_text(name) for name in order] if len(order) == classes else []
    # A model that was trained on a data set's class numbers lists those as its names.
    is_numbered = bool(own) and listed == list(map(str, range(classes)))
    if listed and not is_numbered and (not numeric or set(found) <= set(listed)):
        table = _by_name(found, listed)
    elif own and set(found) <= set(own):
        table = _by_synonym(found, known) or _by_name(found, own)
    elif numeric or values.dtype.kind == "f":
        table = _by_number(found, classes)
    elif matched := _by_synonym(found, known):
        table = matched
    elif len(found) == classes:
        table = {text: index for index, text in enumerate(found)}
    elif len(folded := sorted({text.casefold() for text in found})) == classes:
        table = _by_name(found, folded)
    else:
        note = (
            f"The labels were not used: the data has {len(found)} names ({first_few(found, 4)}) "
            f"and the model {classes} classes. Map them with --classes."
        )
        return Labels(np.full(rows, UNKNOWN), {}, [note])
    indices = np.array([table.get(text, UNKNOWN) for text in texts])[inverse]
    return Labels(indices, dict(sorted((index, text) for text, index in table.items())))


def own_labels(raw: Array, rows: int) -> Labels:
    """The data's own classes, in sorted order, whatever a model calls them."""
    texts, inverse = _distinct_texts(raw, rows)
    found = sorted(set(texts) - {""})
    if all(map(_WHOLE_NUMBER.fullmatch, found)):
        found.sort(key=int)
    table = {text: index for index, text in enumerate(found)}
    indices = np.array([table.get(text, UNKNOWN) for text in texts], np.int32)[inverse]
    return Labels(indices, dict(enumerate(found)))


def label_texts(raw: Array, rows: int) -> Array:
    """Each row's label as text, whether it was a number, a name or one-hot."""
    texts, inverse = _distinct_texts(raw, rows)
    return np.array(texts)[inverse]


def _distinct_texts(raw: Array, rows: int) -> tuple[list[str], Array]:
    """The distinct labels as text, with "" for NaN, and each row's place among them."""
    width = raw.shape[-1] if raw.ndim else 0
    values, inverse = np.unique(_one_per_row(raw, rows, width), return_inverse=True)
    return ["" if value != value else _text(value) for value in values.tolist()], inverse


def _one_per_row(raw: Array, rows: int, classes: int) -> Array:
    remedy = "give one class for each row, or leave the labels out"
    if raw.shape in ((rows, 1), (1, rows)):
        raw = raw.reshape(rows)
    if raw.ndim == 2 and len(raw) == rows and raw.dtype.kind in "biuf":
        if raw.shape[1] > classes or not np.allclose(raw.sum(axis=1), 1, atol=0.01):
            raise InputError(
                f"the labels have shape {list(raw.shape)}, and are not one-hot over the model's "
                f"{classes} classes; {remedy}"
            )
        return np.asarray(raw.argmax(axis=1))
    if raw.shape != (rows,):
        raise InputError(
            f"the labels have shape {list(raw.shape)}, but x has {rows} rows; {remedy}"
        )
    return raw.astype(str) if raw.dtype.kind == "O" else raw


def _text(value: object) -> str:
    """One spelling for 7, 07, 7.0 and 7E+00, for True and 1, and for an accent however stored."""
    value = int(value) if isinstance(value, bool) else value
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    text = unicodedata.normalize("NFC", text.strip())
    text = str(float(text)) if _SCIENTIFIC.fullmatch(text) else text
    return str(int(number[1])) if (number := _WHOLE_NUMBER.fullmatch(text)) else text


def _by_name(found: list[str], names: list[str]) -> dict[str, int]:
    exact = {name: index for index, name in enumerate(names)}
    loose = {name.casefold(): index for index, name in enumerate(names)}
    table = {text: exact.get(text, loose.get(text.casefold(), UNKNOWN)) for text in found}
    for text, index in table.items():
        if index == UNKNOWN:
            raise InputError(
                f"the label '{text}' is not among the class names ({first_few(names, 12)}); "
                "mend the label, or the names with --classes"
            )
    return table


def _by_synonym(found: list[str], names: Sequence[str]) -> dict[str, int] | None:
    """Match tabby to "tabby, tabby cat". Return None unless every label matches one class."""

    def plain(text: str) -> str:
        return re.sub(r"[\W_]+", " ", _text(text).casefold()).strip()

    parts: dict[str, set[int]] = defaultdict(set)
    wholes: dict[str, set[int]] = defaultdict(set)
    for index, name in enumerate(names):
        wholes[plain(name)].add(index)
        for part in name.split(","):
            parts[plain(part)].add(index)
    matches = {text: wholes[plain(text)] or parts[plain(text)] for text in found}
    if any(len(indices) != 1 for indices in matches.values()):
        return None
    return {text: min(indices) for text, indices in matches.items()}


def _by_number(found: list[str], classes: int) -> dict[str, int]:
    for text in found:
        if not (text.isdigit() and int(text) < classes):
            raise InputError(
                f"the data has the label {text}, but the model's classes are 0 to {classes - 1}; "
                "list the labels in the model's order with --classes"
            )
    return {text: int(text) for text in found}
