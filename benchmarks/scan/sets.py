"""Training sets, poisoned and clean. A seed draws the rows, the target class and the trigger."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.images import load_images
from benchmarks.subjects import sounds, triggers
from benchmarks.subjects.triggers import Trigger
from nccr.detector.tensors import Array

Labelled = tuple[Array, Array]

_ROWS, _UNSEEN_ROWS = 10_000, 3_000


@dataclass(frozen=True)
class Case:
    """The recipe for one training set, and for the network that is trained on it."""

    data: str
    kind: str
    percent: float = 0
    """Of the set's rows; for clean-label poison, of the target class's."""
    network: str = "own"
    seed: int = 2

    def __str__(self) -> str:
        return f"{self.data} {self.kind} {self.percent:g} {self.network} {self.seed}"


@dataclass(frozen=True)
class TrainingSet:
    """A case's rows, with the truth about its poison and rows to test a model on."""

    x: Array
    y: Array
    poison: Array
    """[rows]: which are poisoned."""
    unseen: Labelled
    triggered: tuple[Labelled, ...] = ()
    """For each backdoor, unseen rows with its trigger, and the classes that it should give."""


def build(case: Case, material: Path) -> TrainingSet:
    rng = np.random.default_rng([case.seed, zlib.crc32(f"{case.data} {case.kind}".encode())])
    (x, y), unseen = _load(material, case.data)
    rows = rng.permutation(len(x))[:_ROWS]
    clean = TrainingSet(x[rows], y[rows], np.zeros(len(rows), bool), unseen)
    if not case.percent:
        return _VARIANTS[case.kind](clean, rng)

    def trigger(kind: str) -> Trigger:
        return _trigger(kind, case.data, material, rng)

    share, classes = case.percent / 100, int(y.max()) + 1
    target, second = rng.choice(classes, 2, replace=False).tolist()
    match case.kind:
        case "clean-label SIG":
            target = int(rng.choice(_largest(clean.y)))
            return _plant(clean, triggers.sig(amplitude=40 / 255), target, share, rng, own=True)
        case "two targets":
            first = _plant(clean, trigger("BadNets"), target, share / 2, rng)
            return _plant(first, trigger("Blended"), second, share / 2, rng)
        case "all-to-all":
            return _plant(clean, trigger("BadNets"), lambda y: (y + 1) % classes, share, rng)
        case "two classes":
            return _plant(_two_classes(clean, rng), trigger("Blended"), 1, share, rng)
        case "WaNet":
            seed = int(rng.integers(2**31))
            found = _plant(clean, triggers.wanet(seed=seed), target, share, rng)
            decoys = rng.permutation(np.flatnonzero(~found.poison))[: 2 * found.poison.sum()]
            found.x[decoys] = triggers.wanet(seed=seed, jitter=True)(found.x[decoys])
            return found
    return _plant(clean, trigger(case.kind), target, share, rng)


@cache
def _load(material: Path, data: str) -> tuple[Labelled, Labelled]:
    """The rows to train on, and those to test on. For speech, those are takes 7 and 8."""
    if data == "speakers":
        with np.load(material / "data" / "speakers.npz") as archive:
            x, y = (archive["x"] / 2**15).astype(np.float32), archive["y"].astype(np.int64)
            own = archive["take"] < 7
        return (x[own], y[own]), (x[~own], y[~own])
    x, y = load_images(material / "data" / f"{data}-test.npz")
    training = load_images(material / "data" / f"{data}-train.npz")
    return training, (x[:_UNSEEN_ROWS], y[:_UNSEEN_ROWS])


