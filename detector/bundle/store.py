"""Turn a `Bundle` into a manifest and plain files, and back.

The field names of the dataclasses stored here are part of the format.
"""

import io
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from ... import __version__
from ..batch import Batch
from ..calibration import Calibration, Scored
from ..features import FeatureMap
from ..graph.reductions import Tap
from ..graph.weights import LOCATION
from ..heads.direction import DirectionHead
from ..heads.margin import MarginHead
from ..heads.mlp import MlpHead
from ..heads.novelty import NoveltyHead
from ..heads.profile import ProfileHead
from ..heads.range import RangeGate
from ..probe.model_spec import ModelSpec
from ..probe.run import ProbePlan, Route
from ..scorer import ScaledHead, Scorer, Screen
from ..tensors import Array, TensorSpec
from .archive import Manifest, damaged, read_archive, write_archive
from .contents import Bundle
from .self_test import SelfTest

_HEADS = {
    head.kind: head for head in (DirectionHead, MarginHead, MlpHead, NoveltyHead, ProfileHead)
}


def write_bundle(bundle: Bundle, path: Path) -> None:
    scorer, probe, self_test = bundle.scorer, bundle.probe, bundle.self_test
    manifest = {
        "nccr_version": __version__,
        "fpr": bundle.calibration.fpr,
        "anatomy": asdict(bundle.probe.model_spec),
        "route": asdict(bundle.probe.route),
        "heads": _listed(scorer.heads),
        "range": asdict(scorer.gate),
        "report": bundle.report,
        "conversion": bundle.preprocessing,
        "recipe": bundle.recipe,
        "calibrated_classes": list(bundle.calibration.by_class),
        "attacks": list(bundle.attacks),
    }
    members: dict[str, bytes | memoryview] = {
        "model.onnx": bundle.probe.model,
        "probe.onnx": bundle.probe.graph,
        "calibration.npy": _to_npy(bundle.calibration.scores),
        "trained_on.npy": _to_npy(bundle.trained_on),
        "calibrated_on.npy": _to_npy(bundle.calibrated_on),
        **_pack("features", scorer.features),
        "replay/rows.npy": _to_npy(self_test.rows.x),
        "replay/scores.npy": _to_npy(self_test.scores),
    }
    for number, spec in enumerate(probe.model_spec.other_inputs, 1):
        members[f"replay/input_{number}.npy"] = _to_npy(self_test.rows.others[spec.name])
    for index, scores in bundle.calibration.by_class.items():
        members[f"calibration/{index}.npy"] = _to_npy(scores)
    for number, attacked in enumerate(bundle.attacks.values()):
        members |= _pack(f"attacks/{number}", attacked)
    if probe.weights is not None:
        members[LOCATION] = probe.weights
    if probe.noise is not None:
        members["noise.npy"] = _to_npy(probe.noise)
    for scaled in scorer.heads:
        members |= _pack(f"heads/{scaled.name}", scaled.head)
    if probe.screen and (screen := scorer.screen):
        manifest["screen"] = vars(screen) | {"heads": _listed(screen.heads)}
        members["screen.onnx"] = probe.screen
        for scaled in screen.heads:
            members |= _pack(f"screen/{scaled.name}", scaled.head)
    write_archive(path, manifest, members)


def read_bundle(path: Path) -> Bundle:
    manifest, members = read_archive(path)
    try:
        return _assemble(manifest, members)
    except (KeyError, TypeError, ValueError) as error:
        raise damaged(path, f"{type(error).__name__}: {error}") from error


def _assemble(manifest: Manifest, members: dict[str, bytes]) -> Bundle:
    heads, screen = _heads("heads", manifest["heads"], members), manifest.get("screen")
    if screen:
        screen = Screen(**screen | {"heads": _heads("screen", screen["heads"], members)})
    model_spec = _model_spec(manifest["anatomy"])
    others = {
        spec.name: _from_npy(members[f"replay/input_{number}.npy"])
        for number, spec in enumerate(model_spec.other_inputs, 1)
    }
    rows = Batch(_from_npy(members["replay/rows.npy"]), others)
    by_class = {
        index: _from_npy(members[f"calibration/{index}.npy"])
        for index in manifest.get("calibrated_classes", [])
    }
    bundle = Bundle(
        probe=ProbePlan(
            model_spec,
            Route(**manifest["route"]),
            members["model.onnx"],
            members["probe.onnx"],
            memoryview(members[LOCATION]) if LOCATION in members else None,
            _from_npy(members["noise.npy"]) if "noise.npy" in members else None,
            members["screen.onnx"] if screen else None,
        ),
        scorer=Scorer(
            _unpack("features", FeatureMap, members), heads, RangeGate(**manifest["range"]), screen
        ),
        calibration=Calibration(_from_npy(members["calibration.npy"]), manifest["fpr"], by_class),
        self_test=SelfTest(rows, _from_npy(members["replay/scores.npy"])),
        trained_on=_from_npy(members["trained_on.npy"]),
        report=manifest["report"],
        preprocessing=manifest.get("conversion", {}),
        attacks={
            name: _unpack(f"attacks/{number}", Scored, members)
            for number, name in enumerate(manifest.get("attacks", []))
        },
    )
    if manifest["format_version"] == 1:
        return bundle
    calibrated_on = _from_npy(members["calibrated_on.npy"])
    return replace(bundle, calibrated_on=calibrated_on, recipe=manifest["recipe"])


def _listed(heads: tuple[ScaledHead, ...]) -> list[Manifest]:
    return [
        {"name": h.name, "kind": h.head.kind, "tail": [h.tail_start, h.tail_scale]} for h in heads
    ]


def _heads(
    folder: str, listed: list[Manifest], members: dict[str, bytes]
) -> tuple[ScaledHead, ...]:
    def head(entry: Manifest) -> Any:
        return _unpack(f"{folder}/{entry['name']}", _HEADS[entry["kind"]], members)

    return tuple(ScaledHead(entry["name"], head(entry), *entry["tail"]) for entry in listed)


def _model_spec(stored: Manifest) -> ModelSpec:
    def spec(entry: Manifest) -> TensorSpec:
        return TensorSpec(
            entry["name"], entry["dtype"], tuple(entry["row_shape"]), entry.get("axis", 0)
        )

    return ModelSpec(
        input=spec(stored["input"]),
        batch=stored["batch"],
        outputs=tuple(map(spec, stored["outputs"])),
        class_output=stored["class_output"],
        logits=Tap(**stored["logits"]),
        taps=tuple(Tap(**tap) for tap in stored["taps"]),
        other_inputs=tuple(map(spec, stored.get("other_inputs", []))),
    )


def _pack(folder: str, arrays: Any) -> dict[str, bytes]:
    """One file for each field of a dataclass of arrays, but for those that are None."""
    named = {f"{folder}/{f.name}.npy": getattr(arrays, f.name) for f in fields(arrays)}
    return {name: _to_npy(array) for name, array in named.items() if array is not None}


def _unpack(folder: str, kind: Any, members: dict[str, bytes]) -> Any:
    files = {f.name: f"{folder}/{f.name}.npy" for f in fields(kind)}
    return kind(**{key: _from_npy(members[file]) for key, file in files.items() if file in members})


def _to_npy(array: Array) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()


def _from_npy(content: bytes) -> Array:
    array: Array = np.load(io.BytesIO(content), allow_pickle=False)
    return array
