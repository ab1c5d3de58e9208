"""Do in one graph all that `Detector.check` does between its runtime calls."""

from dataclasses import replace

import numpy as np
import onnx
from onnx import TensorProto, helper

from ..bundle.contents import Bundle
from ..graph.noisy_copies import NOISE, as_inputs
from ..probe.opinion import OPINION
from ..probe.run import ProbePlan, extended_graph
from ..probe.statistics import statistics_in_graph
from ..tensors import FREE, TensorSpec, as_sent
from ..verdict import (
    FLAGGED_OUTPUT,
    P_VALUE,
    P_VALUE_OUTPUT,
    REASON,
    REASON_OUTPUT,
    SCORE,
    verdict_outputs,
)
from .composition import Composition

_Inputs = dict[str, str]
"""The tensor that holds each of the model's inputs."""


def takes_batches(plan: ProbePlan) -> bool:
    """Otherwise the whole model takes one row in a call."""
    return plan.route.batched and plan.route.answers and (not plan.opinion or plan.opinion.batched)


class WholeModel:
    """The builder of a model with a bundle's inputs and outputs, and the verdict's outputs."""

    def __init__(self, bundle: Bundle) -> None:
        self._bundle, self._plan = bundle, bundle.probe
        self._spec = self._plan.model_spec
        self._probe = self._with_verdict(screen=False)
        self._screen = self._with_verdict(screen=True) if bundle.scorer.screen else None
        opinion = self._plan.opinion
        self._opinion = onnx.load_from_string(opinion.graph) if opinion else None
        parts = [part for part in (self._probe, self._screen, self._opinion) if part]
        self._graph = Composition(parts, self._plan.weights)

    def build(self, *, reason_codes: bool) -> onnx.ModelProto:
        graph, spec = self._graph, self._spec
        inputs = {each.name: each.name for each in spec.inputs}
        if parts := spec.input.parts:
            columns = (graph.cast(part.name, part.dtype, spec.input.dtype) for part in parts)
            sides = (graph.reshape(column, [-1, 1]) for column in columns)
            graph.add("Concat", *sides, axis=1, name=spec.input.name)
        first = self._screen or self._probe
        names = [P_VALUE, REASON, SCORE, *(spec.output_names if self._plan.route.answers else [])]
        p_value, reason, score, *answers = self._run_probe(first, inputs, names)
        if not answers:
            bare = onnx.load_from_string(self._plan.model)
            answers = graph.include(bare, self._filled(inputs, batched=False), spec.output_names)
        rows = self._rows(inputs)
        # A probe's outputs go on after the clean rows, with those of the noisy copies.
        for output, answer in zip(spec.outputs, answers, strict=True):
            own = answer if output.axis is None else graph.first_rows(answer, rows, output.axis)
            self._give(output, own)
        p_value, reason, score = (graph.first_rows(t, rows, 0) for t in (p_value, reason, score))
        if self._screen:
            p_value, reason = self._look_again(inputs, score, p_value, reason)
        self._give_verdict(p_value, reason, as_codes=reason_codes)
        graph.graph.input.extend(map(self._declared, as_sent(spec.inputs)))
        return graph.model

    def _with_verdict(self, *, screen: bool) -> onnx.ModelProto:
        seen = statistics_in_graph(self._spec, copies=not screen)
        return extended_graph(
            self._plan, verdict_outputs(self._bundle, screen, seen), screen=screen
        )

    def _run_probe(self, part: onnx.ModelProto, inputs: _Inputs, names: list[str]) -> list[str]:
        graph, plan = self._graph, self._plan
        feed = self._filled(inputs, batched=plan.route.batched)
        wanted = {value.name for value in part.graph.input}
        if NOISE in wanted:
            feed[NOISE] = self._noise(inputs[self._spec.input.name])
        if OPINION in wanted:
            assert self._opinion
            assert plan.opinion
            own = self._filled(inputs, batched=plan.opinion.batched)
            (logits,) = graph.include(self._opinion, own, [OPINION])
            logits = graph.first_rows(logits, self._rows(inputs), 0)
            feed[OPINION] = self._repeated(logits, 0, batched=plan.route.batched)
        return graph.include(part, feed, names)

    def _look_again(self, inputs: _Inputs, score: str, p_value: str, reason: str) -> list[str]:
        """Give the rows that the screen doubts the verdict of the whole probe."""
        graph, screen = self._graph, self._bundle.scorer.screen
        assert screen
        # A score of NaN is not less than anything, so it is doubted too.
        limit = graph.constant(np.array(np.nextafter(screen.limit, np.inf), np.float64))
        passed = graph.add("Less", graph.cast(score, "float32", "float64"), limit)
        doubted = graph.reshape(
            graph.add("NonZero", graph.reshape(graph.add("Not", passed), [-1])), [-1]
        )

        def second_pass() -> list[str]:
            chosen = {
                spec.name: inputs[spec.name]
                if spec.axis is None
                else graph.add("Gather", inputs[spec.name], doubted, axis=spec.axis)
                for spec in self._spec.inputs
            }
            found = self._run_probe(self._probe, chosen, [P_VALUE, REASON])
            rows, places = self._rows(chosen), graph.reshape(doubted, [-1, 1])
            return [
                graph.add("ScatterND", before, places, graph.first_rows(after, rows, 0))
                for before, after in zip((p_value, reason), found, strict=True)
            ]

        types, outputs = (TensorProto.DOUBLE, TensorProto.INT64), [P_VALUE, REASON]
        again, same = (
            graph.branch(second_pass, types),
            graph.branch(lambda: [p_value, reason], types),
        )
        any_doubted = graph.cast(graph.size_of(doubted, 0), "int64", "bool")
        choice = helper.make_node("If", [any_doubted], outputs, then_branch=again, else_branch=same)
        graph.graph.node.append(choice)
        return outputs

    def _give_verdict(self, p_value: str, reason: str, *, as_codes: bool) -> None:
        graph = self._graph
        fpr = graph.constant(np.array(self._bundle.calibration.fpr, np.float64))
        flagged = graph.add("Not", graph.add("Greater", p_value, fpr))
        code = graph.add("Mul", reason, graph.cast(flagged, "bool", "int64"))
        self._give(FLAGGED_OUTPUT, flagged)
        self._give(P_VALUE_OUTPUT, graph.cast(p_value, "float64", P_VALUE_OUTPUT.dtype))
        if as_codes:
            self._give(replace(REASON_OUTPUT, dtype="int64"), code)
        else:
            reasons = graph.constant(np.array(self._bundle.scorer.reasons, object))
            self._give(REASON_OUTPUT, graph.add("Gather", reasons, code))

    def _noise(self, x: str) -> str:
        """The stored pattern, tiled or cropped to the rows as `fit_to` does it."""
        graph, spec = self._graph, self._spec.input
        assert self._plan.noise is not None
        pattern = as_inputs(spec, self._plan.noise)
        noise = graph.constant(pattern)
        for axis, size in enumerate(spec.shape):
            if size == FREE and axis != spec.axis:
                period = graph.integers([pattern.shape[1 + axis]])
                places = graph.add("Mod", graph.counting_to(graph.size_of(x, axis)), period)
                noise = graph.add("Gather", noise, places, axis=1 + axis)
        return noise

    def _rows(self, inputs: _Inputs) -> str:
        spec = self._spec.input
        if spec.axis is None:
            return self._graph.integers([1])
        return self._graph.size_of(inputs[spec.name], spec.axis)

    def _filled(self, inputs: _Inputs, *, batched: bool) -> _Inputs:
        return {
            spec.name: self._repeated(inputs[spec.name], spec.axis, batched=batched)
            for spec in self._spec.inputs
        }

    def _repeated(self, row: str, axis: int | None, *, batched: bool) -> str:
        """A graph that is not `batched` takes only the untouched model's number of rows."""
        if batched or axis is None or self._spec.batch == 1:
            return row
        return self._graph.add("Concat", *[row] * self._spec.batch, axis=axis)

    def _give(self, spec: TensorSpec, tensor: str) -> None:
        self._graph.add("Identity", tensor, name=spec.name)
        self._graph.graph.output.append(self._declared(spec))

    def _declared(self, spec: TensorSpec) -> onnx.ValueInfoProto:
        rows = "n" if takes_batches(self._plan) else 1
        shape = [
            rows if axis == spec.axis else None if size == FREE else size
            for axis, size in enumerate(spec.shape)
        ]
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(spec.dtype))
        return helper.make_tensor_value_info(spec.name, kind, shape)