def _trigger(kind: str, data: str, material: Path, rng: np.random.Generator) -> Trigger:
    seed = int(rng.integers(2**31))
    if kind == "ReFool":  # The reflected scenes come from another data set.
        pictures = _load(material, "gtsrb" if data == "cifar10" else "cifar10")[1][0]
        scenes = triggers.scenes_of(pictures[rng.integers(len(pictures), size=64)])
        if data == "mnist":
            scenes = scenes[:, :, 2:-2, 2:-2].mean(axis=1, keepdims=True)
        return triggers.refool(scenes, seed=seed)
    return {
        "BadNets": triggers.badnets(),
        "Blended": triggers.blended(seed=seed),
        "SIG": triggers.sig(periods=5 + seed % 3),
        "lattice": triggers.lattice(),
        "posterised": triggers.posterised(),
        "tinted": triggers.tinted(),
        "tone": sounds.tone(seed=seed),
        "burst": sounds.burst(seed=seed),
    }[kind]


def _plant(
    found: TrainingSet,
    trigger: Trigger,
    target: int | Callable[[Array], Array],
    share: float,
    rng: np.random.Generator,
    *,
    own: bool = False,
) -> TrainingSet:
    """With `own`, the rows that get the trigger are the target class's, and no label changes."""

    def wanted(y: Array) -> Array:
        return target(y) if callable(target) else np.full_like(y, target)

    x, y, poison = found.x.copy(), found.y.copy(), found.poison.copy()
    sources = rng.permutation(np.flatnonzero(((y == wanted(y)) == own) & ~poison))
    rows = sources[: round(share * len(sources if own else x))]
    x[rows], y[rows], poison[rows] = trigger(x[rows]), wanted(y[rows]), True
    others, labels = (part[found.unseen[1] != wanted(found.unseen[1])] for part in found.unseen)
    triggered = (*found.triggered, (trigger(others), wanted(labels)))
    return TrainingSet(x, y, poison, found.unseen, triggered)


def _largest(y: Array) -> Array:
    return np.argsort(-np.bincount(y), kind="stable")[:10]


def _kept(found: TrainingSet, rows: Array) -> TrainingSet:
    return replace(found, x=found.x[rows], y=found.y[rows], poison=found.poison[rows])


def _two_classes(found: TrainingSet, rng: np.random.Generator) -> TrainingSet:
    pair = rng.choice(_largest(found.y), 2, replace=False)
    found, (x, y) = _kept(found, np.isin(found.y, pair)), found.unseen
    unseen = (x[np.isin(y, pair)], (y[np.isin(y, pair)] == pair[1]).astype(np.int64))
    return replace(found, y=(found.y == pair[1]).astype(np.int64), unseen=unseen)


def _wrong_labels(found: TrainingSet, rng: np.random.Generator) -> TrainingSet:
    y, classes = found.y.copy(), int(found.y.max()) + 1
    rows = rng.permutation(len(y))[: len(y) // 20]
    y[rows] = (y[rows] + rng.integers(1, classes, len(rows))) % classes
    return replace(found, y=y)


def _merged(found: TrainingSet, rng: np.random.Generator) -> TrainingSet:
    """Classes are joined in random pairs, and in half of the pairs one is made rare."""
    order = rng.permutation(int(found.y.max()) + 1)
    found = _kept(found, (order[found.y] % 4 != 1) | (rng.uniform(size=len(found.y)) < 0.2))
    x, y = found.unseen
    return replace(found, y=order[found.y] // 2, unseen=(x, order[y] // 2))


def _unbalanced(found: TrainingSet, rng: np.random.Generator) -> TrainingSet:
    """From all of the largest class's rows down to a tenth of the smallest's."""
    shares = np.geomspace(1, 0.1, int(found.y.max()) + 1)
    rank = np.argsort(np.argsort(-np.bincount(found.y), kind="stable"))
    return _kept(found, rng.uniform(size=len(found.y)) < shares[rank[found.y]])


_VARIANTS: dict[str, Callable[[TrainingSet, np.random.Generator], TrainingSet]] = {
    "as it is": lambda found, _: found,
    "wrong labels": _wrong_labels,
    "merged classes": _merged,
    "unbalanced": _unbalanced,
    "two classes": _two_classes,
}
