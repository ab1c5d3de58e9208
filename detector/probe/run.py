"""Run a probe, or the untouched model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from ..graph.reductions import ACTIVATION, CHANGE, LOGITS
from ..runtime.devices import CPU, CUDA
from ..runtime.session import Placement, Session
from ..tensors import Array
from .anatomy import Anatomy
from .readings import Readings

Outputs = dict[str, Array]

# A CPU is fastest while a call's activations fit its cache. A GPU needs more to keep it busy.
_ROWS_PER_CALL = 64
_VALUES_PER_CALL = {CPU: 2**15, CUDA: 2**22}


@dataclass(frozen=True)
class Route:
    """How a model is probed."""

    batched: bool
    """One call takes many rows. If not, there is one call for each row."""
    answers: bool
    """The probe's own outputs are the client's. If not, the untouched model runs beside it."""

    def __str__(self) -> str:
        calls = "batched" if self.batched else "one row per call"
        return calls if self.answers else f"{calls}, beside the untouched model"


@dataclass(frozen=True)
class ProbePlan:
    """A probe as it is stored."""

    anatomy: Anatomy
    route: Route
    model: bytes
    graph: bytes


class BareModel:
    """The untouched model, one row at a time."""

    def __init__(self, model: bytes, anatomy: Anatomy, placement: Placement) -> None:
        self._session = Session(model, placement)
        self._names = anatomy.output_names
        self._batch = anatomy.batch

    def run(self, x: Array) -> Outputs:
        calls = self._session.run_each(x, self._names, batch=self._batch)
        return join_outputs([_first_rows(self._names, values, 1) for values in calls])


class Probe:
    def __init__(self, plan: ProbePlan, placement: Placement) -> None:
        self._anatomy = anatomy = plan.anatomy
        self._batched = plan.route.batched
        self._session = Session(plan.graph, placement)
        self.provider = self._session.provider
        self._bare = None if plan.route.answers else BareModel(plan.model, anatomy, placement)
        self._answers = anatomy.output_names if plan.route.answers else []
        self._fetch = [ACTIVATION, CHANGE, LOGITS, *self._answers]
        fitting = _VALUES_PER_CALL[self.provider] // prod(anatomy.input.row_shape)
        self._step = max(min(fitting, _ROWS_PER_CALL), 1) if self._batched else 1

    def stream(self, x: Array) -> Iterator[tuple[Outputs, Readings]]:
        """The model's outputs and the readings, a few rows at a time."""
        for start in range(0, len(x), self._step):
            yield self._call(x[start : start + self._step])

    def run(self, x: Array) -> tuple[Outputs, Readings]:
        outputs, readings = zip(*self.stream(x), strict=True)
        return join_outputs(outputs), Readings.join(readings)

    def _call(self, x: Array) -> tuple[Outputs, Readings]:
        rows = len(x)
        if self._batched:
            values = self._session.run(x, self._fetch)
        else:
            (values,) = self._session.run_each(x, self._fetch, batch=self._anatomy.batch)
        activation, change, logits, *answers = values
        if logits.shape[2] == 1:  # One score decides between two classes.
            logits = np.concatenate([np.zeros_like(logits), logits], axis=2)
        noisy = logits[1] if len(logits) == 2 else logits[1:].mean(axis=0)
        flat = x.reshape(rows, -1)
        readings = Readings(
            activation[0, :rows],
            change[:rows],
            logits[0, :rows],
            noisy[:rows],
            np.minimum.reduce(flat, axis=1),
            np.maximum.reduce(flat, axis=1),
        )
        outputs = self._bare.run(x) if self._bare else _first_rows(self._answers, answers, rows)
        return outputs, readings


def join_outputs(parts: Sequence[Outputs]) -> Outputs:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _first_rows(names: Sequence[str], values: Sequence[Array], rows: int) -> Outputs:
    return {name: value[:rows] for name, value in zip(names, values, strict=True)}
