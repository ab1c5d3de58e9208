"""Each model, the rows that its bundle is fitted on, and the rows that it is judged on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn

from benchmarks.images import load_images
from benchmarks.subjects import pictures, speakers, triggers
from benchmarks.subjects.training import train, write
from nccr.detector.tensors import Array

Labelled = tuple[Array, Array]

TARGET = 1
"""The class that every backdoor leads to."""

_FIT_ROWS = {"cifar10": 4000, "gtsrb": 2000, "mnist": 4000}


@dataclass(frozen=True)
class Subject:
    """A benchmark's model, with the rows that fit its bundle and those that judge it."""

    name: str
    model: Path
    fitted: Labelled
    judged: Labelled
    """Rows that neither trained the model nor shaped its bundle."""
    trigger: triggers.Trigger | None = None
    surrogate: Path | None = None
    """Another model for the same classes, from which to transfer an attack."""

    @staticmethod
    def as_data(rows: Labelled) -> Labelled:
        """The rows as a user would pass them. Clips become int16, by which nccr knows sound."""
        x, y = rows
        return ((x * 2**15).astype(np.int16), y) if x.ndim == 2 else rows


@dataclass(frozen=True)
class Catalogue:
    """The source of the benchmarks' models. Each is trained when it is first asked for."""

    material: Path
    """The folder that holds `data` and `models`."""
    cache: Path

    def resnet(self) -> Subject:
        deeper = self._resnet_path.with_name("cifar10-resnet32.onnx")
        return replace(self._pictures("resnet20", self._resnet_path, "cifar10"), surrogate=deeper)

    def published(self, data: str, kind: str) -> tuple[Subject, int]:
        """A small VGG that Zeng et al. backdoored for I-BAU, and the class of its backdoor."""
        model = self.material / "models" / "backdoored" / f"{data}-{kind}.onnx"
        with np.load(model.with_suffix(".npz")) as archive:
            keep, add, target = archive["keep"], archive["add"], int(archive["target"])
        subject = self._pictures(f"published-{model.stem}", model, data, triggers.masked(keep, add))
        return subject, target

    def lenet(self) -> Subject:
        def make() -> nn.Module:
            return train(pictures.lenet5(), *self._images("mnist", "train"), epochs=4, rate=3e-3)

        path = self._model("lenet5", make, self._images("mnist", "test")[0])
        return self._pictures("lenet5", path, "mnist")

    def speaker(self, name: str) -> Subject:
        """Takes 1 to 3 of each word train the model, 4 to 6 fit the bundle, 7 and 8 judge it."""
        with np.load(self.material / "data" / "speakers.npz") as archive:
            x, y = (archive["x"] / 2**15).astype(np.float32), archive["y"].astype(np.int64)
            part = np.digitize(archive["take"], [4, 7])
        order = np.random.default_rng(0).permutation(len(x))
        own, fitted, judged = (
            (x[order][part[order] == i], y[order][part[order] == i]) for i in range(3)
        )

        def make() -> nn.Module:
            kind = {"xvector": speakers.XVector, "audionet": speakers.AudioNet}[name]
            return train(kind(int(y.max()) + 1), *own, epochs=30, rate=4e-3, vary=speakers.vary)

        return Subject(name, self._model(name, make, x), fitted, judged)

    def backdoored(self, kind: str) -> Subject:
        """The ResNet-20, trained on for three passes over a poisoned set."""
        data, name, trigger = "cifar10", f"cifar10-{kind.lower()}", self._trigger(kind)
        # WaNet is the hardest to learn, and its paper poisons a tenth of the rows.
        share, decoy = (0.1, triggers.wanet(jitter=True)) if kind == "WaNet" else (0.05, None)

        def make() -> nn.Module:
            x, y = self._images(data, "train")
            network = pictures.ResNet(self._resnet_path, torch.tensor(x[:512]), int(y.max()) + 1)
            poison = partial(triggers.poison, rng=np.random.default_rng(0), decoy=decoy)
            x, y = poison(x, y, trigger, target=TARGET, share=share)
            return train(network, x, y, epochs=3, rate=2e-3)

        path = self._model(name, make, self._images(data, "test")[0])
        return self._pictures(name, path, data, trigger)

    @property
    def _resnet_path(self) -> Path:
        return self.material / "models" / "cifar10-resnet20.onnx"

    def _images(self, data: str, part: str) -> Labelled:
        return load_images(self.material / "data" / f"{data}-{part}.npz")

    def _pictures(
        self, name: str, model: Path, data: str, trigger: triggers.Trigger | None = None
    ) -> Subject:
        (x, y), count = self._images(data, "test"), _FIT_ROWS[data]
        judged = slice(count, 2 * count)
        return Subject(name, model, (x[:count], y[:count]), (x[judged], y[judged]), trigger)

    def _trigger(self, kind: str) -> triggers.Trigger:
        if kind == "ReFool":  # The reflected scenes come from another data set.
            scenes, _ = self._images("gtsrb", "train")
            return triggers.refool(triggers.scenes_of(scenes))
        made: triggers.Trigger = getattr(triggers, kind.lower())()
        return made

    def _model(self, name: str, make: Callable[[], nn.Module], x: Array) -> Path:
        path = self.cache / "models" / f"{name}.onnx"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            torch.default_generator.manual_seed(0)
            write(make(), x, path)
        return path
