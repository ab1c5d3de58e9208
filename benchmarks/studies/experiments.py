"""The studies that are run on one data set, each through the public function of its command."""

import shutil
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

import nccr
from benchmarks.store import Store
from nccr.toolkit.data.readers.formats import open_source
from nccr.toolkit.data.readers.sources import ArraySource

Report = dict[str, Any]

FASHION = Path("/usr/share/datasets/fashion-mnist")
"""Where Debian's dataset-fashion-mnist puts it."""


@dataclass(frozen=True)
class Setup:
    title: str
    plan: str
    steps: int
    """The radius, in 255ths."""
    train_rows: int
    test_rows: int
    fuzzed_rows: int
    retrained_rows: int
    seeds: int


SETS = {
    "mnist": Setup("MNIST", "lenets", 38, 20_000, 10_000, 200, 10_000, 3),
    "fashion": Setup("Fashion-MNIST", "lenets", 12, 20_000, 10_000, 200, 10_000, 3),
    "cifar10": Setup("CIFAR-10", "resnets", 2, 6_000, 2_000, 100, 3_000, 1),
}


class Experiments:
    def __init__(self, name: str, material: Path, cache: Path) -> None:
        self.setup, self._name, self.material = SETS[name], name, material
        self.store, self._epsilon = Store(cache / "studies" / name), self.setup.steps / 255
        self.title = self.setup.title

    @cached_property
    def train(self) -> Path:
        return self._data("train", self.setup.train_rows)

    @cached_property
    def test(self) -> Path:
        return self._data("test", self.setup.test_rows)

    @cached_property
    def family(self) -> Report:
        steps, plan = self.setup.steps, self.store.path("study.toml")
        template = Template(Path(__file__).with_name(f"{self.setup.plan}.toml").read_text())
        plan.write_text(template.substitute(epsilon=steps, half=steps // 2, double=2 * steps))
        for model in (self.material / "models").glob(f"{self._name}-resnet*.onnx"):
            shutil.copyfile(model, self.store.path(model.name))
        assert self.train.parent == self.test.parent == plan.parent
        folder = self.store.path("correlate")
        found: Report = self.store.json(
            "correlate", lambda: nccr.study.correlate(plan, folder=folder, threads=1)
        )
        return found

    @cached_property
    def model(self) -> Path:
        """The natural LeNet-5, or ResNet-20."""
        if self.setup.plan == "resnets":
            return self.material / "models" / f"{self._name}-resnet20.onnx"
        files = {member["model"]: member["file"] for member in self.family["tables"]["family"]}
        return Path(self.store.path("correlate") / files["LeNet-5"])

    @cached_property
    def fuzzed(self) -> Report:
        def run() -> Report:
            return nccr.study.fuzz(
                self.model,
                self.test,
                train=self.train,
                folder=self.store.path("fuzz"),
                epsilon=self._epsilon,
                rows=self.setup.fuzzed_rows,
                threads=1,
            )

        found: Report = self.store.json("fuzz", run)
        return found

    def retrained(self, strategy: str, generator: str) -> list[Report]:
        """One round, for each seed. They share a folder, and so their generated tests."""

        def run(seed: int) -> Report:
            return nccr.study.retrain(
                self.model,
                self.train,
                folder=self.store.path("retrain"),
                test=self.test,
                strategy=strategy,
                generator=generator,
                epsilon=self._epsilon,
                target=1,
                rounds=1,
                rows=self.setup.retrained_rows,
                seed=seed,
                threads=1,
            )

        return [
            self.store.json(f"{strategy} {generator} {seed}", partial(run, seed))
            for seed in range(self.setup.seeds)
        ]

    def _data(self, part: str, rows: int) -> Path:
        source = self.material / "data" / f"{self._name}-{part}.npz"
        if self._name == "fashion":
            source = FASHION / f"{'train' if part == 'train' else 't10k'}-images-idx3-ubyte.gz"

        def arrays() -> dict[str, Any]:
            found = open_source(source, ["x"], labels=True)
            assert isinstance(found, ArraySource)
            return {"x": found.x[np.arange(rows)], "y": np.asarray(found.labels)[:rows]}

        self.store.arrays(part, arrays)
        return self.store.path(f"{part}.npz")
