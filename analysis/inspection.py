"""Describe a model or a bundle."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..detector.batch import Batch
from ..detector.bundle.archive import is_archive
from ..detector.detector import bundle_of, load_detector, probe_of
from ..detector.graph.columns import listed_categories
from ..detector.graph.inputs import read_inputs
from ..detector.graph.load import Model, load_model, opset_of
from ..detector.graph.noisy_copies import Perturbation
from ..detector.preprocessing.pictures import PictureForm
from ..detector.preprocessing.sound import SoundForm
from ..detector.probe.model_spec import trace
from ..detector.probe.run import Probe, ProbePlan
from ..detector.probe.shape_search import RowShapeError
from ..detector.runtime.options import RuntimeOptions
from ..detector.tensors import FREE, TEXT, TensorSpec, as_sent, fit_to
from ..toolkit.classifier import Classifier
from ..toolkit.timing import request_cost

_TRIAL_ROWS = 4
_PICTURE_SIDE, _CLIP_LENGTH = 224, 16000


def describe(
    path: Path,
    runtime: RuntimeOptions,
    *,
    guarded: str | None = None,
    output: str | None = None,
    size: Sequence[int] = (),
) -> dict[str, Any]:
    if is_archive(path):
        return _describe_bundle(path, runtime)
    return _describe_model(load_model(path, guarded=guarded), runtime, output, size)


def _describe_bundle(path: Path, runtime: RuntimeOptions) -> dict[str, Any]:
    detector = load_detector(path, runtime)
    bundle = bundle_of(detector)
    return {
        "kind": "bundle",
        "model_sha256": bundle.model_sha256,
        **_describe_plan(bundle.probe),
        **_describe_device(probe_of(detector)),
        "cost": request_cost(bundle, bundle.self_test.rows[:1], runtime),
        "heads": [{"name": h.name, "reason": h.head.reason} for h in bundle.scorer.heads],
        "fast": bundle.scorer.screen is not None,
        "range": [bundle.scorer.gate.fitted_low, bundle.scorer.gate.fitted_high],
        "conversion": bundle.preprocessing,
        "fpr": detector.fpr,
        "report": detector.report,
    }


def _describe_model(
    model: Model, runtime: RuntimeOptions, output: str | None, size: Sequence[int]
) -> dict[str, Any]:
    trace(model, output)
    inputs, _ = read_inputs(model.proto)
    guessed, rng = FREE in inputs[0].row_shape, np.random.default_rng(0)
    sample = _made_up_rows(model, inputs, size, rng)
    try:
        classifier = Classifier.analyse(model, sample, runtime, output=output)
    except RowShapeError as error:
        if size:
            raise
        sample = sample.holding(fit_to(sample.x, error.shape))
        classifier = Classifier.analyse(model, sample, runtime, output=output)
    noise = 0.02 * float(sample.x.max()) * rng.standard_normal(sample.x[:1].shape)
    plan = classifier.probe(Perturbation(noise))
    return {
        "kind": "model",
        "model_sha256": model.sha256,
        **_describe_plan(plan),
        "opset": opset_of(model.proto),
        "assumed_shape": list(sample.x.shape[1:]) if guessed else None,
        **_describe_device(Probe(plan, runtime)),
        "cost": request_cost(plan, sample[:1], runtime),
        "warnings": classifier.warnings,
    }


def _made_up_rows(
    model: Model, inputs: Sequence[TensorSpec], size: Sequence[int], rng: np.random.Generator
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
    return Batch(x, {s.name: np.full(shape(s.row_shape), _plain_value(model, s)) for s in rest})


def _plain_value(model: Model, spec: TensorSpec) -> Any:
    """A value that this input surely takes: one of its categories, if the model lists them."""
    known = next(iter(listed_categories(model.proto.graph, spec.name)), None)
    if spec.dtype == TEXT:
        return known or ""
    return np.array(1 if known is None else known, spec.dtype)


def _describe_device(probe: Probe) -> dict[str, Any]:
    on_cpu = probe.runner.session.ops_on_cpu() if probe.target.is_gpu else None
    return {"provider": probe.target.provider, "left_on_cpu": on_cpu}


def _describe_plan(plan: ProbePlan) -> dict[str, Any]:
    def tensor(spec: TensorSpec) -> dict[str, Any]:
        return {
            "name": spec.name,
            "dtype": spec.dtype,
            "shape": spec.shape,
            "batch_axis": spec.axis,
        }

    model_spec = plan.model_spec
    return {
        "inputs": [tensor(spec) for spec in as_sent(model_spec.inputs)],
        "guarded_inputs": len(model_spec.input.parts) or 1,
        "outputs": [tensor(spec) for spec in model_spec.outputs],
        "classes": model_spec.classes,
        "taps": [{"name": tap.name, "channels": tap.channels} for tap in model_spec.taps],
        "route": str(plan.route),
    }
