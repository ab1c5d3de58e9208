"""Describe a model or a bundle."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..detector.batch import Batch
from ..detector.bundle.archive import is_archive
from ..detector.detector import bundle_of, load_detector, probe_of
from ..detector.graph.inputs import read_inputs
from ..detector.graph.load import Model, load_model, opset_of
from ..detector.graph.noisy_copies import Nudge
from ..detector.probe.anatomy import dissect, model_warnings, trace
from ..detector.probe.build import build_probe
from ..detector.probe.run import Probe, ProbePlan
from ..detector.probe.shape_search import RowShapeError
from ..detector.runtime.session import Placement
from ..detector.tensors import FREE, TensorSpec, fit_to
from .data.images import PictureForm
from .data.sound import SoundForm
from .timing import request_cost

_TRIAL_ROWS = 4
_PICTURE_SIDE, _CLIP_LENGTH = 224, 16000


def describe(
    path: Path,
    placement: Placement,
    *,
    guarded: str | None = None,
    output: str | None = None,
    size: Sequence[int] = (),
) -> dict[str, Any]:
    if is_archive(path):
        return _describe_bundle(path, placement)
    return _describe_model(load_model(path, guarded=guarded), placement, output, size)


def _describe_bundle(path: Path, placement: Placement) -> dict[str, Any]:
    detector = load_detector(path, placement)
    bundle = bundle_of(detector)
    return {
        "kind": "bundle",
        **_describe_plan(bundle.probe),
        **_describe_placement(probe_of(detector)),
        "cost": request_cost(bundle, bundle.replay.rows[:1], placement),
        "heads": [{"name": h.name, "reason": h.head.reason} for h in bundle.scorer.heads],
        "fast": bundle.scorer.screen is not None,
        "range": [bundle.scorer.gate.fitted_low, bundle.scorer.gate.fitted_high],
        "conversion": bundle.conversion,
        "fpr": detector.fpr,
        "report": detector.report,
    }


def _describe_model(
    model: Model, placement: Placement, output: str | None, size: Sequence[int]
) -> dict[str, Any]:
    trace(model, output)
    inputs, _ = read_inputs(model.proto)
    guessed, rng = FREE in inputs[0].row_shape, np.random.default_rng(0)
    sample = _made_up_rows(inputs, size, rng)
    try:
        anatomy = dissect(model, sample, output=output)
    except RowShapeError as error:
        if size:
            raise
        sample = sample.holding(fit_to(sample.x, error.shape))
        anatomy = dissect(model, sample, output=output)
    noise = 0.02 * float(sample.x.max()) * rng.standard_normal(sample.x[:1].shape)
    plan = build_probe(model, anatomy, Nudge(noise), sample, placement)
    return {
        "kind": "model",
        **_describe_plan(plan),
        "opset": opset_of(model.proto),
        "assumed_shape": list(sample.x.shape[1:]) if guessed else None,
        **_describe_placement(Probe(plan, placement)),
        "cost": request_cost(plan, sample[:1], placement),
        "warnings": model_warnings(model, anatomy),
    }


def _made_up_rows(
    inputs: Sequence[TensorSpec], size: Sequence[int], rng: np.random.Generator
) -> Batch:
    guarded, *rest = inputs
    form = PictureForm.of(guarded, size) if len(guarded.row_shape) == 3 else None
    declared = form.row_shape if form else guarded.row_shape
    waveform = not form and SoundForm.of(guarded, ())
    free = size[0] if size else _CLIP_LENGTH if waveform else _PICTURE_SIDE

    def shape(sizes: Sequence[int]) -> list[int]:
        return [_TRIAL_ROWS, *(free if length == FREE else length for length in sizes)]

    top = 1 if np.dtype(guarded.dtype).kind == "f" else 100
    x = rng.uniform(top / 10, top, shape(declared)).astype(guarded.dtype)
    return Batch(x, {spec.name: np.ones(shape(spec.row_shape), spec.dtype) for spec in rest})


def _describe_placement(probe: Probe) -> dict[str, Any]:
    on_cpu = probe.ops_on_cpu() if probe.target.is_gpu else None
    return {"provider": probe.target.provider, "left_on_cpu": on_cpu}


def _describe_plan(plan: ProbePlan) -> dict[str, Any]:
    def tensor(spec: TensorSpec) -> dict[str, Any]:
        return {
            "name": spec.name,
            "dtype": spec.dtype,
            "shape": spec.shape,
            "batch_axis": spec.axis,
        }

    anatomy = plan.anatomy
    return {
        "inputs": [tensor(spec) for spec in anatomy.inputs],
        "outputs": [tensor(spec) for spec in anatomy.outputs],
        "classes": anatomy.classes,
        "taps": [{"name": tap.name, "channels": tap.channels} for tap in anatomy.taps],
        "route": str(plan.route),
    }
