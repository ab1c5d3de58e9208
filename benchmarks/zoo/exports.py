"""Train each small network, and write it out with a real exporter or quantiser."""

import copy
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import soundfile
import torch
from onnxruntime import quantization
from skl2onnx import to_onnx
from sklearn.neural_network import MLPClassifier
from torch import nn

from benchmarks.zoo import networks
from nccr.detector.tensors import Array

NEWEST_OPSET = 26
SAMPLE_RATE = 8000

Labelled = tuple[Array, Array]


@dataclass(frozen=True)
class Workshop:
    """Pictures are uint8 [n, side, side] in ten classes. Clips are int16 [n, samples]."""

    pictures: Labelled
    unseen_pictures: Labelled
    clips: Labelled
    unseen_clips: Labelled
    steps: int

    def make(self, case: str, folder: Path) -> tuple[Path, Path]:
        """The model's file, and clean DATA that it was not trained on."""
        folder.mkdir(parents=True, exist_ok=True)
        model = folder / "model.onnx"
        torch.default_generator.manual_seed(0)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            data = CASES[case](self, model)
        return model, data or self._saved(folder)

    def _saved(self, folder: Path, **changes: Array) -> Path:
        x, y = self.unseen_pictures
        arrays: dict[str, Any] = {"x": x, "y": y, **changes}
        np.savez(folder / "clean.npz", **arrays)
        return folder / "clean.npz"

    @property
    def _side(self) -> int:
        return int(self.pictures[0].shape[1])

    @cached_property
    def _x(self) -> Array:
        return (self.pictures[0][:, None] / 255).astype(np.float32)

    @cached_property
    def _cnn(self) -> Any:
        torch.default_generator.manual_seed(0)
        return self._trained(networks.cnn(self._side))

    def _trained(self, network: nn.Module) -> nn.Module:
        return networks.train(network, self._x, self.pictures[1], self.steps)

    def plain(self, path: Path, **options: Any) -> None:
        export(self._cnn, [self._x], path, **options)

    def newest(self, path: Path) -> None:
        self.plain(path, dynamo=True)
        onnx.save(onnx.version_converter.convert_version(onnx.load(path), NEWEST_OPSET), path)

    def architecture(self, path: Path, build: Callable[[int], nn.Module], **options: Any) -> None:
        export(self._trained(build(self._side)), [self._x], path, **options)

    def half(self, path: Path) -> None:
        export(copy.deepcopy(self._cnn).half(), [self._x.astype(np.float16)], path, dynamo=True)

    def pixels(self, path: Path) -> None:
        export(networks.FromPixels(self._cnn), [self.pictures[0][..., None]], path)

    def channels_last(self, path: Path) -> None:
        export(networks.ChannelsLast(self._cnn), [np.moveaxis(self._x, 1, -1)], path)

    def static_int8(self, path: Path, form: str) -> None:
        self.plain(path)
        feeds = iter([{"image": self._x[:200]}])
        reader = type("Reader", (), {"get_next": lambda _: next(feeds, None)})()
        quantization.quantize_static(
            path,
            path,
            reader,
            quant_format=quantization.QuantFormat[form],
            activation_type=quantization.QuantType.QUInt8,
            reduce_range=True,
        )

    def dynamic_int8(self, path: Path) -> None:
        self.plain(path)
        quantization.quantize_dynamic(path, path, weight_type=quantization.QuantType.QUInt8)

    def several(self, path: Path) -> Path:
        sites = np.arange(len(self.unseen_pictures[0])) % 3
        network = networks.WithSideInput(self._cnn)
        export(network, [sites, self._x], path, ["site", "image"], ["embedding", "logits"])
        return self._saved(path.parent, site=sites)

    def scikit(self, path: Path, *, binary: bool) -> Path:
        def named(digits: Array) -> Array:
            return np.where(digits % 2, "odd", "even") if binary else digits

        x = self._x.reshape(len(self._x), -1)
        epochs = 2 + 200 * self.steps // len(x)
        network = MLPClassifier((64, 32), learning_rate_init=5e-3, max_iter=epochs, random_state=0)
        onnx.save(to_onnx(network.fit(x, named(self.pictures[1])), x[:1]), path)
        return self._saved(path.parent, y=named(self.unseen_pictures[1]))

    def speech(self, path: Path) -> Path:
        x, y = (self.clips[0] / 2**15).astype(np.float32), self.clips[1]
        network = networks.train(networks.Speech(int(y.max()) + 1), x, y, self.steps // 2)
        export(network, [x], path, ["waveform"], free={0: "n", 1: "samples"})
        rng, folder = np.random.default_rng(0), path.parent / "clips"
        for number, (clip, label) in enumerate(zip(*self.unseen_clips, strict=True)):
            (folder / str(label)).mkdir(parents=True, exist_ok=True)
            length = rng.integers(3 * len(clip) // 4, len(clip) + 1)
            soundfile.write(folder / str(label) / f"{number}.wav", clip[:length], SAMPLE_RATE)
        return folder


def export(
    network: nn.Module,
    examples: Sequence[Array],
    path: Path,
    inputs: Sequence[str] = ("image",),
    outputs: Sequence[str] = ("logits",),
    *,
    dynamo: bool = False,
    opset: int | None = None,
    free: dict[int, str] | None = None,
) -> None:
    """With `free={}` the batch is fixed at 1, as it is by default in torch."""
    axes = {0: "n"} if free is None else free
    open_sizes: dict[str, Any] = {"dynamic_axes": dict.fromkeys(inputs, axes)}
    if dynamo:
        open_sizes = {"dynamic_shapes": [axes] * len(inputs) if axes else None, "verbose": False}
    torch.onnx.export(
        network.eval(),
        tuple(torch.tensor(example[: 2 if dynamo and axes else 1]) for example in examples),
        path,
        input_names=list(inputs),
        output_names=list(outputs),
        opset_version=opset,
        dynamo=dynamo,
        **open_sizes,
    )


def _of(build: Callable[[int], nn.Module], **options: Any) -> Callable[[Workshop, Path], None]:
    return partial(Workshop.architecture, build=build, **options)


CASES: dict[str, Callable[[Workshop, Path], Path | None]] = {
    "CNN, TorchScript exporter, opset 7": partial(Workshop.plain, opset=7, free={}),
    "CNN, dynamo exporter, external weights": partial(Workshop.plain, dynamo=True),
    f"CNN, opset {NEWEST_OPSET}": Workshop.newest,
    "CNN, float16": Workshop.half,
    "CNN, uint8 input": Workshop.pixels,
    "CNN, channels last, Softmax": Workshop.channels_last,
    "CNN, int8 QDQ": partial(Workshop.static_int8, form="QDQ"),
    "CNN, int8 QLinear": partial(Workshop.static_int8, form="QOperator"),
    "CNN, dynamic int8": Workshop.dynamic_int8,
    "CNN, two inputs, two outputs": Workshop.several,
    "Depthwise, HardSwish and Clip": _of(lambda _: networks.mobile()),
    "Binarised MLP": _of(networks.binarised),
    "LSTM, batch fixed at 1": _of(networks.Lstm, free={}),
    "Transformer, TorchScript exporter, batch fixed at 1": _of(networks.Transformer, free={}),
    "Transformer, dynamo exporter": _of(networks.Transformer, dynamo=True),
    "skl2onnx MLP, label and ZipMap": partial(Workshop.scikit, binary=False),
    "skl2onnx MLP, one Sigmoid": partial(Workshop.scikit, binary=True),
    "Speakers, any length, from WAV files": Workshop.speech,
}
