"""Fit a subject's bundles, and keep what they learned from for the baselines and the ablations."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

import nccr
from benchmarks.store import Store
from benchmarks.subjects.catalogue import Subject
from nccr.detector.runtime.options import RuntimeOptions
from nccr.detector.tensors import Array
from nccr.toolkit.progress import silent
from nccr.training.fitting.fit import Fit
from nccr.training.fitting.options import FitOptions
from nccr.training.fitting.split import RowSplit

ONE_THREAD = RuntimeOptions("cpu", threads=1)


@dataclass(frozen=True)
class Fitted:
    detector: nccr.Detector
    split: RowSplit
    """Places among the subject's fitted rows."""
    attacked: dict[str, Array]
    """The successful attacks on the training part, by name."""


def fitted(subject: Subject, store: Store, *, seed: int = 0) -> Fitted:
    def write(path: Path) -> None:
        data = subject.as_data(subject.fitted)
        fit = Fit(subject.model, data, FitOptions(seed=seed), ONE_THREAD, silent)
        attacked = defaultdict(list)
        detector = fit.run(lambda name, *rows: attacked[name].append(rows[-1]))
        for name, arrays in (
            (f"split {seed}", asdict(fit.setup.split)),
            (f"lessons {seed}", {name: np.concatenate(x) for name, x in attacked.items()}),
        ):
            np.savez(store.path(f"{name}.npz"), **arrays)
        detector.save(path)

    detector = nccr.load(store.file(f"seed {seed}.nccr", write), device="cpu", threads=1)
    split, attacked = (dict(np.load(store.path(f"{n} {seed}.npz"))) for n in ("split", "lessons"))
    return Fitted(detector, RowSplit(**split), attacked)


def bundle_path(subject: Subject, cache: Path, *, seed: int = 0) -> Path:
    """The subject's default bundle, which the benchmarks share."""
    store = Store(cache / subject.name)
    fitted(subject, store, seed=seed)
    return store.path(f"seed {seed}.nccr")


def fast_path(subject: Subject, store: Store) -> Path:
    def write(path: Path) -> None:
        data, settings = subject.as_data(subject.fitted), FitOptions(seed=0, fast=True)
        Fit(subject.model, data, settings, ONE_THREAD, silent).run().save(path)

    return store.file("fast.nccr", write)
