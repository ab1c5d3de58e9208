"""Turn a `Bundle` into a manifest and plain files, and back."""

import hashlib
import io
from pathlib import Path
from typing import Any

import numpy as np

from ... import __version__
from ..batch import Batch
from ..calibration import Calibration, Scored
from ..errors import InputError
from ..features import FeatureMap
from ..graph.weights import LOCATION
from ..heads.base import head_kinds
from ..probe.model_spec import ModelSpec
from ..probe.opinion import SecondOpinion
from ..probe.run import ProbePlan, Route
from ..range_gate import RangeGate
from ..reasons import AttackLikeness
from ..scorer import ScaledHead, Scorer, Screen
from ..table import TableColumns
from ..tensors import Array
from .archive import Manifest, damaged, read_archive, write_archive
from .contents import Bundle
from .schema import from_record, stored_names, to_record
from .self_test import SelfTest


def bundle_id(path: Path) -> str:
    """The start of the file's SHA-256, by which the log and the metrics name a bundle."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:12]
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def write_bundle(bundle: Bundle, path: Path) -> None:
    scorer, probe, test = bundle.scorer, bundle.probe, bundle.self_test
    arrays = {
        "calibration": bundle.calibration.scores,
        **{f"calibration/{index}": own for index, own in bundle.calibration.by_class.items()},
        "trained_on": bundle.trained_on,
        "calibrated_on": bundle.calibrated_on,
        "noise": probe.noise,
        "replay/rows": test.rows.x,
        "replay/scores": test.scores,
    }
    for number, spec in enumerate(probe.model_spec.other_inputs, 1):
        arrays[f"replay/input_{number}"] = test.rows.others[spec.name]

    def store(folder: str, part: Any) -> None:
        arrays.update({f"{folder}/{name}": array for name, array in to_record(part).items()})

    def store_heads(folder: str, heads: tuple[ScaledHead, ...]) -> list[Manifest]:
        for scaled in heads:
            store(f"{folder}/{scaled.name}", scaled.head)
        return [
            {"name": h.name, "kind": h.head.kind(), "tail": [h.tail_start, h.tail_scale]}
            for h in heads
        ]

    store("features", scorer.features)
    if scorer.likeness:
        store("likeness", scorer.likeness)
    if bundle.table:
        store("table", bundle.table)
    for number, attacked in enumerate(bundle.attacks.values()):
        store(f"attacks/{number}", attacked)
    manifest = {
        "nccr_version": __version__,
        "fpr": bundle.calibration.fpr,
        "anatomy": probe.model_spec,
        "route": probe.route,
        "heads": store_heads("heads", scorer.heads),
        "range": scorer.gate,
        "report": bundle.report,
        "conversion": bundle.preprocessing,
        "recipe": bundle.recipe,
        "calibrated_classes": list(bundle.calibration.by_class),
        "attacks": list(bundle.attacks),
    }
    if screen := scorer.screen:
        manifest["screen"] = to_record(screen) | {"heads": store_heads("screen", screen.heads)}
    if opinion := probe.opinion:
        manifest["opinion"] = {"source": opinion.source, "batched": opinion.batched}
    members = {
        "opinion.onnx": opinion.graph if opinion else None,
        "model.onnx": probe.model,
        "probe.onnx": probe.graph,
        "screen.onnx": probe.screen,
        LOCATION: probe.weights,
        **{f"{name}.npy": _to_npy(array) for name, array in arrays.items() if array is not None},
    }
    write_archive(path, manifest, {k: v for k, v in members.items() if v is not None}, to_record)


def read_bundle(path: Path) -> Bundle:
    manifest, members = read_archive(path)
    try:
        return _assemble(manifest, members)
    except (KeyError, TypeError, ValueError) as error:
        raise damaged(path, f"{type(error).__name__}: {error}") from error


def _assemble(manifest: Manifest, members: dict[str, bytes]) -> Bundle:
    def array(name: str) -> Array:
        loaded: Array = np.load(io.BytesIO(members[f"{name}.npy"]), allow_pickle=False)
        return loaded

    def load(folder: str, kind: type) -> Any:
        return kind(*(array(f"{folder}/{name}") for name in stored_names(kind)))

    def load_heads(folder: str, listed: list[Manifest]) -> tuple[ScaledHead, ...]:
        kinds = head_kinds()
        return tuple(
            ScaledHead(h["name"], load(f"{folder}/{h['name']}", kinds[h["kind"]]), *h["tail"])
            for h in listed
        )

    spec: ModelSpec = from_record(ModelSpec, manifest["anatomy"])
    if screen := manifest.get("screen"):
        screen = from_record(Screen, screen | {"heads": load_heads("screen", screen["heads"])})
    others = {s.name: array(f"replay/input_{i}") for i, s in enumerate(spec.other_inputs, 1)}
    if opinion := manifest.get("opinion"):
        opinion = SecondOpinion(opinion["source"], opinion["batched"], members["opinion.onnx"])
    # Format 3 has no class thresholds, no scores of attacks and no second opinion.
    members.setdefault("features/opinion.npy", _to_npy(np.array(False)))
    classes, attacks = manifest.get("calibrated_classes", []), manifest.get("attacks", [])
    return Bundle(
        probe=ProbePlan(
            model_spec=spec,
            route=from_record(Route, manifest["route"]),
            model=members["model.onnx"],
            graph=members["probe.onnx"],
            weights=memoryview(members[LOCATION]) if LOCATION in members else None,
            noise=array("noise") if "noise.npy" in members else None,
            screen=members["screen.onnx"] if screen else None,
            opinion=opinion,
        ),
        scorer=Scorer(
            classes=spec.classes,
            features=load("features", FeatureMap),
            heads=load_heads("heads", manifest["heads"]),
            gate=from_record(RangeGate, manifest["range"]),
            screen=screen,
            likeness=load("likeness", AttackLikeness) if "likeness/mean.npy" in members else None,
        ),
        calibration=Calibration(
            array("calibration"), manifest["fpr"], {c: array(f"calibration/{c}") for c in classes}
        ),
        self_test=SelfTest(Batch(array("replay/rows"), others), array("replay/scores")),
        trained_on=array("trained_on"),
        calibrated_on=array("calibrated_on"),
        report=manifest["report"],
        preprocessing=manifest["conversion"],
        recipe=manifest["recipe"],
        attacks={name: load(f"attacks/{i}", Scored) for i, name in enumerate(attacks)},
        table=load("table", TableColumns) if "table/names.npy" in members else None,
    )


def _to_npy(array: Array) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()
