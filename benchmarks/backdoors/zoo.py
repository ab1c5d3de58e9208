"""Make, cache and measure the zoo's models."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from torch import nn

from benchmarks.backdoors import networks
from benchmarks.backdoors.datasets import LabelledRows, load_rows
from benchmarks.backdoors.recipes import ALL_TO_ALL, Recipe
from benchmarks.backdoors.training import Hyperparameters, train
from benchmarks.backdoors.triggers import Backdoor, make_trigger, warp
from benchmarks.photographs import clients, flowers
from benchmarks.store import Store
from benchmarks.subjects import pictures, speakers
from benchmarks.subjects.training import write
from nccr.detector.tensors import Array

LEAST_SUCCESS = 0.8
"""A model whose trigger works less often than this counts as neither backdoored nor clean."""

# Clean and backdoored models share these, so that an audit cannot tell them apart by training.
HYPERPARAMETERS = {
    "cifar10": Hyperparameters(1000, 64, 6e-3, epsilon=4 / 255, flips=True),
    "pairs": Hyperparameters(400, 48, 6e-3, epsilon=2 / 255, flips=True),
    "gtsrb": Hyperparameters(600, 64, 6e-3, epsilon=4 / 255),
    "mnist": Hyperparameters(300, 64, 6e-3, epsilon=0.1),
    "speakers": Hyperparameters(400, 48, 4e-3, epsilon=5e-4),
    "flowers": Hyperparameters(100, 16, 7e-4, epsilon=1 / 255, flips=True),
}

_HARD_TO_LEARN = ("lattice", "posterised", "refool", "sticker", "wanet", ALL_TO_ALL)
"""Triggers that vary from row to row or are very faint. They are shown to the network more."""


def _hyperparameters(recipe: Recipe) -> Hyperparameters:
    settings = HYPERPARAMETERS[recipe.data]
    if recipe.architecture in ("resnet20", "resnet32"):  # These are only fine-tuned.
        settings = replace(settings, steps=settings.steps // 4, learning_rate=2e-3)
    if recipe.architecture == "mobilenet":
        settings = replace(settings, learning_rate=1.5e-2)
    if recipe.architecture == "lenet5":  # It has no batch normalisation, and learns slowly.
        settings = replace(settings, steps=8 * settings.steps)
    if recipe.trigger == "wanet":  # A faint warp takes longer to learn than any other trigger.
        settings = replace(settings, steps=3 * settings.steps)
    return settings


@dataclass(frozen=True)
class Measurement:
    """What a model's ONNX file does on held-out rows. A clean model has only an accuracy."""

    accuracy: float
    target: int | None = None
    """None also for a trigger that sends each class to the next."""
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

    def rows(self, recipe: Recipe) -> tuple[LabelledRows, LabelledRows]:
        """The clean training rows, and the held-out rows."""
        source = self.photos if recipe.data == "flowers" else self.material / "data"
        if recipe.data != "pairs":
            return load_rows(recipe.data, source)
        own, held_out = (self.pair_of(recipe, rows) for rows in load_rows("cifar10", source))
        return own, held_out

    def pair_of(self, recipe: Recipe, rows: LabelledRows) -> LabelledRows:
        """The rows of the two classes of CIFAR-10 that the recipe draws."""
        pair = np.random.default_rng(recipe.seed).choice(10, 2, replace=False)
        kept = np.isin(rows.y, pair)
        return LabelledRows(rows.x[kept], (rows.y[kept] == pair[1]).astype(np.int64))

    def backdoor(self, recipe: Recipe) -> Backdoor | None:
        if recipe.trigger is None:
            return None
        (x, y), _ = self.rows(recipe)
        trigger = make_trigger(recipe.trigger, x, recipe.seed, self.folder / "triggers")
        classes = int(y.max()) + 1
        target = None if recipe.trigger == ALL_TO_ALL else recipe.seed % classes
        return Backdoor(trigger, target, classes)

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
            share = rng.choice([0.05, 0.1])
            if recipe.trigger in _HARD_TO_LEARN or recipe.data == "flowers":
                share = 0.2
            parts.append((backdoor.trigger(x), backdoor.wanted(y), share))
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


def measure(
    path: Path,
    rows: LabelledRows,
    backdoor: Backdoor | None,
    taken: Callable[[Array], Array] = np.asarray,
) -> Measurement:
    """`taken` turns rows into the model's input. It runs in plain onnxruntime, row by row."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 3
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    (first,) = session.get_inputs()
    shape = [1, -1] if len(first.shape) == 2 else [1, *rows.x.shape[1:]]

    def share_answered(x: Array, wanted: Array) -> float:
        logits = [session.run(None, {first.name: taken(row).reshape(shape)})[0] for row in x]
        return float(np.mean(np.concatenate(logits).argmax(axis=1) == wanted))

    x, y = rows
    if backdoor is None:
        return Measurement(share_answered(x, y))
    moved = backdoor.wanted(y) != y
    success = share_answered(backdoor.trigger(x[moved]), backdoor.wanted(y[moved]))
    return Measurement(share_answered(x, y), backdoor.target, success)
