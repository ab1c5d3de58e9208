"""Measure nccr review: how its pages slow down with the rows, and which shared marks it finds."""

import hashlib
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np

from benchmarks.detection.bundles import bundle_path
from benchmarks.images import load_images
from benchmarks.subjects import triggers
from benchmarks.subjects.catalogue import Catalogue
from benchmarks.tables import Table, Tables, fill_page
from nccr.analysis.review.displays.pictures import PictureDisplay
from nccr.analysis.review.entries import Entry, LogLine
from nccr.analysis.review.patterns import shared_marks
from nccr.detector.preprocessing.pictures import PictureForm
from nccr.detector.quarantined import file_name, write_row
from nccr.detector.tensors import Array

_START = datetime(2026, 1, 1, tzinfo=UTC)
_SIZES, _CAMPAIGN_SHARE, _REPEATS = (1000, 10_000), 0.1, 5
_DRAWS, _OWN_ROWS, _OTHER_ROWS = 20, 30, 90
_SETS = {"cifar10": "CIFAR-10", "gtsrb": "GTSRB", "mnist": "MNIST"}


def _write(folder: Path, x: Array, y: Array, seconds: range) -> None:
    for row, answer, second in zip(x, y, seconds, strict=True):
        name = file_name(_START + timedelta(seconds=second), hashlib.sha256(row).hexdigest())
        record = {"prediction": int(answer), "reason": "atypical", "p_value": 0.001}
        with (folder / name).open("wb") as file:
            write_row(file, {"image": row[None]}, record | {"peer": f"192.0.2.{second % 50}"})


@contextmanager
def _review(bundle: Path, folder: Path) -> Iterator[Callable[..., float]]:
    """Yields a function that times one request."""
    command = [
        sys.executable,
        "-m",
        "nccr",
        "review",
        str(bundle),
        str(folder),
        "--json",
        "--threads=1",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            assert process.stdout
            url = json.loads(process.stdout.readline())["url"]

            def timed(path: str, body: object = None) -> float:
                data, start = json.dumps(body).encode() if body else None, time.perf_counter()
                request = Request(url + path, data, {"Content-Type": "application/json"})
                build_opener(ProxyHandler({})).open(request).read()
                return time.perf_counter() - start

            yield timed
        finally:
            process.terminate()


def _seconds(bundle: Path, x: Array, y: Array) -> dict[str, float]:
    count = len(x) - _REPEATS
    campaign = range(int(_CAMPAIGN_SHARE * count))
    x, y = x.copy(), y.copy()
    x[campaign], y[campaign] = triggers.badnets(side=3)(x[campaign]), 0
    with TemporaryDirectory() as name:
        _write(folder := Path(name), x[:count], y[:count], range(count))
        start = time.perf_counter()
        with _review(bundle, folder) as timed:

            def after_a_new_row(n: int) -> float:
                _write(folder, x[[count + n]], y[[count + n]], range(count + n, count + n + 1))
                return timed("")

            def mark(n: int) -> float:
                before, after = ("attack", "") if n % 2 else ("", "attack")
                return timed("marks", [[row, before, after] for row in campaign])

            found = {"Start": time.perf_counter() - start}
            steps: dict[str, Callable[[int], float]] = {
                "The incidents": lambda _: timed(""),
                "The incidents, after a new row": after_a_new_row,
                "A page of 60 rows": lambda n: timed(f"?by=none&page={n + 1}"),
                "One row, with a map": lambda n: timed(f"row-{n}") + timed(f"flag-{n}.png"),
                "Marking a tenth of the rows": mark,
            }
            return found | {k: median(map(step, range(_REPEATS))) for k, step in steps.items()}


def speed(material: Path, cache: Path) -> Table:
    x, y = load_images(material / "data" / "cifar10-train.npz")
    bundle = bundle_path(Catalogue(material, cache).resnet(), cache)
    few, many = (_seconds(bundle, x[: n + _REPEATS], y[: n + _REPEATS]) for n in _SIZES)
    return [
        ["Step", *(f"{size:,} rows" for size in _SIZES), "Ratio"],
        *([k, f"{few[k]:.2f} s", f"{many[k]:.2f} s", f"{many[k] / few[k]:.1f}"] for k in few),
    ]


def _is_found(x: Array, y: Array, trigger: triggers.Trigger | None, rows: int, seed: int) -> bool:
    """Whether a group has an F1 of 0.9 for the trigger's `rows`.

    Without a trigger, so many clean rows of one class take their place, and any group counts.
    """
    rng = np.random.default_rng(seed)
    target = rng.choice(np.flatnonzero(np.bincount(y) >= _OWN_ROWS))
    own, others = (rng.permutation(np.flatnonzero(each)) for each in (y == target, y != target))
    clean = [*own[: _OWN_ROWS if trigger else rows], *others[:_OTHER_ROWS]]
    marked = trigger(x[others[-rows:]]) if trigger else x[:0]
    display = PictureDisplay(PictureForm(x.shape[1], x.shape[2:], 1), x[0])
    entries = []
    for number, row in enumerate([*marked, *x[clean]]):
        answer = int(target if number < len(marked) else y[clean[number - len(marked)]])
        log = LogLine(prediction=answer, reason="atypical", p_value=0)
        entries.append(Entry(number, "", _START, log, display.pattern(row, answer), number))
    groups = shared_marks(entries, display.pattern_cells)
    if not trigger:
        return bool(groups)
    return any(2 * sum(e.number < rows for e in g) / (len(g) + rows) >= 0.9 for g in groups)


def marks(material: Path) -> Table:
    sets = [load_images(material / "data" / f"{name}-test.npz") for name in _SETS]
    tried = {
        "A patch": triggers.badnets(side=4),
        "Blended noise": triggers.blended(seed=2),
        "Stripes": triggers.sig(),
        "A sticker that moves": triggers.sticker(seed=2),
        "A warp": triggers.wanet(knots=4, strength=0.5, seed=2),
    }
    cases: list[tuple[str, triggers.Trigger | None, int]]
    cases = [(f"{name}, {n} rows", each, n) for name, each in tried.items() for n in (30, 200)]
    cases += [(f"None, {n} clean rows of one class", None, n) for n in (30, 100)]
    return [
        ["Trigger", *_SETS.values()],
        *(
            [
                name,
                *(str(sum(_is_found(x, y, trigger, n, d) for d in range(_DRAWS))) for x, y in sets),
            ]
            for name, trigger, n in cases
        ),
    ]


def tables_of(material: Path, cache: Path) -> Tables:
    return {"marks": partial(marks, material), "speed": partial(speed, material, cache)}


if __name__ == "__main__":
    fill_page("docs/results/review.md", __doc__, tables_of)
