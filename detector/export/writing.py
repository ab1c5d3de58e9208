"""Write a detector as one ONNX file, once that file has been seen to agree with it."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from onnx import helper

from ... import __version__
from ..batch import Batch
from ..detector import Detector, bundle_of, check_rows
from ..errors import InputError
from ..files import atomic_write
from ..graph.load import MAX_FILE_BYTES
from ..outputs import OutputKind
from ..probe.run import same_values
from ..runtime.options import RuntimeOptions
from ..runtime.session import GraphError, Session
from ..verdict import FLAGGED_OUTPUT, P_VALUE_OUTPUT, REASON_OUTPUT
from .whole_model import WholeModel, takes_batches

_PRODUCER = "nccr export"
EXPORT = OutputKind.starting("a model that nccr export wrote", rb"\x08.\x12." + _PRODUCER.encode())
_VERDICT = [FLAGGED_OUTPUT.name, P_VALUE_OUTPUT.name, REASON_OUTPUT.name]


@dataclass(frozen=True)
class Exported:
    """What a user must know of the file to serve it."""

    outputs: list[str]
    takes_batches: bool
    opset: int
    bytes: int
    reasons: list[str]
    """By their codes."""


def export(detector: Detector, path: Path, *, reason_codes: bool = False) -> Exported:
    bundle = bundle_of(detector)
    plan, reasons = bundle.probe, bundle.scorer.reasons
    if taken := [
        s.name for s in (*plan.model_spec.inputs, *plan.model_spec.outputs) if s.name in _VERDICT
    ]:
        raise InputError(
            f"the model already has a tensor named '{taken[0]}'; rename it, and fit again"
        )
    _require_room(len(plan.weights or b"") + len(plan.opinion.graph if plan.opinion else b""))
    model = WholeModel(bundle).build(reason_codes=reason_codes)
    model.producer_name, model.producer_version = _PRODUCER, __version__
    facts = {"fpr": detector.fpr, "reasons": reasons, "classes": bundle.class_names}
    helper.set_model_props(model, {f"nccr_{key}": json.dumps(fact) for key, fact in facts.items()})
    _require_room(model.ByteSize())
    content = model.SerializeToString()
    try:
        problem = _disagreement(detector, Session(content, RuntimeOptions("cpu")))
    except GraphError as error:
        problem = str(error)
    if problem:
        raise InputError(f"this bundle cannot be made into one model ({problem}); use nccr serve")
    with atomic_write(path) as file:
        file.write(content)
    outputs, opset = [value.name for value in model.graph.output], model.opset_import[0].version
    return Exported(outputs, takes_batches(plan), opset, len(content), reasons)


def _require_room(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"the model would hold {size / 2**30:.1f} GiB, and one ONNX file holds at most 2 GiB; "
            "use nccr serve"
        )


def _disagreement(detector: Detector, session: Session) -> str | None:
    """Set the file beside `check` on the bundle's test rows. Rounding may tip a few verdicts."""
    bundle = bundle_of(detector)
    spec, rows = bundle.probe.model_spec, bundle.self_test.rows
    calls: list[Batch] = [rows]
    if not takes_batches(bundle.probe):
        calls = [rows[place : place + 1] for place in range(len(rows))]
    agreed = 0
    for call in calls:
        wanted = check_rows(detector, call)
        feed = call.as_sent(spec.inputs)
        flagged, p_value, _, *answers = session.run(feed, [*_VERDICT, *spec.output_names])
        for output, answer in zip(spec.outputs, answers, strict=True):
            if not same_values(output.to_rows(answer), wanted.outputs[output.name]):
                return f"its output '{output.name}' would change"
        is_close = np.isclose(p_value, wanted.p_value, rtol=0.05)
        agreed += int(np.sum((flagged == wanted.flagged) & is_close))
    return None if agreed > len(rows) / 2 else "its verdicts would change"
