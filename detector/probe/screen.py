"""Give a probe a second graph, which reads what it can from the clean pass alone."""

from dataclasses import replace

import onnx

from ..batch import Batch
from ..errors import InputError
from ..graph.batch_axis import free_batch_axis
from ..graph.editor import GraphEditor
from ..graph.picture_filter import PictureFilter
from ..graph.reductions import append_means, rows_first
from ..graph.roughness import append_roughness
from ..runtime.options import RuntimeOptions
from ..runtime.session import GraphError
from .run import ProbePlan
from .verify import find_screen_mismatch


def with_screen(
    plan: ProbePlan, bank: PictureFilter, last_taps: int, sample: Batch, runtime: RuntimeOptions
) -> ProbePlan:
    """The probe measures roughness too, so that offline one graph gives all the statistics."""
    model_spec, model = plan.model_spec, onnx.load_from_string(plan.model)
    if plan.route.batched:
        model = free_batch_axis(model, model_spec.inputs, model_spec.batch)
    screen, probe = GraphEditor(model), GraphEditor(onnx.load_from_string(plan.graph))
    taps = model_spec.taps[-last_taps:]
    tensors = {tap.name: rows_first(screen, tap) for tap in (*taps, model_spec.logits)}
    append_means(screen, taps, model_spec.logits, tensors)
    for editor in (screen, probe):
        append_roughness(editor, model_spec.input, bank)
    plan = replace(
        plan, graph=probe.model.SerializeToString(), screen=screen.model.SerializeToString()
    )
    try:
        problem = find_screen_mismatch(plan, sample, runtime)
    except GraphError as error:
        problem = str(error)
    if problem:
        raise InputError(f"this model cannot be screened ({problem}); fit it without --fast")
    return plan
