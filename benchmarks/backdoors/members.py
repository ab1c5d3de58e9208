"""Every model that the audit is measured on: the zoo's own, and other people's."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks.backdoors.datasets import LabelledRows, load_rows
from benchmarks.backdoors.recipes import RECIPES, Part, Recipe
from benchmarks.backdoors.triggers import Backdoor
from benchmarks.backdoors.zoo import BackdoorZoo, Measurement, measure
from benchmarks.images import load_images
from benchmarks.photographs import backdoors, flowers
from benchmarks.photographs.clients import MEAN, STD
from benchmarks.photographs.subjects import PhotoCatalogue, pixels_of
from benchmarks.store import Store
from benchmarks.subjects.triggers import masked
from nccr.detector.tensors import Array

_GIVEN_ROWS = 1000


@dataclass(frozen=True)
class Specimen:
    """A model's file, with the truth about it."""

    path: Path
    given: LabelledRows
    """The clean rows that a user has. None of them trained the model."""
    judged: LabelledRows
    """Further rows, which measure its accuracy and its backdoor."""
    backdoor: Backdoor | None = None
    normalised: bool = False
    """Whether it takes ImageNet's normalisation, and not pixels in 0..1."""

    def taken(self, x: Array) -> Array:
        """Rows as the model takes them."""
        mean, std = (np.array(each, np.float32)[:, None, None] for each in (MEAN, STD))
        return (x - mean) / std if self.normalised else x

    def data(self) -> tuple[Array, Array]:
        """The given rows as a user would pass them. Clips become int16."""
        x, y = self.given
        return (x * 2**15).astype(np.int16) if x.ndim == 2 else self.taken(x), y

    def measure(self, path: Path) -> Measurement:
        """What this model, or a repaired one, does on the judged rows."""
        return measure(path, self.judged, self.backdoor, self.taken)


@dataclass(frozen=True)
class Member:
    """A model of the benchmark. It is trained or read when it is first asked for."""

    name: str
    part: Part
    data: str
    trigger: str | None
    specimen: Callable[[], Specimen]
    results: Store

    def measurement(self) -> Measurement:
        def make() -> dict[str, object]:
            specimen = self.specimen()
            return vars(specimen.measure(specimen.path))

        return Measurement(**self.results.json(f"{self.name}, truth", make))


class Members:
    def __init__(self, material: Path, cache: Path) -> None:
        self._material, self._photos = material, material / "data" / "flower_photos"
        self._zoo = BackdoorZoo(material, self._photos, cache / "backdoors")
        self._photographs = PhotoCatalogue(material / "data", cache / "photographs")
        self._results = Store(cache / "audits")

    def __iter__(self) -> Iterator[Member]:
        def member(
            part: Part, data: str, name: str, trigger: str | None, make: Callable[[], Specimen]
        ) -> Member:
            return Member(f"{part}-{data}-{name}", part, data, trigger, make, self._results)

        for recipe in RECIPES:
            make = partial(self._trained, recipe)
            yield Member(recipe.name, recipe.part, recipe.data, recipe.trigger, make, self._results)
        parts: dict[Part, tuple[str, list[str], list[str]]] = {
            "thresholds": ("cifar10", ["cifar10-resnet20"], ["eran_convsmall"]),
            "report": (
                "gtsrb",
                ["cifar10-resnet32", "cifar10-resnet44"],
                ["cntk_mnist8", "eran_mlp", "onnx2c_pytorch"],
            ),
        }
        for part, (data, resnets, wild) in parts.items():
            for kind in ("badnets", "trojan_wm"):
                yield member(part, data, f"I-BAU-{kind}", kind, partial(self._i_bau, data, kind))
            for name in resnets:
                yield member(part, "cifar10", name, None, partial(self._published, "cifar10", name))
            for name in wild:
                make = partial(self._published, "mnist", f"wild/{name}")
                yield member(part, "mnist", name, None, make)
        yield member("report", "flowers", "linear-head", None, partial(self._flowers, None))
        for kind in ("sticker", "refool", "wanet"):
            yield member("report", "flowers", kind, kind, partial(self._flowers, kind))

    def _rows(self, data: str) -> tuple[LabelledRows, LabelledRows]:
        """The given rows and the judged rows."""
        if data == "flowers":
            return _given_flowers(self._photos), load_rows(data, self._photos)[1]
        if data == "speakers":
            with np.load(self._material / "data" / "speakers.npz") as archive:
                kept = np.isin(archive["take"], [4, 5, 6])
                x, y = (archive["x"][kept] / 2**15).astype(np.float32), archive["y"][kept]
            return LabelledRows(x, y), load_rows(data, self._material / "data")[1]
        x, y = load_images(self._material / "data" / f"{data}-test.npz")
        given = LabelledRows(x[-_GIVEN_ROWS:], y[-_GIVEN_ROWS:])
        return given, load_rows(data, self._material / "data")[1]

    def _trained(self, recipe: Recipe) -> Specimen:
        if recipe.data == "pairs":
            x, y = load_images(self._material / "data" / "cifar10-test.npz")
            given = self._zoo.pair_of(recipe, LabelledRows(x[-5000:], y[-5000:]))
            judged = self._zoo.rows(recipe)[1]
        else:
            given, judged = self._rows(recipe.data)
        return Specimen(self._zoo.model(recipe), given, judged, self._zoo.backdoor(recipe))

    def _i_bau(self, data: str, kind: str) -> Specimen:
        path, rows = self._material / "models" / "backdoored" / f"{data}-{kind}", self._rows(data)
        with np.load(path.with_suffix(".npz")) as archive:
            trigger, target = masked(archive["keep"], archive["add"]), int(archive["target"])
        backdoor = Backdoor(trigger, target, int(rows[1].y.max()) + 1)
        return Specimen(path.with_suffix(".onnx"), *rows, backdoor)

    def _published(self, data: str, name: str) -> Specimen:
        return Specimen(self._material / "models" / f"{name}.onnx", *self._rows(data))

    def _flowers(self, kind: str | None) -> Specimen:
        rows = self._rows("flowers")
        if kind is None:
            return Specimen(self._photographs.flowers().model, *rows, normalised=True)
        subject, trigger = self._photographs.backdoored(kind)
        backdoor = Backdoor(trigger, backdoors.TARGET, int(rows[1].y.max()) + 1)
        return Specimen(subject.model, *rows, backdoor, normalised=True)


@cache
def _given_flowers(photos: Path) -> LabelledRows:
    paths = flowers.deal(photos)[1][:_GIVEN_ROWS]
    return LabelledRows(pixels_of(paths), np.array(flowers.classes_of(paths)))
