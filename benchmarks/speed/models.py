"""The timed models, each with its three bundles and some clean rows that did not train them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import onnx

import nccr
from benchmarks.detection.bundles import fast_path, fitted
from benchmarks.store import Store
from benchmarks.subjects.catalogue import Catalogue, Subject
from benchmarks.zoo.imagenet import export_pretrained
from nccr.detector.bundle.store import read_bundle, write_bundle
from nccr.detector.detector import bundle_of
from nccr.detector.graph.reductions import LOGITS
from nccr.detector.tensors import Array
from nccr.toolkit.data.dataset import digests
from nccr.toolkit.data.opening import open_for_bundle
from nccr.training.fitting.opinions.choice import OpinionChooser

TINY, RESNET_20, RESNET_50 = "LeNet-5", "ResNet-20", "ResNet-50"

_LARGE_ROWS = 128
_MINUTES = 3
_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Timed:
    name: str
    model: bytes
    two_passes: Path
    """A bundle without a second opinion, which runs the model as often as ART's detector does."""
    bundle: Path
    """As `fit` makes it by default."""
    fast: Path

    x: Array

    @cached_property
    def input(self) -> str:
        return str(onnx.load_from_string(self.model).graph.input[0].name)

    def batches(self, rows: int) -> list[Array]:
        return [self.x[start : start + rows] for start in range(0, len(self.x) - rows + 1, rows)]

    def with_every_relu(self) -> bytes:
        """As the NCCR paper watches it."""
        model = onnx.load_from_string(self.model)
        for node in model.graph.node:
            if node.op_type == "Relu":
                model.graph.output.add(name=node.output[0])
        return bytes(model.SerializeToString())


def timed_models(catalogue: Catalogue) -> Iterator[Timed]:
    yield small(TINY, catalogue.lenet(), catalogue.cache)
    yield small(RESNET_20, catalogue.resnet(), catalogue.cache)
    yield resnet_50(catalogue)


def small(name: str, subject: Subject, cache: Path) -> Timed:
    store = Store(cache / subject.name)
    fitted(subject, store)
    two_passes = _two_passes(store, subject.model, subject.as_data(subject.fitted))
    bundles = two_passes, store.path("seed 0.nccr"), fast_path(subject, store)

    return Timed(name, subject.model.read_bytes(), *bundles, subject.judged[0])


def _two_passes(store: Store, model: Path, data: Any, **options: Any) -> Path:
    def fit(path: Path) -> None:
        with patch.object(OpinionChooser, "from_model", return_value=None):
            nccr.fit(
                model, data, encoder="none", budget=_MINUTES, threads=1, seed=0, **options
            ).save(path)

    return store.file("two passes.nccr", fit)


def resnet_50(catalogue: Catalogue) -> Timed:
    """It is fitted once. The plain bundle is the fast one without its screen, for timing only."""
    store, data = Store(catalogue.cache / "resnet50"), catalogue.material / "data/imagenet-1000.zip"
    model = store.file("model.onnx", lambda path: export_pretrained("microsoft/resnet-50", path))

    options: dict[str, Any] = {"fpr": 0.05, "mean": _MEAN, "std": _STD}

    def fit(path: Path) -> None:
        nccr.fit(model, data, fast=True, encoder="none", threads=1, seed=0, **options).save(path)

    def without_screen(path: Path) -> None:
        bundle = read_bundle(fast)
        scorer = replace(bundle.scorer, screen=None)
        probe = replace(bundle.probe, graph=_without_roughness(bundle.probe.graph), screen=None)
        self_test = replace(bundle.self_test, scores=bundle.self_test.scores[: len(scorer.heads)])
        write_bundle(replace(bundle, scorer=scorer, probe=probe, self_test=self_test), path)

    fast = store.file("fast.nccr", fit)
    detector = nccr.load(fast, device="cpu")
    x = np.concatenate([batch.x for _, batch in open_for_bundle(detector, data).scan()])
    fresh = x[~np.isin(digests(x), bundle_of(detector).trained_on)]
    rows = np.random.default_rng(0).permutation(fresh)[:_LARGE_ROWS]
    plain = store.file("plain.nccr", without_screen)
    bundles = _two_passes(store, model, data, **options), plain, fast
    return Timed(RESNET_50, onnx.load(model).SerializeToString(), *bundles, rows)


def _without_roughness(probe: bytes) -> bytes:
    """Its nodes and its output were the last to be added."""
    model = onnx.load_from_string(probe)
    while model.graph.node[-1].output[0] != LOGITS:
        model.graph.node.pop()
    model.graph.output.pop()
    return bytes(model.SerializeToString())
