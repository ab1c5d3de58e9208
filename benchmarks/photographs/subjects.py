"""The real-size models, the photographs that fit their bundles, and those that judge them."""

import os
import shutil
import subprocess
import sys
import time
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch
from torch import nn

from benchmarks.backdoors.networks import Normalisation
from benchmarks.backdoors.triggers import make_trigger, warp
from benchmarks.photographs import flowers
from benchmarks.photographs.backdoors import backdoored_model
from benchmarks.photographs.clients import MEAN, STD, as_in_training
from benchmarks.store import Store
from benchmarks.subjects.triggers import Trigger
from benchmarks.zoo.imagenet import export_pretrained
from nccr.detector.tensors import Array
from nccr.toolkit.data.domain import Domain
from nccr.toolkit.modalities import Pictures

_RESNET, _VIT = "microsoft/resnet-50", "google/vit-base-patch16-224"
_IMAGENETTE = (0, 217, 482, 491, 497, 566, 569, 571, 574, 701)
"""The ImageNet class of each of its folders, in their sorted order."""
_FITTED, _JUDGED = 1500, 600


@dataclass(frozen=True)
class PhotoSubject:
    """A model at 224 px. Its bundle is fitted on files, as the README's command does it."""

    store: Store
    model: Path
    fitted: list[Path]
    judged: list[Path]
    labels: Array
    """Of the judged photographs."""
    surrogate: Callable[[], nn.Module]
    """Another network for the same classes, which takes pixels in 0..1."""
    mean: tuple[float, ...] = MEAN
    std: tuple[float, ...] = STD

    @cached_property
    def pixels(self) -> Array:
        """The judged photographs in 0..1, cropped by a client that uses none of nccr's code."""
        return pixels_of(self.judged)

    @property
    def domain(self) -> Domain:
        mean, std = (np.array(v, np.float32).reshape(1, 3, 1, 1) for v in (self.mean, self.std))
        return Domain(-mean / std, 1 / std, "float32", True, Pictures(1))

    def bundle(self) -> Path:
        self.usage()
        return self.store.path("model.nccr")

    def usage(self) -> dict[str, float]:
        """Run `nccr fit` once, and say how long it took and the most memory that it held."""

        def fit() -> dict[str, float]:
            folder, threads = self.store.path("photos"), torch.get_num_threads()
            folder.mkdir(exist_ok=True)
            for photo in self.fitted:
                shutil.copy(photo, folder)
            levels = (f"--{k}={','.join(map(str, getattr(self, k)))}" for k in ("mean", "std"))
            files = [self.model, folder, "-o", self.store.path("model.nccr")]
            command = [sys.executable, "-m", "nccr", "fit", *map(str, files), *levels]
            start = time.perf_counter()
            child = subprocess.Popen([*command, "--crop=0.875", "--seed=0", f"--threads={threads}"])
            _, status, used = os.wait4(child.pid, 0)
            if status:
                raise subprocess.CalledProcessError(status, command)
            seconds = time.perf_counter() - start
            return {"seconds": seconds, "bytes": 1024 * used.ru_maxrss, "threads": threads}

        found: dict[str, float] = self.store.json("fit", fit)
        return found


@dataclass(frozen=True)
class PhotoCatalogue:
    """Each model is made when it is first asked for."""

    data: Path
    """The folder that holds flower_photos, imagenette and imagenet-1000.zip."""
    cache: Path

    def flowers(self) -> PhotoSubject:
        own, fitted, judged = flowers.deal(self.data / "flower_photos")
        store = Store(self.cache / "flowers")
        model = store.file("model.onnx", lambda p: flowers.export(flowers.flowers_model(own), p))

        def surrogate() -> nn.Module:
            return _on_pixels(flowers.flowers_model(own[:300], _ResNet50Features()))

        labels = np.array(flowers.classes_of(judged))
        return PhotoSubject(store, model, fitted, judged, labels, surrogate)

    def resnet50(self) -> PhotoSubject:
        return self._on_imagenette("resnet50", _RESNET)

    def vit(self) -> PhotoSubject:
        return replace(self._on_imagenette("vit", _VIT), mean=(0.5,) * 3, std=(0.5,) * 3)

    def resnet50_on_all_classes(self) -> PhotoSubject:
        """With one photograph of each class, the judged classes are all new to the bundle."""
        store = Store(self.cache / "resnet50-all-classes")
        with zipfile.ZipFile(self.data / "imagenet-1000.zip") as archive:
            folder = store.file("imagenet", archive.extractall)
        paths = sorted(path for path in folder.rglob("*") if path.is_file())
        order = np.random.default_rng(0).permutation(len(paths))
        fitted, judged = ([paths[i] for i in part] for part in (order[:700], order[700:]))
        model = self.resnet50().model
        return PhotoSubject(store, model, fitted, judged, order[700:], _resnet18_on_pixels)

    def backdoored(self, kind: str, *, weak: bool = False) -> tuple[PhotoSubject, Trigger]:
        """The flowers model with a backdoor, and its trigger."""
        name = f"flowers-weak-{kind}" if weak else f"flowers-{kind}"
        plain, store = self.flowers(), Store(self.cache / name)
        own = flowers.deal(self.data / "flower_photos")[0]
        trigger = make_trigger(kind, pixels_of(own[:64]), 0, self.data / "triggers")

        def write(path: Path) -> None:
            labels = np.array(flowers.classes_of(own))
            decoy = warp(224, 0, jitter=True) if kind == "wanet" else None
            network = backdoored_model(pixels_of(own), labels, trigger, decoy, weak=weak)
            flowers.export(network, path)

        return replace(plain, store=store, model=store.file("model.onnx", write)), trigger

    def _on_imagenette(self, name: str, source: str) -> PhotoSubject:
        store, paths = Store(self.cache / name), sorted((self.data / "imagenette").glob("*/*.JPEG"))
        order = np.random.default_rng(0).permutation(len(paths))
        fitted, judged = order[:_FITTED], order[_FITTED : _FITTED + _JUDGED]
        labels = np.array(_IMAGENETTE)[flowers.classes_of(paths)][judged]
        model = store.file("model.onnx", partial(export_pretrained, source))
        fitted_paths, judged_paths = ([paths[i] for i in part] for part in (fitted, judged))
        return PhotoSubject(store, model, fitted_paths, judged_paths, labels, _resnet18_on_pixels)


def pixels_of(paths: list[Path]) -> Array:
    mean, std = (np.array(each, np.float32)[:, None, None] for each in (MEAN, STD))
    return np.stack([np.rint((as_in_training(path) * std + mean) * 255) / 255 for path in paths])


class _ResNet50Features(nn.Module):
    def __init__(self) -> None:
        from transformers import AutoModel

        super().__init__()
        self.network = (
            AutoModel.from_pretrained(_RESNET, use_kernels=False).eval().requires_grad_(False)
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        features: torch.Tensor = self.network(x).pooler_output.flatten(1)
        return features


def _resnet18_on_pixels() -> nn.Module:
    return _on_pixels(flowers.resnet18())


def _on_pixels(network: nn.Module) -> nn.Module:
    return nn.Sequential(Normalisation(MEAN, STD), network)
