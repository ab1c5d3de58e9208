"""Train a case's network on its set."""

from pathlib import Path

import torch

from benchmarks.scan.sets import Case
from benchmarks.subjects import pictures, speakers
from benchmarks.subjects.training import train, write
from nccr.detector.files import atomic_write
from nccr.detector.preprocessing.options import Preprocessing
from nccr.detector.runtime.devices import Target
from nccr.detector.tensors import Array, TensorSpec
from nccr.toolkit.data.dataset import open_dataset
from nccr.toolkit.progress import silent
from nccr.training.scan.network.learner import learn


def write_model(case: Case, x: Array, y: Array, material: Path, path: Path) -> None:
    """`own` is the network that a scan without `--model` trains, by the same code."""
    if case.network == "own":
        data = open_dataset(x, [TensorSpec("rows", "float32", x.shape[1:])], Preprocessing())
        with atomic_write(path) as file:
            file.write(learn(data, y, case.seed, silent, Target()))
        return
    torch.default_generator.manual_seed(case.seed)
    classes = int(y.max()) + 1
    if case.network == "LeNet-5":
        network = train(pictures.lenet5(), x, y, epochs=12, rate=3e-3)
    elif case.network == "x-vector":
        network = train(speakers.XVector(classes), x, y, epochs=10, rate=4e-3, vary=speakers.vary)
    else:
        start = material / "models" / "cifar10-resnet20.onnx"
        network = pictures.ResNet(start, torch.tensor(x[:512]), classes)
        network = train(network, x, y, epochs=2, rate=2e-3 if case.data == "cifar10" else 8e-3)
    write(network, x, path)
