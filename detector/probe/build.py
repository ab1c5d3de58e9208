"""Rewrite a model into a probe, by the cheapest route that verifies."""

import onnx

from ..batch import Batch
from ..errors import InputError
from ..graph.batch_axis import free_batch_axis
from ..graph.editor import GraphEditor
from ..graph.load import Model
from ..graph.noisy_copies import Perturbation, stack_copies, twin_copies
from ..graph.quantisation import relies_on_fusion, shares_a_scale
from ..graph.reductions import append_reductions, rows_first
from ..runtime.options import RuntimeOptions
from ..runtime.session import GraphError
from ..tensors import FREE
from .model_spec import ModelSpec
from .run import BareModel, Probe, ProbePlan, Route
from .trial import doubled
from .verify import find_mismatch

LADDER = (
    Route(batched=True, answers=True),
    Route(batched=False, answers=True),
    Route(batched=True, answers=False),
    Route(batched=False, answers=False),
)


def build_probe(
    model: Model,
    model_spec: ModelSpec,
    perturbation: Perturbation,
    sample: Batch,
    runtime: RuntimeOptions,
) -> ProbePlan:
    """`sample` is a few rows to verify each route on."""
    untouched = model.proto.SerializeToString()
    free = [axis for axis, size in enumerate(model_spec.input.row_shape) if size == FREE]
    samples = [sample, doubled(sample[:2], model_spec.inputs, free)] if free else [sample]
    bare = BareModel(untouched, model.weights, model_spec, runtime)
    expected = [bare.run(rows) for rows in samples]
    del bare  # A large model should not be loaded more often than it must.
    pattern = perturbation.noise.astype("float32") if free else None
    problem: str | None = None
    for route in _routes(model.proto, model_spec):
        graph = _rewrite(
            model.proto, model_spec, perturbation, batched=route.batched
        ).SerializeToString()
        plan = ProbePlan(model_spec, route, untouched, graph, model.weights, pattern)
        try:
            problem = find_mismatch(Probe(plan, runtime), samples, expected)
        except GraphError as error:
            problem = str(error)
        if problem is None:
            return plan
    raise InputError(f"the model cannot be probed, even one row at a time: {problem}")


def _routes(model: onnx.ModelProto, model_spec: ModelSpec) -> list[Route]:
    single = shares_a_scale(model.graph) or any(
        spec.axis is None for spec in (*model_spec.inputs, *model_spec.outputs)
    )
    beside = relies_on_fusion(model.graph)
    return [r for r in LADDER if not (single and r.batched) and not (beside and r.answers)]


def _rewrite(
    model: onnx.ModelProto, model_spec: ModelSpec, perturbation: Perturbation, *, batched: bool
) -> onnx.ModelProto:
    editor = GraphEditor(
        free_batch_axis(model, model_spec.inputs, model_spec.batch) if batched else model
    )
    tensors = {tap.name: rows_first(editor, tap) for tap in (*model_spec.taps, model_spec.logits)}
    reached = model_spec.taps[: perturbation.depth]
    if batched and not perturbation.depth:
        stack_copies(editor, model_spec.inputs, perturbation)
    else:
        watched = reached if perturbation.depth else (*reached, model_spec.logits)
        names = [tensors[tap.name] for tap in watched]
        twins = twin_copies(editor, model_spec.input, perturbation, names)
        # Past the copies' end, the clean rows stand in for them.
        for tensor in sorted({*tensors.values()} - twins.keys()):
            twins[tensor] = editor.add("Concat", *[tensor] * (1 + perturbation.copies), axis=0)
        tensors = {name: twins[tensor] for name, tensor in tensors.items()}
    append_reductions(
        editor, model_spec.taps, model_spec.logits, tensors, perturbation.copies, len(reached)
    )
    return editor.model
