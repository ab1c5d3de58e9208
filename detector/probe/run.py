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
from .opinion import OPINION, OpinionRunner, SecondOpinion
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
    opinion: SecondOpinion | None = None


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
            agree = len(rows) > 1 and all(
                same_values(together[name], alone[name]) for name in alone
            )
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
        unmeasured = {"opinion"} if plan.screen else {"opinion", "roughness"}
        unmeasured |= set() if spec.input.could_be_a_table else {"values"}
        self._fields = (
            CLEAN_STATISTICS if screen else [n for n in vars(seen) if n not in unmeasured]
        )
        statistics = {statistic(name): getattr(seen, name) for name in self._fields}
        self._answers = spec.output_names if plan.route.answers else []
        model = extended_graph(plan, {**statistics, **extend(seen)}, screen=screen)
        self._opinion = None
        if plan.opinion and not screen:
            self._opinion = OpinionRunner(plan.opinion, plan.weights, spec, runtime)
        self.runner = GraphRunner(
            model.SerializeToString(),
            plan.weights,
            spec,
            runtime,
            batched=plan.route.batched,
            noise=None if screen else plan.noise,
            extra_inputs=[value.name for value in model.graph.input if value.name == OPINION],
        )

    @property
    def target(self) -> Target:
        return self.runner.session.target

    def read(self, batch: Batch) -> LayerStatistics:
        asked = self._asked(batch)
        values = self.runner.run(asked, [statistic(name) for name in self._fields])
        nothing = values[0][:, :0]
        found = dict.fromkeys(("roughness", "values"), nothing)
        found["opinion"] = asked.others.get(OPINION, nothing)
        return LayerStatistics(**found | dict(zip(self._fields, values, strict=True)))

    def compute(self, batch: Batch, names: Sequence[str]) -> list[Array]:
        """The named outputs of the probe's graph."""
        return self.runner.run(self._asked(batch), names)

    def run(self, batch: Batch, names: Sequence[str] = ()) -> tuple[Outputs, list[Array]]:
        """The model's own outputs, and the named ones of `extend`."""
        if not self._answers:
            return self._bare.run(batch), self.compute(batch, names) if names else []
        values, count = self.compute(batch, [*names, *self._answers]), len(names)
        return dict(zip(self._answers, values[count:], strict=True)), values[:count]

    def warm(self, row: Batch, names: Sequence[str], *, answers: bool = True) -> None:
        """Prepare for `run`, or without `answers` for `compute`."""
        if self._opinion:
            self._opinion.warm(row)
        self.runner.warm(self._asked(row), [*names, *self._answers * answers])
        if answers and not self._answers:
            self._bare.warm(row)

    def _asked(self, batch: Batch) -> Batch:
        return self._opinion.add_to(batch) if self._opinion else batch

    @cached_property
    def _bare(self) -> BareModel:
        plan = self._plan
        return BareModel(plan.model, plan.weights, plan.model_spec, self.runtime)


def extended_graph(
    plan: ProbePlan, outputs: Mapping[str, Symbol], *, screen: bool
) -> onnx.ModelProto:
    """The probe's graph or the screen's, with more outputs. They may make `OPINION` an input."""
    editor = GraphEditor(onnx.load_from_string((screen and plan.screen) or plan.graph))
    append(editor, outputs)
    if any(OPINION in node.input for node in editor.graph.node):
        editor.add_input(OPINION)
    return editor.model


def join_outputs(parts: Sequence[Outputs]) -> Outputs:
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def same_values(got: Array, wanted: Array) -> bool:
    if got.shape != wanted.shape or got.dtype.kind != "f":
        return np.array_equal(got, wanted)
    return np.allclose(got, wanted, rtol=_ROUNDING, atol=_ROUNDING)
