"""Run a probe, or the untouched model."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..batch import Batch
from ..graph.noisy_copies import NOISE, as_inputs
from ..graph.reductions import ACTIVATION, CHANGE, LOGITS
from ..graph.roughness import ROUGHNESS
from ..runtime.devices import Target
from ..runtime.session import GraphError, RuntimeOptions, Session
from ..tensors import Array, TensorSpec, fit_to
from .calls import Calls, has_fixed_shapes
from .model_spec import ModelSpec
from .statistics import CleanStatistics, LayerStatistics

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

    model_spec: ModelSpec
    route: Route
    model: bytes
    graph: bytes
    weights: memoryview | None = None
    """All the graphs' weights, where the model is large."""
    noise: Array | None = None
    """Where rows vary in length, the pattern that is tiled or cropped to each."""
    screen: bytes | None = None
    """A fast bundle's graph of the clean pass alone."""


class BareModel:
    """The untouched model, one row at a time unless it has been seen to take more."""

    def __init__(
        self,
        model: bytes,
        weights: memoryview | None,
        model_spec: ModelSpec,
        runtime: RuntimeOptions,
    ) -> None:
        self._session = Session(model, runtime, weights, fixed_shapes=has_fixed_shapes(model_spec))
        self._model_spec = model_spec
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
        model_spec = self._model_spec
        if self._calls:
            return self._run_together(batch, self._calls)
        feeds = (feed_one(batch[row : row + 1], model_spec) for row in range(len(batch)))
        calls = (self._session.run(feed, model_spec.output_names) for feed in feeds)
        return join_outputs([_first_rows(model_spec.outputs, values, 1) for values in calls])

    def _run_together(self, batch: Batch, calls: Calls) -> Outputs:
        model_spec, parts = self._model_spec, []
        for part in calls.parts(batch):
            feed = calls.padded(part).feed(model_spec.inputs)
            values = self._session.run(feed, model_spec.output_names)
            parts.append(_first_rows(model_spec.outputs, values, len(part)))
        return join_outputs(parts)


class Probe:
    """Outputs come with their rows first, wherever the model puts them."""

    def __init__(self, plan: ProbePlan, runtime: RuntimeOptions) -> None:
        self._model_spec = model_spec = plan.model_spec
        self._inputs = model_spec.inputs
        self._batched = plan.route.batched
        self._noise = plan.noise
        load = partial(Session, fixed_shapes=has_fixed_shapes(model_spec))
        self._session = session = load(plan.graph, runtime, plan.weights)
        self._screen = load(plan.screen, runtime, plan.weights) if plan.screen else None
        self.ops_on_cpu = session.ops_on_cpu
        self._answers = model_spec.outputs if plan.route.answers else ()
        self._bare = (
            None if self._answers else BareModel(plan.model, plan.weights, model_spec, runtime)
        )
        answers = [spec.name for spec in self._answers]
        self._fetch = [ACTIVATION, CHANGE, LOGITS, *answers, *([ROUGHNESS] if plan.screen else [])]
        self._glance_fetch = [ACTIVATION, LOGITS, ROUGHNESS, *answers]

    @property
    def target(self) -> Target:
        return self._session.target

    @property
    def _calls(self) -> Calls:
        """Not kept, since the session may leave its GPU at the first run."""
        return Calls.batched_on(self._session) if self._batched else Calls()

    def warm(self, row: Batch) -> None:
        """Do now what would make the first request of each size slow."""
        for batch in self._calls.warm_ups(row):
            self._call(batch)
            if self._screen:
                self._glance(batch)
        if self._bare:
            self._bare.warm(row)

    def run(self, batch: Batch) -> tuple[Outputs, LayerStatistics]:
        outputs, statistics = zip(*map(self._call, self._calls.parts(batch)), strict=True)
        return self._answer(batch, outputs), LayerStatistics.join(statistics)

    def read(self, batch: Batch) -> LayerStatistics:
        """The readings alone, which never need the untouched model."""
        return LayerStatistics.join([self._call(part)[1] for part in self._calls.parts(batch)])

    def glance(self, batch: Batch) -> tuple[Outputs, CleanStatistics]:
        """The clean pass alone. It needs a screen."""
        outputs, glances = zip(*map(self._glance, self._calls.parts(batch)), strict=True)
        return self._answer(batch, outputs), CleanStatistics.join(glances)

    def _answer(self, batch: Batch, own: Sequence[Outputs]) -> Outputs:
        return self._bare.run(batch) if self._bare else join_outputs(own)

    def _feed(self, batch: Batch) -> dict[str, Array]:
        if self._batched:
            return self._calls.padded(batch).feed(self._inputs)
        return feed_one(batch, self._model_spec)

    def _glance(self, batch: Batch) -> tuple[Outputs, CleanStatistics]:
        assert self._screen
        rows, values = len(batch), self._screen.run(self._feed(batch), self._glance_fetch)
        activation, logits, roughness, *answers = values
        logits = two_or_more(logits)
        glance = CleanStatistics(
            activation[:rows], logits[:rows], roughness[:rows], *_extremes(batch.x)
        )
        return _first_rows(self._answers, answers, rows), glance

    def _call(self, batch: Batch) -> tuple[Outputs, LayerStatistics]:
        rows, feed = len(batch), self._feed(batch)
        if self._noise is not None:
            feed[NOISE] = as_inputs(self._inputs[0], fit_to(self._noise, batch.x.shape[1:]))
        activation, change, logits, *answers = self._session.run(feed, self._fetch)
        roughness = answers.pop()[:rows] if self._screen else change[:rows, :0]
        logits = two_or_more(logits)
        statistics = LayerStatistics(
            activation[0, :rows],
            logits[0, :rows],
            roughness,
            *_extremes(batch.x),
            noisy_activation=_over_copies(activation)[:rows],
            change=change[:rows],
            noisy_logits=_over_copies(logits)[:rows],
        )
        return _first_rows(self._answers, answers, rows), statistics


def feed_one(row: Batch, model_spec: ModelSpec) -> dict[str, Array]:
    """One row, repeated to fill the batch that the untouched model expects."""
    return (row if model_spec.batch == 1 else row[np.zeros(model_spec.batch, int)]).feed(
        model_spec.inputs
    )


def join_outputs(parts: Sequence[Outputs]) -> Outputs:
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _same(got: Array, wanted: Array) -> bool:
    if got.shape != wanted.shape or got.dtype.kind != "f":
        return np.array_equal(got, wanted)
    return np.allclose(got, wanted, rtol=_ROUNDING, atol=_ROUNDING)


def two_or_more(logits: Array) -> Array:
    """One score decides between two classes."""
    return logits if logits.shape[-1] > 1 else np.concatenate([np.zeros_like(logits), logits], -1)


def _extremes(x: Array) -> tuple[Array, Array]:
    flat = x.reshape(len(x), -1)
    return np.minimum.reduce(flat, axis=1), np.maximum.reduce(flat, axis=1)


def _over_copies(values: Array) -> Array:
    mean: Array = values[1] if len(values) == 2 else values[1:].mean(axis=0)
    return mean


def _first_rows(specs: Sequence[TensorSpec], values: Sequence[Array], rows: int) -> Outputs:
    return {s.name: s.to_rows(value)[:rows] for s, value in zip(specs, values, strict=True)}
