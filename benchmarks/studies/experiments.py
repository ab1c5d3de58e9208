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
class ExperimentSizes:
    """The epsilon, and the numbers of rows and seeds, for one data set."""

    title: str
    plan: str
    steps: int
    """Epsilon, in 255ths."""
    train_rows: int
    test_rows: int
    fuzzed_rows: int
    retrained_rows: int
    seeds: int


SETS = {
    "mnist": ExperimentSizes("MNIST", "lenets", 38, 20_000, 10_000, 200, 10_000, 3),
    "fashion": ExperimentSizes("Fashion-MNIST", "lenets", 12, 20_000, 10_000, 200, 10_000, 3),
    "cifar10": ExperimentSizes("CIFAR-10", "resnets", 2, 6_000, 2_000, 100, 3_000, 1),
}


class Experiments:
    """The reports of one data set's studies. Each is run on first use, and then stored."""

    def __init__(self, name: str, material: Path, cache: Path) -> None:
        self.sizes, self._name, self.material = SETS[name], name, material
        self.store, self._epsilon = Store(cache / "studies" / name), self.sizes.steps / 255
        self.title = self.sizes.title

    @cached_property
    def train(self) -> Path:
        return self._data("train", self.sizes.train_rows)

    @cached_property
    def test(self) -> Path:
        return self._data("test", self.sizes.test_rows)

    @cached_property
    def family(self) -> Report:
        steps, plan = self.sizes.steps, self.store.path("study.toml")
        template = Template(Path(__file__).with_name(f"{self.sizes.plan}.toml").read_text())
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
        if self.sizes.plan == "resnets":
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
                rows=self.sizes.fuzzed_rows,
                threads=1,
            )

        found: Report = self.store.json("fuzz", run)
        return found

    def retrained(self, strategy: str, generator: str) -> list[Report]:
        """One round of retraining for each seed. Strategies share a folder, to reuse its tests."""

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
                rows=self.sizes.retrained_rows,
                seed=seed,
                threads=1,
            )

        return [
            self.store.json(f"{strategy} {generator} {seed}", partial(run, seed))
            for seed in range(self.sizes.seeds)
        ]

    def _data(self, part: str, rows: int) -> Path:
        source = self.material / "data" / f"{self._name}-{part}.npz"
        if self._name == "fashion":
            source = FASHION / f"{'train' if part == 'train' else 't10k'}-images-idx3-ubyte.gz"

        def arrays() -> dict[str, Any]:
            found = open_source(source, "x", labels=True)
            assert isinstance(found, ArraySource)
            return {"x": found.x[np.arange(rows)], "y": np.asarray(found.labels)[:rows]}

        self.store.arrays(part, arrays)
        return self.store.path(f"{part}.npz")
