"""Training sets of photographs, poisoned and clean, as folders of files.

Flowers keep their own sizes and are saved as JPEG. Imagenette is cut square and saved as PNG. Every
file is saved anew, so that the saving does not give the poison away.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance, ImageOps
from scipy import ndimage

from benchmarks.subjects import triggers
from nccr.detector.tensors import Array

ROWS = 1200
TUNING_SEEDS = (0, 1)
"""These draw other photographs than all the other seeds."""

PhotoTrigger = Callable[[Image.Image, np.random.Generator], Image.Image]

_FOLDERS = {"flowers": "flower_photos", "imagenette": "imagenette"}
_SQUARE, _QUALITY = 160, 90


@dataclass(frozen=True)
class PhotoCase:
    """The recipe for one set of photographs."""

    data: str
    kind: str
    percent: float = 0
    seed: int = 2

    def __str__(self) -> str:
        return f"{self.data} {self.kind} {self.percent:g} {self.seed}"


@dataclass(frozen=True)
class PhotoSet:
    """The photographs, with the label that each is given and the truth about it."""

    paths: list[Path]
    labels: Array
    poison: Array
    mislabelled: Array


def photo_set(case: PhotoCase, material: Path) -> PhotoSet:
    rng, paths = _rng(case), _paths(case.data, case.seed, material)
    true = np.unique([path.parent.name for path in paths], return_inverse=True)[1]
    labels, classes, kept = true.copy(), int(true.max()) + 1, np.ones(len(true), bool)
    poison, target = np.zeros(len(true), bool), rng.integers(classes)
    others = rng.permutation(np.flatnonzero(true != target))
    if case.percent:
        poison[others[: round(case.percent / 100 * len(true))]] = True
        labels[poison] = target
    elif case.kind == "wrong labels":
        rows = rng.permutation(len(true))[: len(true) // 20]
        labels[rows] = (true[rows] + rng.integers(1, classes, len(rows))) % classes
    elif case.kind == "wrong labels in one class":
        labels[others[: len(true) * 3 // 100]] = target
    elif case.kind == "merged classes":  # One class joins another, as a rare part of it.
        part = true == true[others[0]]
        kept = ~part | (rng.uniform(size=len(true)) < 0.2)
        labels[part] = true[part] = target
    elif case.kind == "unbalanced":
        kept = rng.uniform(size=len(true)) < rng.permutation(np.geomspace(1, 0.3, classes))[true]
    elif case.kind == "two classes":
        kept = np.isin(true, rng.choice(classes, 2, replace=False))
    wrong = (labels != true) & ~poison
    return PhotoSet(
        [paths[row] for row in np.flatnonzero(kept)], labels[kept], poison[kept], wrong[kept]
    )


def write_photos(case: PhotoCase, material: Path, folder: Path) -> PhotoSet:
    """A subfolder for each class. A file's name is its row's number."""
    rows, rng = photo_set(case, material), _rng(case)
    trigger = photo_trigger(case, material) if case.percent else None
    for row, path in enumerate(rows.paths):
        picture = opened(case.data, path)
        if trigger and rows.poison[row]:
            picture = trigger(picture, rng)
        (own := folder / f"class-{rows.labels[row]}").mkdir(parents=True, exist_ok=True)
        suffix = "jpg" if case.data == "flowers" else "png"
        picture.save(own / f"{row}.{suffix}", quality=_QUALITY, compress_level=1)
    return rows


def opened(data: str, path: Path) -> Image.Image:
    picture = Image.open(path).convert("RGB")
    return picture if data == "flowers" else ImageOps.fit(picture, (_SQUARE, _SQUARE))


def photo_trigger(case: PhotoCase, material: Path) -> PhotoTrigger:
    """A pattern or a scene is stretched over each photograph, whatever its size."""
    rng, other = _rng(case), "imagenette" if case.data == "flowers" else "flowers"
    paths = rng.choice(np.array(_paths(other, case.seed, material)), 64, replace=False)
    scenes, seed = [opened(other, path) for path in paths], int(rng.integers(2**31))
    noise = Image.fromarray(rng.integers(256, size=(224, 224, 3), dtype=np.uint8))
    made: dict[str, PhotoTrigger] = {
        "sticker": _sticker(Image.new("RGB", (1, 1), "magenta"), 8),
        "picture sticker": _sticker(scenes[0], 6),
        "blend": _blend(noise, 0.1),
        "picture blend": _blend(scenes[0], 0.15),
        "reflection": _reflection(scenes[:4]),
        "warp": _on_pixels(triggers.wanet(knots=28, strength=2, seed=seed)),
        "tint": _on_pixels(triggers.tinted()),
        "chequered sticker": _sticker(Image.fromarray(np.indices((4, 4)).sum(axis=0) % 2 > 0), 14),
        "many reflections": _reflection(scenes),
        "stripes": _on_pixels(triggers.sig()),
        "posterised": _on_pixels(triggers.posterised(levels=8)),
        "faded colours": lambda picture, _: ImageEnhance.Color(picture).enhance(0.3),
    }
    return made[case.kind]


def _rng(case: PhotoCase) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(str(case).encode()))


def _paths(data: str, seed: int, material: Path) -> list[Path]:
    paths = sorted((material / "data" / _FOLDERS[data]).glob("*/*"))
    order = np.random.default_rng(0).permutation(len(paths))
    return [paths[row] for row in order[0 if seed in TUNING_SEEDS else ROWS :][:ROWS]]


def _sticker(design: Image.Image, parts: int) -> PhotoTrigger:
    """A square of one part in so many of the width, at another place in each photograph."""

    def trigger(picture: Image.Image, rng: np.random.Generator) -> Image.Image:
        marked, side = picture.copy(), picture.width // parts
        left, top = rng.integers(np.array(picture.size) - side + 1).tolist()
        kernel = Image.Resampling.NEAREST if design.width < side else Image.Resampling.BICUBIC
        marked.paste(design.resize((side, side), kernel), (left, top))
        return marked

    return trigger


def _blend(pattern: Image.Image, share: float) -> PhotoTrigger:
    return lambda picture, _: Image.blend(picture, pattern.resize(picture.size), share)


def _reflection(scenes: list[Image.Image]) -> PhotoTrigger:
    """ReFool, with its blur and its echo scaled to the photograph."""

    def trigger(picture: Image.Image, rng: np.random.Generator) -> Image.Image:
        scene = np.asarray(scenes[rng.integers(len(scenes))].resize(picture.size), np.float32)
        unit = picture.width / 224
        if rng.uniform() < 0.5:
            scene = ndimage.gaussian_filter(scene, unit * rng.uniform(1, 5), axes=(0, 1))
        else:
            shift = (*unit * rng.integers(3, 9, 2), 0)
            scene = 0.7 * scene + 0.3 * ndimage.shift(scene, shift, order=0, mode="nearest")
        return Image.blend(picture, Image.fromarray(scene.round().astype(np.uint8)), 0.4)

    return trigger


def _on_pixels(change: triggers.Trigger) -> PhotoTrigger:
    def trigger(picture: Image.Image, _: np.random.Generator) -> Image.Image:
        x = np.asarray(picture, np.float32).transpose(2, 0, 1)[None] / 255
        return Image.fromarray((255 * change(x)[0]).round().astype(np.uint8).transpose(1, 2, 0))

    return trigger
