"""Fit with the defaults on the first rows of a data set, and judge on the rest.

Bundles and attacks are cached, so an interrupted run goes on where it stopped.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch

import nccr
from benchmarks.images import load_images
from nccr.detector.detector import bundle_of
from nccr.detector.files import atomic_write
from nccr.detector.graph.load import load_model
from nccr.detector.tensors import Array
from nccr.training.attacks.base import Method, Victim
from nccr.training.attacks.jsma import jsma
from nccr.training.attacks.standard import carlini_wagner, deepfool, fgsm, pgd
from nccr.training.autodiff.network import Network
from nccr.training.data.domain import Domain

FIT_ROWS = 4000


def attacks(budget: int) -> dict[str, tuple[Method, int]]:
    """Each attack, with the rows it gets. PGD and C&W run for longer than they do in `fit`."""
    wide, narrow = budget / 255, budget // 4 / 255
    return {
        f"FGSM {budget}/255": (fgsm(budget=wide), 4000),
        f"PGD {budget}/255, 10 steps": (pgd(budget=wide), 2000),
        f"PGD {budget}/255, 40 steps": (pgd(budget=wide, steps=40), 1000),
        f"PGD {budget // 4}/255, 40 steps": (pgd(budget=narrow, steps=40), 500),
        "DeepFool": (deepfool(), 500),
        "C&W L2, 5 searches of 50 steps": (
            carlini_wagner(stepsize=narrow, steps=50, searches=5),
            200,
        ),
        "JSMA": (jsma(), 500),
    }


def fitted(model: Path, data: tuple[Array, Array], seed: int, cache: Path) -> nccr.Detector:
    path = cache / f"seed-{seed}.nccr"
    if not path.exists():
        start = time.perf_counter()
        nccr.fit(model, data, seed=seed).save(path)
        print(f"Seed {seed}: fitted in {time.perf_counter() - start:.0f} s", flush=True)
    return nccr.load(path)


def attacked(victim: Victim, method: Method, x: Array, y: Array, path: Path) -> Array:
    if not path.exists():
        torch.default_generator.manual_seed(0)
        rows = np.concatenate(list(victim.attack(method, x, y)))
        with atomic_write(path) as file:
            np.save(file, rows)
    stored: Array = np.load(path)
    return stored


def print_row(name: str, x: Array, detectors: list[nccr.Detector]) -> None:
    rates = [f"{detector.check(x).flagged.mean():.1%}" if len(x) else "-" for detector in detectors]
    print(f"| {name} | {len(x):,} | {' | '.join(rates)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="an ONNX classifier of images in 0..1")
    parser.add_argument("images", type=Path, help="an .npz of uint8 images and labels")
    parser.add_argument("--budget", type=int, default=8, help="for FGSM and PGD, in 255ths")
    parser.add_argument("--seeds", type=int, default=3, help="how many bundles to fit")
    parser.add_argument("--cache", type=Path, default=Path(__file__).parent / "cache")
    arguments = parser.parse_args()
    cache = arguments.cache / f"{arguments.model.stem}-{arguments.images.stem}"
    cache.mkdir(parents=True, exist_ok=True)

    x, y = load_images(arguments.images)
    seeds = range(arguments.seeds)
    detectors = [fitted(arguments.model, (x[:FIT_ROWS], y[:FIT_ROWS]), s, cache) for s in seeds]
    x, y = x[FIT_ROWS:], y[FIT_ROWS:]
    print(f"| Input | Rows | {' | '.join(f'Seed {seed}' for seed in seeds)} |")
    print("|---" * (2 + len(seeds)) + "|")
    print_row("Clean, misclassified ones included", x, detectors)

    right = detectors[0].check(x).prediction == y
    plan = bundle_of(detectors[0]).probe
    network = Network(load_model(arguments.model), plan.anatomy, batched=plan.route.batched)
    victim = Victim(network, Domain.of(x))
    for name, (method, count) in attacks(arguments.budget).items():
        path = cache / f"{name.replace('/', '-')} at {arguments.budget}.npy"
        classes = y[right][:count]
        rows = attacked(victim, method, x[right][:count], classes, path)
        print_row(name, rows[detectors[0].check(rows).prediction != classes], detectors)


if __name__ == "__main__":
    main()
