"""Rewrite a model into a probe, by the cheapest route that verifies."""

import onnx

from ..errors import InputError
from ..graph.batch_axis import free_batch_axis
from ..graph.editor import GraphEditor
from ..graph.noisy_copies import stack_copies, twin_copies
from ..graph.reductions import append_reductions
from ..runtime.session import GraphError, Placement
from ..tensors import Array
from .anatomy import Anatomy
from .run import BareModel, Probe, ProbePlan, Route
from .verify import find_mismatch

LADDER = (
    Route(batched=True, answers=True),
    Route(batched=False, answers=True),
    Route(batched=True, answers=False),
    Route(batched=False, answers=False),
)


def build_probe(
    model: onnx.ModelProto, anatomy: Anatomy, noise: Array, sample: Array, placement: Placement
) -> ProbePlan:
    """`noise` is [copies, *row_shape]. `sample` is a few rows to verify each route on."""
    untouched = model.SerializeToString()
    expected = BareModel(untouched, anatomy, placement).run(sample)
    problem: str | None = None
    for route in LADDER:
        graph = _rewrite(model, anatomy, noise, batched=route.batched)
        plan = ProbePlan(anatomy, route, untouched, graph.SerializeToString())
        try:
            problem = find_mismatch(Probe(plan, placement), sample, expected)
        except GraphError as error:
            problem = str(error)
        if problem is None:
            return plan
    raise InputError(f"the model cannot be probed, even one row at a time: {problem}")


def _rewrite(
    model: onnx.ModelProto, anatomy: Anatomy, noise: Array, *, batched: bool
) -> onnx.ModelProto:
    tensors: dict[str, str] = {}
    if batched:
        editor = GraphEditor(free_batch_axis(model, anatomy.batch))
        stack_copies(editor, anatomy.input, noise)
    else:
        editor = GraphEditor(model)
        watched = [tap.name for tap in (*anatomy.taps, anatomy.logits)]
        tensors = twin_copies(editor, anatomy.input, noise, watched)
    append_reductions(editor, anatomy.taps, anatomy.logits, tensors, len(noise))
    return editor.model
