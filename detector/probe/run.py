"""Run a probe, or the untouched model."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ..batch import Batch
from ..graph.noisy_copies import NOISE, as_inputs
from ..graph.reductions import ACTIVATION, CHANGE, LOGITS
from ..runtime.devices import CPU, CUDA
from ..runtime.session import GraphError, Placement, Session
from ..tensors import Array, TensorSpec, fit_to
from .anatomy import Anatomy
from .readings import Readings

Outputs = dict[str, Array]

# A CPU is fastest while a call's activations fit its cache. A GPU needs more to keep it busy.
_ROWS_PER_CALL = 64
_VALUES_PER_CALL = {CPU: 2**15, CUDA: 2**22}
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
        self._session = Session(model, placement, weights)
        self._anatomy = anatomy
        self._batched = False

    def try_batches(self, rows: Batch) -> None:
        """Run whole batches from now on, if these rows give the same outputs together as alone."""
        alone = self.run(rows)
        with suppress(GraphError):
            together = self._run_together(rows)
            self._batched = len(rows) > 1 and all(_same(together[k], alone[k]) for k in alone)

    def run(self, batch: Batch) -> Outputs:
        anatomy = self._anatomy
        if self._batched:
            parts = _parts(batch, _VALUES_PER_CALL[self._session.provider])
            return join_outputs([self._run_together(part) for part in parts])
        feeds = (feed_one(batch[row : row + 1], anatomy) for row in range(len(batch)))
        calls = (self._session.run(feed, anatomy.output_names) for feed in feeds)
        return join_outputs([_first_rows(anatomy.outputs, values, 1) for values in calls])

    def _run_together(self, batch: Batch) -> Outputs:
        anatomy = self._anatomy
        values = self._session.run(batch.feed(anatomy.inputs), anatomy.output_names)
        return _first_rows(anatomy.outputs, values, len(batch))


class Probe:
    """Outputs come with their rows first, wherever the model puts them."""

    def __init__(self, plan: ProbePlan, placement: Placement) -> None:
        self._anatomy = anatomy = plan.anatomy
        self._inputs = anatomy.inputs
        self._batched = plan.route.batched
        self._noise = plan.noise
        self._session = Session(plan.graph, placement, plan.weights)
        self.provider = self._session.provider
        self._answers = anatomy.outputs if plan.route.answers else ()
        self._bare = (
            None if self._answers else BareModel(plan.model, plan.weights, anatomy, placement)
        )
        self._fetch = [ACTIVATION, CHANGE, LOGITS, *(spec.name for spec in self._answers)]
        self._values_per_call = _VALUES_PER_CALL[self.provider] if self._batched else 0

    def stream(self, batch: Batch) -> Iterator[tuple[Outputs, Readings]]:
        """The model's outputs and the readings, a few rows at a time."""
        for part in _parts(batch, self._values_per_call):
            outputs, readings = self._call(part)
            yield self._bare.run(part) if self._bare else outputs, readings

    def run(self, batch: Batch) -> tuple[Outputs, Readings]:
        outputs, readings = zip(*self.stream(batch), strict=True)
        return join_outputs(outputs), Readings.join(readings)

    def read(self, batch: Batch) -> Readings:
        """The readings alone, which never need the untouched model."""
        parts = _parts(batch, self._values_per_call)
        return Readings.join([self._call(part)[1] for part in parts])

    def _call(self, batch: Batch) -> tuple[Outputs, Readings]:
        x = batch.x
        rows = len(x)
        feed = batch.feed(self._inputs) if self._batched else feed_one(batch, self._anatomy)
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


def _parts(batch: Batch, values_per_call: int) -> list[Batch]:
    rows = len(batch)
    step = max(min(values_per_call * rows // batch.x.size, _ROWS_PER_CALL), 1)
    return [batch] if rows <= step else [batch[i : i + step] for i in range(0, rows, step)]


def _same(got: Array, wanted: Array) -> bool:
    if got.shape != wanted.shape or got.dtype.kind != "f":
        return np.array_equal(got, wanted)
    return np.allclose(got, wanted, rtol=_ROUNDING, atol=_ROUNDING)


def _over_copies(values: Array) -> Array:
    mean: Array = values[1] if len(values) == 2 else values[1:].mean(axis=0)
    return mean


def _first_rows(specs: Sequence[TensorSpec], values: Sequence[Array], rows: int) -> Outputs:
    return {s.name: s.to_rows(value)[:rows] for s, value in zip(specs, values, strict=True)}
