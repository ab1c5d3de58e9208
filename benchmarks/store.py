"""A cache of finished steps, which several runs may fill side by side."""

import fcntl
import json
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from nccr.detector.files import atomic_write
from nccr.detector.tensors import Array


@dataclass(frozen=True)
class Store:
    folder: Path

    def path(self, name: str) -> Path:
        self.folder.mkdir(parents=True, exist_ok=True)
        return self.folder / quote(name, safe=" ,")

    def file(self, name: str, write: Callable[[Path], None]) -> Path:
        """`write` must leave the whole file, or none."""
        path = self.path(name)
        with locked(path.with_name(f".{path.name}.lock")):
            if not path.exists():
                start = time.perf_counter()
                write(path)
                seconds = time.perf_counter() - start
                print(f"{self.folder.name}: {name} took {seconds:.0f} s", file=sys.stderr)
        return path

    def arrays(self, name: str, make: Callable[[], Mapping[str, Array]]) -> dict[str, Array]:
        def write(path: Path) -> None:
            made: dict[str, Any] = dict(make())
            with atomic_write(path) as file:
                np.savez(file, **made)

        with np.load(self.file(f"{name}.npz", write)) as archive:
            return dict(archive)

    def json(self, name: str, make: Callable[[], Any]) -> Any:
        def write(path: Path) -> None:
            text = json.dumps(make(), indent=1)
            with atomic_write(path) as file:
                file.write(text.encode())

        return json.loads(self.file(f"{name}.json", write).read_text())


@contextmanager
def locked(path: Path) -> Iterator[None]:
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
