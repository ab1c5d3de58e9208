"""Match the columns of a table to a model's inputs."""

import re
from collections.abc import Mapping, Sequence
from math import prod
from typing import Any, Protocol, runtime_checkable

import numpy as np

from ..errors import InputError
from ..tensors import TEXT, Array, TensorSpec, as_sent

_NAMES_TO_SHOW = 8


@runtime_checkable
class Frame(Protocol):
    """A data frame, such as pandas' or Polars'."""

    @property
    def columns(self) -> Any: ...

    def __getitem__(self, name: Any, /) -> Any: ...


def plain_name(name: str) -> str:
    """One spelling for File Name, file_name and filename."""
    return re.sub(r"[\W_]", "", name.casefold())


def width_of(spec: TensorSpec) -> int:
    return prod(spec.row_shape)


def places_of(wanted: Sequence[str], header: Sequence[str], where: str) -> list[int]:
    """Where a table has these columns. Exporters respell names, so a near spelling will do."""
    exact: dict[str, list[int]] = {}
    near: dict[str, list[int]] = {}
    for place, name in enumerate(header):
        exact.setdefault(name, []).append(place)
        near.setdefault(plain_name(name), []).append(place)
    found = {name: exact.get(name) or near.get(plain_name(name), []) for name in wanted}
    if missing := [name for name, places in found.items() if not places]:
        raise InputError(
            f"{where} lacks the column{'s' * (len(missing) > 1)} {_listed(missing)} (it has "
            f"{_listed(header)}); head them so, in the line above the rows"
        )
    if twice := [name for name, places in found.items() if len(places) > 1]:
        raise InputError(f"{where} has several columns named '{twice[0]}'; keep one of them")
    return [found[name][0] for name in wanted]


def column_names(inputs: Sequence[TensorSpec], given: Sequence[str]) -> Sequence[str]:
    """The column for each of a row's values, input by input. It is empty if nothing names them."""
    sent = as_sent(inputs)
    width = sum(map(width_of, sent))
    if given and len(given) != width:
        raise InputError(
            f"--columns has {len(given):,} names, but the model takes {width:,} values in a row; "
            "name them all, in the model's order"
        )
    return given or ([spec.name for spec in sent] if width == len(sent) > 1 else [])


def by_input(inputs: Sequence[TensorSpec], columns: Sequence[Array]) -> dict[str, Array]:
    """What a client would send, from a column for each of a row's values. Rows come first."""
    sent, start = {}, 0
    for spec in as_sent(inputs):
        own, start = columns[start : start + width_of(spec)], start + width_of(spec)
        sent[spec.name] = np.stack(own, axis=1).reshape(len(own[0]), *spec.row_shape)
    return sent


def frame_inputs(
    frame: Frame, inputs: Sequence[TensorSpec], names: Sequence[str]
) -> Mapping[str, Array]:
    """A frame's rows as the model's inputs. `names` are those of the bundle's columns, if any."""
    header, sent = list(frame.columns), as_sent(inputs)
    specs = [spec for spec in sent for _ in range(width_of(spec))]
    if names := column_names(inputs, names):
        header = [header[i] for i in places_of(names, list(map(str, header)), "the frame")]
    elif len(header) != len(specs):
        raise InputError(
            f"the frame has {len(header):,} columns, and the model takes {sent[0].shape_text}; "
            "give just its columns, in its order"
        )
    columns = [
        _typed(np.asarray(frame[name]), spec.dtype, name)
        for name, spec in zip(header, specs, strict=True)
    ]
    values = by_input(inputs, columns)
    return {spec.name: spec.from_rows(values[spec.name]) for spec in sent}


def _typed(column: Array, dtype: str, name: object) -> Array:
    if dtype == TEXT:
        typed, good = column, np.array([isinstance(value, str) for value in column.tolist()])
    else:
        numbers = column if column.dtype.kind in "biuf" else np.array(list(map(_number, column)))
        typed, good = held_as(numbers, dtype)
    if not good.all():
        row = int(good.argmin())
        raise InputError(
            f"row {row} of the frame has {column[row : row + 1].tolist()[0]!r:.40} in the column "
            f"'{name}', where the model takes {kind_of(dtype)}; mend or drop such rows"
        )
    return typed


def held_as(numbers: Array, dtype: str) -> tuple[Array, Array]:
    """The numbers in this dtype, and whether each is still itself, but for a float's rounding."""
    with np.errstate(all="ignore"):
        typed = numbers.astype(dtype)
    return typed, np.isfinite(typed) if typed.dtype.kind == "f" else typed == numbers


def kind_of(dtype: str) -> str:
    """What a column of this dtype holds, for messages."""
    kinds = {"O": "text", "f": "a number", "b": "true or false"}
    return kinds.get(np.dtype(dtype).kind, f"a whole number ({dtype})")


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return np.nan


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_TO_SHOW
    return ", ".join(names[:_NAMES_TO_SHOW]) + f" and {more:,} more" * (more > 0)
