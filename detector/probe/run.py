"""Run a probe, or the untouched model."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ..batch import Batch
from ..graph.noisy_copies import NOISE, as_inputs
from ..graph.reductions import ACTIVATION, CHANGE, LOGITS
from ..runtime.session import GraphError, Placement, Session
from ..tensors import Array, TensorSpec, fit_to
from .anatomy import Anatomy
from .calls import Calls, has_fixed_shapes
from .readings import Readings

Outputs = dict[str, Array]

_ROUNDING = 1e-3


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
    weights: memoryview | None = None
    """Both graphs' weights, where the model is large."""
    noise: Array | None = None
    """Where rows vary in length, the pattern that is tiled or cropped to each."""


class BareModel:
    """The untouched model, one row at a time unless it has been seen to take more."""

    def __init__(
        self, model: bytes, weights: memoryview | None, anatomy: Anatomy, placement: Placement
    ) -> None:
        self._session = Session(model, placement, weights, fixed_shapes=has_fixed_shapes(anatomy))
        self._anatomy = anatomy
        self._calls: Calls | None = None

    def try_batches(self, rows: Batch) -> None:
        """Run whole batches from now on, if these rows give the same outputs together as alone."""
        alone, calls = self.run(rows), Calls.batched_on(self._session)
        with suppress(GraphError):
            together = self._run_together(rows, calls)
            if len(rows) > 1 and all(_same(together[k], alone[k]) for k in alone):
                self._calls = calls

    def warm(self, row: Batch) -> None:
        for batch in (self._calls or Calls()).warm_ups(row):
            self.run(batch)

    def run(self, batch: Batch) -> Outputs:
        anatomy = self._anatomy
        if self._calls:
            return self._run_together(batch, self._calls)
        feeds = (feed_one(batch[row : row + 1], anatomy) for row in range(len(batch)))
        calls = (self._session.run(feed, anatomy.output_names) for feed in feeds)
        return join_outputs([_first_rows(anatomy.outputs, values, 1) for values in calls])

    def _run_together(self, batch: Batch, calls: Calls) -> Outputs:
        anatomy, parts = self._anatomy, []
        for part in calls.parts(batch):
            feed = calls.padded(part).feed(anatomy.inputs)
            values = self._session.run(feed, anatomy.output_names)
            parts.append(_first_rows(anatomy.outputs, values, len(part)))
        return join_outputs(parts)


class Probe:
    """Outputs come with their rows first, wherever the model puts them."""

    def __init__(self, plan: ProbePlan, placement: Placement) -> None:
        self._anatomy = anatomy = plan.anatomy
        self._inputs = anatomy.inputs
        self._batched = plan.route.batched
        self._noise = plan.noise
        self._session = session = Session(
            plan.graph, placement, plan.weights, fixed_shapes=has_fixed_shapes(anatomy)
        )
        self.target, self.ops_on_cpu = session.target, session.ops_on_cpu
        self._answers = anatomy.outputs if plan.route.answers else ()
        self._bare = (
            None if self._answers else BareModel(plan.model, plan.weights, anatomy, placement)
        )
        self._fetch = [ACTIVATION, CHANGE, LOGITS, *(spec.name for spec in self._answers)]
        self._calls = Calls.batched_on(session) if self._batched else Calls()

    def warm(self, row: Batch) -> None:
        """Do now what would make the first request of each size slow."""
        for batch in self._calls.warm_ups(row):
            self._call(batch)
        if self._bare:
            self._bare.warm(row)

    def stream(self, batch: Batch) -> Iterator[tuple[Outputs, Readings]]:
        """The model's outputs and the readings, a few rows at a time."""
        for part in self._calls.parts(batch):
            outputs, readings = self._call(part)
            yield self._bare.run(part) if self._bare else outputs, readings

    def run(self, batch: Batch) -> tuple[Outputs, Readings]:
        outputs, readings = zip(*self.stream(batch), strict=True)
        return join_outputs(outputs), Readings.join(readings)

    def read(self, batch: Batch) -> Readings:
        """The readings alone, which never need the untouched model."""
        return Readings.join([self._call(part)[1] for part in self._calls.parts(batch)])

    def _call(self, batch: Batch) -> tuple[Outputs, Readings]:
        x = batch.x
        rows = len(x)
        if self._batched:
            feed = self._calls.padded(batch).feed(self._inputs)
        else:
            feed = feed_one(batch, self._anatomy)
        if self._noise is not None:
            feed[NOISE] = as_inputs(self._inputs[0], fit_to(self._noise, x.shape[1:]))
        activation, change, logits, *answers = self._session.run(feed, self._fetch)
        if logits.shape[2] == 1:  # One score decides between two classes.
            logits = np.concatenate([np.zeros_like(logits), logits], axis=2)
        flat = x.reshape(rows, -1)
        readings = Readings(
            activation[0, :rows],
            _over_copies(activation)[:rows],
            change[:rows],
            logits[0, :rows],
            _over_copies(logits)[:rows],
            np.minimum.reduce(flat, axis=1),
            np.maximum.reduce(flat, axis=1),
        )
        return _first_rows(self._answers, answers, rows), readings


def feed_one(row: Batch, anatomy: Anatomy) -> dict[str, Array]:
    """One row, repeated to fill the batch that the untouched model expects."""
    return (row if anatomy.batch == 1 else row[np.zeros(anatomy.batch, int)]).feed(anatomy.inputs)


def join_outputs(parts: Sequence[Outputs]) -> Outputs:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _same(got: Array, wanted: Array) -> bool:
    if got.shape != wanted.shape or got.dtype.kind != "f":
        return np.array_equal(got, wanted)
    return np.allclose(got, wanted, rtol=_ROUNDING, atol=_ROUNDING)


def _over_copies(values: Array) -> Array:
    mean: Array = values[1] if len(values) == 2 else values[1:].mean(axis=0)
    return mean


def _first_rows(specs: Sequence[TensorSpec], values: Sequence[Array], rows: int) -> Outputs:
    return {s.name: s.to_rows(value)[:rows] for s, value in zip(specs, values, strict=True)}
