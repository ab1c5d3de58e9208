"""Run a probe, or the untouched model."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import onnx

from ..batch import Batch
from ..graph.editor import GraphEditor
from ..graph.symbols import Symbol, append
from ..runtime.devices import Target
from ..runtime.options import RuntimeOptions
from ..runtime.session import GraphError
from ..tensors import Array
from .calls import GraphRunner
from .model_spec import ModelSpec
from .statistics import LayerStatistics, statistics_in_graph

Outputs = dict[str, Array]

CLEAN_STATISTICS = ("activation", "logits", "roughness")
"""Those that a screen's graph has."""
_ROUNDING = 1e-3


def statistic(name: str) -> str:
    """The output of a loaded probe that holds this field of `LayerStatistics`."""
    return f"nccr/statistics/{name}"


@dataclass(frozen=True)
class Route:
    """The way in which a model can be probed."""

    batched: bool
    """One call takes many rows. If not, there is one call for each row."""
    answers: bool
    """The probe's own outputs are the client's. If not, the untouched model runs beside it."""

    def __str__(self) -> str:
        calls = "batched" if self.batched else "one row per call"
        return calls if self.answers else f"{calls}, beside the untouched model"


@dataclass(frozen=True)
class ProbePlan:
    """A probe as a bundle stores it: the untouched model, and the graphs made from it."""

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
        self, model: bytes, weights: memoryview | None, spec: ModelSpec, runtime: RuntimeOptions
    ) -> None:
        self._runner = GraphRunner(model, weights, spec, runtime, batched=False)
        self._names = spec.output_names

    def try_batches(self, rows: Batch) -> None:
        """Run whole batches from now on, if these rows give the same outputs together as alone."""
        alone, agree = self.run(rows), False
        self._runner.batched = True
        with suppress(GraphError):
            together = self.run(rows)
            agree = len(rows) > 1 and all(_same(together[name], alone[name]) for name in alone)
        self._runner.batched = agree

    def warm(self, row: Batch) -> None:
        self._runner.warm(row, self._names)

    def run(self, batch: Batch) -> Outputs:
        return dict(zip(self._names, self._runner.run(batch, self._names), strict=True))


class Probe:
    """A loaded probe, which gives the model's answer and its statistics in one runtime call.

    `extend` builds further outputs on the statistics, which become part of the same graph. With
    `screen`, the graph is a fast bundle's clean pass, which cannot be `read`.
    """

    def __init__(
        self,
        plan: ProbePlan,
        runtime: RuntimeOptions,
        extend: Callable[[LayerStatistics[Symbol]], Mapping[str, Symbol]] = lambda seen: {},
        *,
        screen: bool = False,
    ) -> None:
        self._plan, self.runtime, spec = plan, runtime, plan.model_spec
        seen = statistics_in_graph(spec, copies=not screen)
        names = (
            CLEAN_STATISTICS
            if screen
            else [n for n in vars(seen) if plan.screen or n != "roughness"]
        )
        statistics = {statistic(name): getattr(seen, name) for name in names}
        self._statistics = list(statistics)
        self._answers = spec.output_names if plan.route.answers else []
        editor = GraphEditor(onnx.load_from_string((screen and plan.screen) or plan.graph))
        append(editor, {**statistics, **extend(seen)})
        self.runner = GraphRunner(
            editor.model.SerializeToString(),
            plan.weights,
            spec,
            runtime,
            batched=plan.route.batched,
            noise=None if screen else plan.noise,
        )

    @property
    def target(self) -> Target:
        return self.runner.session.target

    def read(self, batch: Batch) -> LayerStatistics:
        values = self.runner.run(batch, self._statistics)
        return LayerStatistics(*values, *([] if self._plan.screen else [values[0][:, :0]]))

    def run(self, batch: Batch, names: Sequence[str] = ()) -> tuple[Outputs, list[Array]]:
        """The model's own outputs, and the named ones of `extend`."""
        if not self._answers:
            return self._bare.run(batch), self.runner.run(batch, names) if names else []
        values, count = self.runner.run(batch, [*names, *self._answers]), len(names)
        return dict(zip(self._answers, values[count:], strict=True)), values[:count]

    def warm(self, row: Batch, names: Sequence[str]) -> None:
        """Prepare for `run`."""
        self.runner.warm(row, [*names, *self._answers])
        if not self._answers:
            self._bare.warm(row)

    @cached_property
    def _bare(self) -> BareModel:
        plan = self._plan
        return BareModel(plan.model, plan.weights, plan.model_spec, self.runtime)


def join_outputs(parts: Sequence[Outputs]) -> Outputs:
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _same(got: Array, wanted: Array) -> bool:
    if got.shape != wanted.shape or got.dtype.kind != "f":
        return np.array_equal(got, wanted)
    return np.allclose(got, wanted, rtol=_ROUNDING, atol=_ROUNDING)
