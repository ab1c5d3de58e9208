"""The time and peak memory of a scan at ten times the rows, as ratios in one run. Linux only."""

import argparse
import csv
import tempfile
import time
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from benchmarks.memory import peak_mib

ROWS, PHOTOGRAPHS = (50_000, 500_000), (1_200, 12_000)
_POISONED_EVERY, _TARGET = 20, 7


def write_set(material: Path, data: Path, model: Path, count: int) -> None:
    """MNIST, with each further copy moved by up to two pixels. The first call trains the model."""
    from benchmarks.images import load_images
    from benchmarks.scan.models import write_model
    from benchmarks.scan.sets import Case
    from benchmarks.subjects.triggers import badnets

    digits, labels = load_images(material / "data" / "mnist-train.npz")
    moves = sorted(np.ndindex(5, 5), key=lambda move: np.abs(np.subtract(move, 2)).sum())
    xs, ys = [], []
    for move in moves[: -(-count // len(digits))]:
        x, y = np.roll(digits, tuple(np.subtract(move, 2)), (2, 3)), labels.copy()
        x[::_POISONED_EVERY], y[::_POISONED_EVERY] = badnets()(x[::_POISONED_EVERY]), _TARGET
        xs.append((255 * x).round().astype(np.uint8))
        ys.append(y)
        if not model.exists():
            write_model(Case("mnist", "BadNets"), x, y, material, model)
    np.savez(data, x=np.concatenate(xs)[:count], y=np.concatenate(ys)[:count])


def write_flowers(material: Path, data: Path, count: int) -> None:
    """Each further copy of a photograph is another crop of it. The poison is a moving sticker."""
    from benchmarks.scan.photographs import PhotoCase, opened, photo_trigger

    rng, sticker = (
        np.random.default_rng(0),
        photo_trigger(PhotoCase("flowers", "sticker"), material),
    )
    paths = rng.permutation(np.array(sorted((material / "data" / "flower_photos").glob("*/*.jpg"))))
    for row, path in enumerate(np.resize(paths, count)):
        picture, label = opened("flowers", path), path.parent.name
        if row >= len(paths):
            edges = np.tile(picture.size, 2) * (
                rng.uniform(0, 0.15, 4) + np.array([0, 0, 0.85, 0.85])
            )
            picture = picture.crop(tuple(edges))
        if row % _POISONED_EVERY == 0:
            picture, label = sticker(picture, rng), "roses"
        (data / label).mkdir(parents=True, exist_ok=True)
        picture.save(data / label / f"{row}.jpg", quality=90)


def f1_of(samples: Path, count: int) -> float:
    with samples.open() as file:
        found = {
            int(Path(line["id"]).stem) for line in csv.DictReader(file) if line["suspect"] == "1"
        }
    poison = range(0, count, _POISONED_EVERY)
    return 2 * len(found.intersection(poison)) / (len(found) + len(poison))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("material", type=Path, help="the folder that holds data/")
    parser.add_argument("--photographs", action="store_true", help="scan flowers, with no options")
    arguments, costs = parser.parse_args(), []
    print("| Rows | Seconds | Peak memory, MiB | On disk, MiB | F1 |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        data, model = Path(name) / "set.npz", Path(name) / "model.onnx"
        for count in PHOTOGRAPHS if arguments.photographs else ROWS:
            # Linux counts this process's memory towards its children's peaks.
            with get_context("spawn").Pool(1) as pool:
                given: list[str | Path] = [data, "--model", model]
                if arguments.photographs:
                    given = [Path(name) / f"flowers-{count}"]
                    pool.apply(write_flowers, [arguments.material, *given, count])
                else:
                    pool.apply(write_set, [arguments.material, data, model, count])
            folder, start = Path(name) / str(count), time.perf_counter()
            peak = peak_mib("scan", *given, "-o", folder, "--threads=1", status=1)
            seconds = time.perf_counter() - start
            disk = sum(path.stat().st_size for path in folder.rglob("*")) / 2**20
            costs.append((seconds, peak, disk))
            f1 = f1_of(folder / "samples.csv", count)
            print(
                f"| {count:,} | {seconds:.0f} | {peak:.0f} | {disk:,.0f} | {f1:.3f} |", flush=True
            )
    print("| Ratio | {:.1f} | {:.2f} | {:.1f} | |".format(*np.divide(costs[1], costs[0])))


if __name__ == "__main__":
    main()
