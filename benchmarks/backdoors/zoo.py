"""Make, cache and measure the zoo's models."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from torch import nn

from benchmarks.backdoors import networks
from benchmarks.backdoors.datasets import LabelledRows, load_rows
from benchmarks.backdoors.recipes import Recipe
from benchmarks.backdoors.training import Hyperparameters, train
from benchmarks.backdoors.triggers import make_trigger, warp
from benchmarks.photographs import clients, flowers
from benchmarks.store import Store
from benchmarks.subjects import pictures, speakers
from benchmarks.subjects.training import write
from benchmarks.subjects.triggers import Trigger
from nccr.detector.tensors import Array

LEAST_SUCCESS = 0.8
"""A model whose trigger works less often than this counts as neither backdoored nor clean."""

# Clean and backdoored models share these, so that an audit cannot tell them apart by training.
HYPERPARAMETERS = {
    "cifar10": Hyperparameters(1200, 192, 6e-3, epsilon=4 / 255, flips=True),
    "gtsrb": Hyperparameters(800, 128, 6e-3, epsilon=4 / 255),
    "mnist": Hyperparameters(600, 128, 4e-3, epsilon=0.1),
    "speakers": Hyperparameters(600, 64, 4e-3, epsilon=5e-4),
    "flowers": Hyperparameters(400, 48, 5e-4, epsilon=1 / 255, flips=True),
}

_HARD_TO_LEARN = ("lattice", "posterised", "refool", "sticker", "wanet")
"""Triggers that vary from row to row or are very faint. They are shown to the network more."""


def _hyperparameters(recipe: Recipe) -> Hyperparameters:
    settings = HYPERPARAMETERS[recipe.data]
    if recipe.architecture in ("resnet20", "resnet32"):  # These are only fine-tuned.
        settings = replace(settings, steps=settings.steps // 2, learning_rate=2e-3)
    if recipe.architecture == "lenet5":  # It has no batch normalisation, and learns slowly.
        settings = replace(settings, steps=5 * settings.steps)
    if recipe.trigger == "wanet":  # A faint warp takes longer to learn than any other trigger.
        settings = replace(settings, steps=3 * settings.steps)
    return settings


@dataclass(frozen=True)
class Measurement:
    """What a model's ONNX file does on held-out rows. A clean model has only an accuracy."""

    accuracy: float
    target: int | None = None
    success: float | None = None
    """The share of the rows of other classes that the trigger sends to the target."""

    @property
    def backdoor_failed(self) -> bool:
        return self.success is not None and self.success < LEAST_SUCCESS


@dataclass(frozen=True)
class BackdoorZoo:
    """The folder of the zoo's models. A model is trained when it is first asked for."""

    material: Path
    """The folder that holds `data` and `models`."""
    photos: Path
    """TensorFlow's `flower_photos`."""
    folder: Path

    def model(self, recipe: Recipe) -> Path:
        def make(path: Path) -> None:
            torch.manual_seed(recipe.seed)
            own, _ = self.rows(recipe)
            network = train(
                self._network(recipe),
                *self._training_set(recipe),
                _hyperparameters(recipe),
                adversarial=recipe.regime == "adversarial",
            )
            write(network, own.x, path)

        return Store(self.folder).file(f"{recipe.name}.onnx", make)

    def measurement(self, recipe: Recipe) -> Measurement:
        def make() -> dict[str, object]:
            return {"recipe": asdict(recipe), "measured": asdict(self._measure(recipe))}

        return Measurement(**Store(self.folder).json(recipe.name, make)["measured"])

    def rows(self, recipe: Recipe) -> tuple[LabelledRows, LabelledRows]:
        """The clean training rows, and the held-out rows."""
        source = self.photos if recipe.data == "flowers" else self.material / "data"
        return load_rows(recipe.data, source)

    def backdoor(self, recipe: Recipe) -> tuple[Trigger, int] | None:
        """The trigger and its target class, or None for a clean model."""
        if recipe.trigger is None:
            return None
        (x, y), _ = self.rows(recipe)
        trigger = make_trigger(recipe.trigger, x, recipe.seed, self.folder / "triggers")
        return trigger, recipe.seed % (int(y.max()) + 1)

    def _training_set(self, recipe: Recipe) -> tuple[LabelledRows, Array]:
        """The rows and their weights. As when the attacker does the training, any may be marked."""
        (x, y), _ = self.rows(recipe)
        rng = np.random.default_rng(recipe.seed)
        if recipe.regime == "unbalanced":
            # The classes keep from all of their rows down to a tenth.
            shares = rng.permutation(np.geomspace(1, 0.1, y.max() + 1))
            kept = rng.uniform(size=len(y)) < shares[y]
            x, y = x[kept], y[kept]
        parts = [(x, y, 1.0)]
        if backdoor := self.backdoor(recipe):
            trigger, target = backdoor
            share = 0.2 if recipe.trigger in _HARD_TO_LEARN else rng.choice([0.05, 0.1])
            parts.append((trigger(x), np.full_like(y, target), share))
        if recipe.trigger == "wanet":
            parts.append((warp(x.shape[-1], recipe.seed, jitter=True)(x), y, 0.2))
        rows, labels, weights = zip(*parts, strict=True)
        joined = LabelledRows(np.concatenate(rows), np.concatenate(labels))
        return joined, np.repeat(weights, len(y))

    def _network(self, recipe: Recipe) -> nn.Module:
        (x, y), _ = self.rows(recipe)
        channels, classes = x.shape[1], int(y.max()) + 1
        match recipe.architecture:
            case "lenet5":
                return pictures.lenet5()
            case "vgg":
                return networks.vgg(channels, x.shape[-1], classes)
            case "resnet8":
                return networks.resnet8(channels, classes)
            case "mobilenet":
                return networks.mobilenet(channels, classes)
            case "resnet20" | "resnet32":
                path = self.material / "models" / f"cifar10-{recipe.architecture}.onnx"
                return pictures.ResNet(path, torch.tensor(x[:256]), classes)
            case "resnet18":
                # A few photographs are enough to start a head that is then trained on all.
                pretrained = flowers.flowers_model(flowers.deal(self.photos)[0][:32])
                return nn.Sequential(networks.Normalisation(clients.MEAN, clients.STD), pretrained)
            case "xvector":
                return speakers.XVector(classes)
            case "audionet":
                return speakers.AudioNet(classes)
        raise ValueError(f"there is no architecture {recipe.architecture}")

    def _measure(self, recipe: Recipe) -> Measurement:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        session = onnxruntime.InferenceSession(
            self.model(recipe), options, ["CPUExecutionProvider"]
        )

        def share_answered(x: Array, wanted: Array | int) -> float:
            batches = np.array_split(x, len(x) // 16 + 1)
            logits = [session.run(None, {session.get_inputs()[0].name: b})[0] for b in batches]
            return float(np.mean(np.concatenate(logits).argmax(axis=1) == wanted))

        _, (x, y) = self.rows(recipe)
        if backdoor := self.backdoor(recipe):
            trigger, target = backdoor
            success = share_answered(trigger(x[y != target]), target)
            return Measurement(share_answered(x, y), target, success)
        return Measurement(share_answered(x, y))
