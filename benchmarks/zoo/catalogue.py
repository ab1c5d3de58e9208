"""The models of docs/results/models.md, each with its data and the options a user would give."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.zoo.exports import CASES, SAMPLE_RATE, Labelled, Workshop
from benchmarks.zoo.imagenet import export_pretrained
from benchmarks.zoo.oversize import write_oversize

_SMALL = "--budget 1"
_MNIST, _CIFAR, _IMAGENET = "mnist-test.npz", "cifar10-test.npz", "imagenet-1000.zip"
_WILD = {
    "cntk_mnist8": (_MNIST, _SMALL),
    "eran_convsmall": (_MNIST, _SMALL),
    "eran_mlp": (_MNIST, _SMALL),
    "onnx2c_atmega": (_MNIST, _SMALL),
    "onnx2c_pytorch": (_MNIST, _SMALL),
    "rten_external": (_MNIST, f"{_SMALL} --mean 0.1307 --std 0.3081"),
    "seedigits": (_MNIST, f"{_SMALL} --mean 0.5 --std 0.5"),
    "winml_cifar": (_CIFAR, f"{_SMALL} --mean 0.5 --std 0.5"),
    "winml_squeezenet_fp16": (
        _IMAGENET,
        "--budget 3 --fpr 0.05 --scale 255 --bgr --mean 104,117,123",
    ),
    "dnnv_dronet": (None, ""),
    "onnx2c_genre": (None, ""),
    "onnx2c_trees": (None, ""),
}
_PRETRAINED = {
    "microsoft/resnet-50": "--budget 15 --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225",
    "google/vit-base-patch16-224": "--budget 6 --mean 0.5 --std 0.5",
}


@dataclass(frozen=True)
class Entry:
    name: str
    group: str
    files: Callable[[Path], tuple[Path, Path | None]]
    """The model and its data, which may be made in the folder that it is given."""
    options: str


def catalogue(models: Path, data: Path) -> Iterator[Entry]:
    def wild(name: str, rows: str | None, folder: Path) -> tuple[Path, Path | None]:
        return models / f"{name}.onnx", None if rows is None else data / rows

    def pretrained(name: str, folder: Path) -> tuple[Path, Path]:
        if not (folder / "model.onnx").exists():
            export_pretrained(name, folder / "model.onnx")
        return folder / "model.onnx", data / _IMAGENET

    def oversize(folder: Path) -> tuple[Path, Path]:
        write_oversize(28, folder / "model.onnx")
        np.save(folder / "clean.npy", workshop.unseen_pictures[0][:200])
        return folder / "model.onnx", folder / "clean.npy"

    for name, (rows, options) in _WILD.items():
        yield Entry(name, "wild", partial(wild, name, rows), options)
    workshop = _workshop(data)
    for case in CASES:
        options = f"{_SMALL} --sample-rate {SAMPLE_RATE}" if "WAV" in case else _SMALL
        yield Entry(case, "exported", partial(workshop.make, case), options)
    for name, options in _PRETRAINED.items():
        yield Entry(name, "large", partial(pretrained, name), f"--fpr 0.05 {options}")
    yield Entry("Untrained MLP of 2.1 GiB", "large", oversize, "--fpr 0.05 --budget 3")


def _workshop(data: Path) -> Workshop:
    def read(name: str) -> Labelled:
        with np.load(data / name) as archive:
            return archive["x"].squeeze(), archive["y"]

    (x, y), (clips, speakers) = read(_MNIST), read("speakers.npz")
    seen, unseen = np.array_split(np.random.default_rng(0).permutation(len(clips)), 2)
    return Workshop(
        read("mnist-train.npz"),
        (x[:4000], y[:4000]),
        (clips[seen], speakers[seen]),
        (clips[unseen], speakers[unseen]),
        steps=800,
    )
