"""How long commands take, each in a process of its own."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.operations.sidecar import sidecar
from benchmarks.subjects.catalogue import Subject

_RUNS = 9


def help_seconds() -> float:
    return median(_seconds("--help") for _ in range(_RUNS))


def start(bundle: Path, device: str) -> tuple[float, float]:
    """The median seconds until the sidecar is ready, and its memory then, in MB."""
    runs = []
    for _ in range(_RUNS):
        begun = time.perf_counter()
        with sidecar(bundle, f"--device={device}") as ready:
            runs.append((time.perf_counter() - begun, ready.memory_mb()))
    seconds, memory = np.median(runs, axis=0).tolist()
    return seconds, memory


def fit_seconds(subject: Subject, device: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        data, (x, y) = Path(folder, "rows.npz"), subject.fitted
        np.savez(data, x=x, y=y)
        options = ("-o", Path(folder, "bundle"), "--seed=0", f"--device={device}")
        return _seconds("fit", subject.model, data, *options)


def _seconds(*arguments: str | Path) -> float:
    """With as many threads as a user would get."""
    environment = {k: v for k, v in os.environ.items() if not k.endswith("_NUM_THREADS")}
    begun = time.perf_counter()
    command = [sys.executable, "-m", "nccr", *arguments]
    subprocess.run(command, env=environment, capture_output=True, check=True)
    return time.perf_counter() - begun
