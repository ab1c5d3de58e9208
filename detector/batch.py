"""Rows on their way to a model, with whatever else the model takes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from .errors import InputError
from .tensors import Array, TensorSpec, as_sent


@dataclass(frozen=True)
class Batch:
    """Every array has the rows on its first axis, wherever the model wants them."""

    x: Array
    """The guarded input."""
    others: Mapping[str, Array] = field(default_factory=dict)
    """The other inputs, which take no noise."""

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: slice | Array) -> "Batch":
        return Batch(self.x[rows], {name: value[rows] for name, value in self.others.items()})

    @property
    def form(self) -> tuple[tuple[int, ...], ...]:
        """Batches of one form can be joined."""
        return tuple(value.shape[1:] for value in (self.x, *self.others.values()))

    @property
    def nbytes(self) -> int:
        return self.x.nbytes + sum(value.nbytes for value in self.others.values())

    def row_bytes(self, *, whole: bool = False) -> Iterator[bytes]:
        """Each row's guarded values, to hash. With `whole`, its other inputs follow them.

        Two rows of a table often differ only in their categories.
        """
        for place, row in enumerate(self.x):
            others = [value[place].tolist() for value in self.others.values()] if whole else None
            yield row.tobytes() + repr(others).encode() if others else row.tobytes()

    def holding(self, x: Array) -> "Batch":
        return replace(self, x=x)

    @staticmethod
    def join(parts: Sequence["Batch"]) -> "Batch":
        others = {name: np.concatenate([p.others[name] for p in parts]) for name in parts[0].others}
        return Batch(np.concatenate([part.x for part in parts]), others)

    @staticmethod
    def of(given: object, inputs: Sequence[TensorSpec]) -> "Batch":
        """From an array or a mapping of arrays, as the model takes them. Raises `InputError`."""
        guarded, *rest = inputs
        if not isinstance(given, Mapping):
            if not (rest or guarded.parts):
                return Batch(guarded.to_rows(guarded.validate(given)))
            given = {as_sent(inputs)[0].name: given}
        first, *further = sent = as_sent(inputs)
        require_names(list(given), sent)
        x = first.to_rows(first.validate(given[first.name]))
        others = {}
        for spec in further:
            value = spec.validate(given[spec.name])
            if spec.axis is None:
                others[spec.name] = np.broadcast_to(value, (len(x), *value.shape))
            elif value.shape[spec.axis] == len(x):
                others[spec.name] = spec.to_rows(value)
            else:
                raise InputError(
                    f"input '{spec.name}' has {value.shape[spec.axis]} rows, but "
                    f"'{first.name}' has {len(x)}; give every input the same rows"
                )
        if guarded.parts:
            x = guarded.joined({first.name: x, **others})
            others = {spec.name: others[spec.name] for spec in rest}
        return Batch(x, others)

    def feed(self, inputs: Sequence[TensorSpec]) -> dict[str, Array]:
        """As the model takes it. An input without a batch axis is taken from the first row."""
        feed = {inputs[0].name: inputs[0].from_rows(self.x)}
        for spec in inputs[1:]:
            rows = self.others[spec.name]
            feed[spec.name] = spec.from_rows(rows[:1] if spec.axis is None else rows)
        return feed

    def as_sent(self, inputs: Sequence[TensorSpec]) -> dict[str, Array]:
        """As a client would send it. This undoes `of`."""
        feed = self.feed(inputs)
        return inputs[0].as_sent(feed.pop(inputs[0].name)) | feed


def require_names(names: Sequence[object], inputs: Sequence[TensorSpec]) -> None:
    wanted = [spec.name for spec in inputs]
    if len(names) != len(wanted) or set(names) != set(wanted):
        takes = f"one input, named '{wanted[0]}'" if len(wanted) == 1 else f"the inputs {wanted}"
        raise InputError(f"the model takes {takes}, but got {list(names)}")
