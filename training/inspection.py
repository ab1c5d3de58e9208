"""Describe a model or a bundle."""

from pathlib import Path
from typing import Any

import numpy as np

from ..detector.bundle.archive import is_archive
from ..detector.detector import bundle_of, load_detector, probe_of
from ..detector.graph.load import load_model, opset_of
from ..detector.graph.signature import read_input
from ..detector.probe.anatomy import dissect
from ..detector.probe.build import build_probe
from ..detector.probe.run import Probe, ProbePlan
from ..detector.runtime.session import Placement
from ..detector.tensors import FREE, Array, TensorSpec
from .timing import request_cost

_TRIAL_ROWS = 4
_PICTURE_SIDE, _SEQUENCE_LENGTH = 224, 16000


def describe(path: Path, placement: Placement, *, output: str | None = None) -> dict[str, Any]:
    if is_archive(path):
        return _describe_bundle(path, placement)
    return _describe_model(path, placement, output)


def _describe_bundle(path: Path, placement: Placement) -> dict[str, Any]:
    detector = load_detector(path, placement)
    bundle = bundle_of(detector)
    return {
        "kind": "bundle",
        **_describe_plan(bundle.probe),
        "provider": probe_of(detector).provider,
        "cost": request_cost(bundle, bundle.replay.rows[0], placement),
        "heads": [{"name": h.name, "reason": h.head.reason} for h in bundle.scorer.heads],
        "range": [bundle.scorer.gate.fitted_low, bundle.scorer.gate.fitted_high],
        "fpr": detector.fpr,
        "report": detector.report,
    }


def _describe_model(path: Path, placement: Placement, output: str | None) -> dict[str, Any]:
    model = load_model(path)
    declared, _ = read_input(model)
    rng = np.random.default_rng(0)
    sample = _made_up_rows(declared, rng)
    anatomy = dissect(model, sample, output=output)
    noise = 0.01 * float(sample.max()) * rng.standard_normal(sample[:1].shape)
    plan = build_probe(model, anatomy, noise, sample, placement)
    return {
        "kind": "model",
        **_describe_plan(plan),
        "opset": opset_of(model),
        "sizes_assumed": FREE in declared.row_shape,
        "provider": Probe(plan, placement).provider,
        "cost": request_cost(plan, sample[0], placement),
    }


def _made_up_rows(spec: TensorSpec, rng: np.random.Generator) -> Array:
    free = _SEQUENCE_LENGTH if len(spec.row_shape) == 1 else _PICTURE_SIDE
    shape = [free if size == FREE else size for size in spec.row_shape]
    top = 1 if np.dtype(spec.dtype).kind == "f" else 100
    return rng.uniform(top / 10, top, (_TRIAL_ROWS, *shape)).astype(spec.dtype)


def _describe_plan(plan: ProbePlan) -> dict[str, Any]:
    def tensor(spec: TensorSpec) -> dict[str, Any]:
        return {"name": spec.name, "dtype": spec.dtype, "shape": [FREE, *spec.row_shape]}

    anatomy = plan.anatomy
    return {
        "inputs": [tensor(anatomy.input)],
        "outputs": [tensor(spec) for spec in anatomy.outputs],
        "classes": anatomy.classes,
        "taps": [{"name": tap.name, "channels": tap.channels} for tap in anatomy.taps],
        "route": str(plan.route),
    }
